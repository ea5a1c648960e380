"""One process, correct; the host is done at once, and waits long for its kernels."""

import torch

for _ in range(120):
    torch.cuda._sleep(100_000_000)
torch.cuda.synchronize()
