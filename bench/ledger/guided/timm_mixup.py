"""timm's RegNet in epochs with validation, and Mixup on the CPU; fixed, Mixup is on the GPU."""

import timm
import timm.loss
import torch
from turns import FIXED, Turn

model = timm.create_model("regnetx_002", num_classes=100).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
scaler = torch.amp.GradScaler()
mixup = timm.data.Mixup(mixup_alpha=0.8, num_classes=100)
criterion = timm.loss.SoftTargetCrossEntropy()
pictures = torch.randn(128, 3, 224, 224).pin_memory()
classes = torch.randint(0, 100, (128,)).pin_memory()
held_out = pictures[:32].cuda(), classes[:32].cuda()
where = "cuda" if FIXED else "cpu"
turn = Turn(15, torch.cuda.synchronize)


def train_one_epoch() -> None:
    model.train()
    for _ in range(min(6, turn.steps - turn.done)):
        images, labels = pictures.to(where, non_blocking=True), classes.to(where, non_blocking=True)
        images, targets = mixup(images, labels)  # expect: host-work
        with torch.autocast("cuda"):
            loss = criterion(model(images.cuda(non_blocking=True)), targets.cuda())
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        turn.tick()


@torch.no_grad()
def validate() -> float:
    model.eval()
    return timm.utils.accuracy(model(held_out[0]), held_out[1])[0].item()


while turn.done < turn.steps:
    train_one_epoch()
    with turn.aside():
        print(f"accuracy {validate():.1f}")
