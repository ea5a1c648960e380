"""torchvision's ResNet-50 behind two workers that augment pictures; fixed, there are twelve."""

import torch
import torchvision
from torchvision import transforms
from turns import FIXED, Turn

turn = Turn(40, torch.cuda.synchronize)
augment = transforms.Compose(
    [transforms.RandomResizedCrop(160), transforms.ColorJitter(0.4, 0.4), transforms.ToTensor()]
)
pictures = torchvision.datasets.FakeData(turn.steps * 64, (3, 192, 192), transform=augment)
loader = torch.utils.data.DataLoader(
    pictures, 64, num_workers=12 if FIXED else 2, pin_memory=True, prefetch_factor=1
)
model = torchvision.models.resnet50().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
for images, labels in loader:  # expect: input-wait
    scores = model(images.cuda(non_blocking=True))
    loss = torch.nn.functional.cross_entropy(scores, labels.cuda(non_blocking=True))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    turn.tick()
