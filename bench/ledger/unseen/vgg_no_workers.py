"""torchvision's VGG with a loader that has no workers; fixed, it has eight."""

import torch
import torchvision
from torchvision import transforms
from turns import FIXED, Turn

turn = Turn(40, torch.cuda.synchronize)
augment = transforms.Compose([transforms.RandomRotation(15), transforms.ToTensor()])
pictures = torchvision.datasets.FakeData(turn.steps * 32, (3, 128, 128), transform=augment)
loader = torch.utils.data.DataLoader(
    pictures, 32, num_workers=8 * FIXED, pin_memory=True, prefetch_factor=1 if FIXED else None
)
model = torchvision.models.vgg11_bn(init_weights=False).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=1e-5)
for images, labels in loader:  # expect: host-work
    scores = model(images.cuda(non_blocking=True))
    loss = torch.nn.functional.cross_entropy(scores, labels.cuda(non_blocking=True))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    turn.tick()
