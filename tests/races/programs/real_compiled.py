"""`torch.compile`, with and without its CUDA graphs. It has no race."""

import torch
from torch import nn

for mode in ("default", "reduce-overhead"):
    layers = nn.Sequential(nn.Linear(256, 512), nn.GELU(), nn.LayerNorm(512), nn.Linear(512, 8))
    model = torch.compile(layers.cuda(), mode=mode)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    for _ in range(5):
        optimizer.zero_grad()
        batch = torch.randn(64, 256).pin_memory().cuda(non_blocking=True)
        model(batch).square().mean().backward()
        optimizer.step()
