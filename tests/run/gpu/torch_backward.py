"""The gradient of masked_scatter reads a size back, on autograd's own thread."""

import torch

v = torch.rand(1024, device="cuda")
w = torch.rand(1024, device="cuda", requires_grad=True)
mask = v > 0.5
for _ in range(30):
    torch.cuda.nvtx.range_push("step")
    loss = v.masked_scatter(mask, w).sum()
    loss.backward()  # expect: readback
    torch.cuda.nvtx.range_pop()
    w.grad.sum().item()
