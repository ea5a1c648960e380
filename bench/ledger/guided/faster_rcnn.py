"""torchvision's Faster R-CNN, trained on pictures with varying numbers of boxes."""

import torch
import torchvision
from turns import Turn

model = torchvision.models.detection.fasterrcnn_resnet50_fpn(
    weights=None, weights_backbone=None, num_classes=5, min_size=320, max_size=320
).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=1e-5)
turn = Turn(27, torch.cuda.synchronize)
for step in range(turn.steps):
    images = [torch.rand(3, 320, 320, device="cuda") for _ in range(2)]
    corners = torch.rand(1 + step % 7, 2, device="cuda") * 200
    target = {
        "boxes": torch.cat([corners, corners + 60], 1),
        "labels": torch.ones(len(corners), dtype=torch.long, device="cuda"),
    }
    losses = model(images, [target, target])  # expect: launch-bound
    optimizer.zero_grad()
    sum(losses.values()).backward()
    optimizer.step()
    turn.tick()
