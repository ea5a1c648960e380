"""torchvision's MobileNet finds boxes, with targets uploaded per picture; fixed, per batch."""

import torch
import torchvision
from turns import FIXED, Turn

BATCH = 768


def annotation() -> dict[str, torch.Tensor]:
    corner = torch.rand(2) / 2
    return {
        "box": torch.cat([corner, corner + 0.4]),
        "label": torch.randint(10, ()),
        "area": torch.tensor(0.16),
        "crowd": torch.tensor(False),
    }


model = torchvision.models.mobilenet_v3_small(num_classes=14).cuda().eval()
images = torch.randint(256, (BATCH, 3, 64, 64), dtype=torch.uint8).pin_memory()
annotations = [annotation() for _ in range(BATCH)]
overlaps, hits = [], 0
turn = Turn(25, torch.cuda.synchronize)
for _ in range(turn.steps):
    if FIXED:
        truth = {k: v.cuda() for k, v in torch.utils.data.default_collate(annotations).items()}
    else:
        moved = [
            {name: value.cuda() for name, value in target.items()} for target in annotations
        ]  # expect: blocking-upload
        truth = torch.utils.data.default_collate(moved)
    with torch.no_grad():
        boxes, logits = model(images.cuda(non_blocking=True) / 255).split([4, 10], dim=1)
    boxes = torchvision.ops.box_convert(boxes.sigmoid(), "cxcywh", "xyxy")
    overlap = torchvision.ops.box_iou(boxes, truth["box"]).diagonal()
    overlaps.append(overlap[~truth["crowd"]].mean().item())
    hits += (logits.argmax(1) == truth["label"]).sum().item()
    turn.tick()
print("IoU", sum(overlaps) / len(overlaps), "accuracy", hits / BATCH / turn.steps)
