"""ResNet-18 with gradient accumulation, and an evaluation and a checkpoint after each epoch."""

import io

import torch
import torchvision
from turns import Turn

model = torchvision.models.resnet18().cuda()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
images = torch.randn(16, 3, 128, 128, device="cuda")
labels = torch.zeros(16, dtype=torch.long, device="cuda")
turn = Turn(37, torch.cuda.synchronize)
while turn.done < turn.steps:
    model.train()
    for _ in range(min(10, turn.steps - turn.done)):
        for _ in range(3):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
            loss.backward()  # expect: launch-bound
        optimizer.step()
        optimizer.zero_grad()
        turn.tick()
    model.eval()
    with turn.aside(), torch.no_grad():
        right = sum((model(images).argmax(1) == labels).sum().item() for _ in range(8))
        torch.save(model.state_dict(), io.BytesIO())
