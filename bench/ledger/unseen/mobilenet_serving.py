"""torchvision's MobileNetV3 on one picture at a time; fixed, it is a CUDA graph."""

import torch
import torchvision
from turns import FIXED, Turn

model = torchvision.models.mobilenet_v3_large().cuda().eval().requires_grad_(False)
picture = torch.randn(1, 3, 224, 224, device="cuda")
graph = torch.cuda.CUDAGraph()
if FIXED:
    model(picture)
    with torch.cuda.graph(graph):
        model(picture)
turn = Turn(200, torch.cuda.synchronize)
for _ in range(turn.steps):
    graph.replay() if FIXED else model(picture)  # expect: launch-bound
    turn.tick()
