"""torchvision's DeepLabV3 with a loss scaler, fed by a second stream: the GPU is busy."""

from collections.abc import Iterator

import torch
import torchvision
from turns import Turn

BATCH, SIDE, CLASSES = 8, 512, 19
Batch = list[torch.Tensor]


def prefetched(batches: list[Batch]) -> Iterator[Batch]:
    side = torch.cuda.Stream()
    for batch in batches:
        with torch.cuda.stream(side):
            uploaded = [tensor.cuda(non_blocking=True) for tensor in batch]
        torch.cuda.current_stream().wait_stream(side)
        for tensor in uploaded:
            tensor.record_stream(torch.cuda.current_stream())
        yield uploaded


model = torchvision.models.segmentation.deeplabv3_resnet50(
    weights_backbone=None, num_classes=CLASSES, aux_loss=True
).cuda()
turn = Turn(28, torch.cuda.synchronize)
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
schedule = torch.optim.lr_scheduler.PolynomialLR(optimizer, turn.steps, power=0.9)
scaler = torch.amp.GradScaler("cuda")
criterion = torch.nn.CrossEntropyLoss(ignore_index=255)
streets = [
    torch.randint(256, (BATCH, 3, SIDE, SIDE), dtype=torch.uint8).pin_memory(),
    torch.randint(CLASSES, (BATCH, SIDE, SIDE), dtype=torch.uint8).pin_memory(),
]
for step, (pixels, masks) in enumerate(prefetched([streets] * turn.steps)):
    targets = masks.long()
    with torch.autocast("cuda", torch.float16):
        heads = model(pixels / 255)
        loss = criterion(heads["out"], targets) + 0.4 * criterion(heads["aux"], targets)
    optimizer.zero_grad()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    schedule.step()
    if step % 20 == 0:
        print(f"step {step}: loss {loss.item():.3f}, scale {scaler.get_scale():.0f}")
    turn.tick()
