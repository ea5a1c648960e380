"""torchvision's SqueezeNet fills a confusion matrix tile by tile; fixed, batch by batch."""

import torch
import torchvision
from torchvision.transforms import v2
from turns import FIXED, Turn

BATCH, CLASSES = 512, 10
model = torchvision.models.squeezenet1_1(num_classes=CLASSES).cuda().eval()
prepare = v2.Compose(
    [v2.ToDtype(torch.float32, scale=True), v2.Normalize([0.34, 0.38, 0.41], [0.2, 0.14, 0.12])]
)
tiles = torch.randint(256, (4, BATCH, 3, 64, 64), dtype=torch.uint8)
covers = torch.randint(CLASSES, (4, BATCH))
confusion = torch.zeros(CLASSES, CLASSES, dtype=torch.int64)
total_loss = 0.0
turn = Turn(60, torch.cuda.synchronize)
with torch.no_grad():
    for step in range(turn.steps):
        images, labels = tiles[step % 4].cuda(), covers[step % 4].cuda()
        logits = model(prepare(images))
        total_loss += torch.nn.functional.cross_entropy(logits, labels).item()
        predicted = logits.argmax(1)
        if FIXED:
            pairs = torch.bincount(labels * CLASSES + predicted, minlength=CLASSES**2)
            confusion += pairs.view(CLASSES, CLASSES).cpu()
        else:
            for truth, guess in zip(labels, predicted, strict=True):
                confusion[truth, guess] += 1  # expect: readback
        turn.tick()
print(f"loss {total_loss / turn.steps:.3f}, recall", confusion.diag() / confusion.sum(1))
