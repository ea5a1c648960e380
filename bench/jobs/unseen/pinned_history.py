"""One process, which keeps a pinned copy of each step's result."""

import torch

x, history = torch.randn(1024, 1024, device="cuda"), []
for _ in range(300):
    copy = torch.empty(1024, 1024, pin_memory=True)  # expect: memory-growth
    history.append(copy.copy_(x @ x, non_blocking=True))
torch.cuda.synchronize()
