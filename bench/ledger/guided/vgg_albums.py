"""torchvision's VGG with cuDNN's benchmark on, and a new size in each album; fixed, one size."""

import torch
import torchvision
from torchvision.transforms.v2 import functional
from turns import FIXED, Turn

torch.backends.cudnn.benchmark = True
backbone = torchvision.models.vgg11().features
backbone = backbone.to("cuda", torch.float16, memory_format=torch.channels_last).eval()
photos = torch.randint(256, (8, 3, 256, 384), dtype=torch.uint8)
index = []
turn = Turn(120, torch.cuda.synchronize)
for step in range(turn.steps):
    album = (step + 10) // 20
    batch = functional.resize(photos.cuda(), [224, 224 if FIXED else 224 + 8 * album])
    batch = (batch.half() / 255).contiguous(memory_format=torch.channels_last)
    with torch.no_grad():
        maps = backbone(batch)  # expect: recompile
    index.append(torch.nn.functional.normalize(maps.float().mean((2, 3))).cpu())
    turn.tick()
print("indexed", len(torch.cat(index)))
