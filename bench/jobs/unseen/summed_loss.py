"""One process; a running sum of validation losses keeps each step's graph."""

import torch

layer, x = torch.nn.Linear(2048, 2048).cuda(), torch.randn(4096, 2048, device="cuda")
total = torch.zeros((), device="cuda")
for _ in range(200):
    total = total + layer(x).square().mean()  # expect: memory-growth
print(total.item())
