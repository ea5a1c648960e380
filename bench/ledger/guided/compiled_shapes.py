"""`torch.compile` meets a new length now and then; fixed, every batch is padded."""

import torch
from turns import FIXED, Turn

layer = (
    torch.nn.Sequential(torch.nn.Linear(4096, 4096), torch.nn.GELU()).cuda().requires_grad_(False)
)
model = torch.compile(layer, backend="aot_eager", dynamic=False)
turn = Turn(200, torch.cuda.synchronize)
for step in range(turn.steps):
    x = torch.ones(2048 if FIXED else 2048 - step // 30, 4096, device="cuda")
    model(x)  # expect: recompile
    turn.tick()
