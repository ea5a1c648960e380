"""torchvision's FCN, scored one class at a time; fixed, the counts stay on the device."""

import torch
import torchvision
from turns import FIXED, Turn

CLASSES = 150
model = torchvision.models.segmentation.fcn_resnet50(weights_backbone=None, num_classes=CLASSES)
model = model.cuda().eval()
images = torch.randn(8, 3, 256, 256, device="cuda")
truth = torch.randint(0, CLASSES, (8, 256, 256), device="cuda")
right, on_device = [0] * CLASSES, torch.zeros(CLASSES, dtype=torch.long, device="cuda")
turn = Turn(50, torch.cuda.synchronize)
with torch.no_grad():
    for _ in range(turn.steps):
        agrees = model(images)["out"].argmax(1) == truth
        for kind in range(CLASSES):
            count = (agrees & (truth == kind)).sum()
            if FIXED:
                on_device[kind].add_(count)
            else:
                right[kind] += count.item()  # expect: readback
        turn.tick()
