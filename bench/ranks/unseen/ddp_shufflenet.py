"""torchvision's ShuffleNet in DDP. Every rank decodes JPEGs, and one rank's are much larger."""

import io

import numpy as np
import torch
import trial
from PIL import Image


def photo(side: int) -> bytes:
    file = io.BytesIO()
    Image.fromarray(np.random.randint(0, 255, (side, side, 3), np.uint8)).save(file, "JPEG")
    return file.getvalue()


def decode(data: bytes) -> torch.Tensor:
    image = Image.open(io.BytesIO(data)).resize((64, 64))  # late
    return torch.from_numpy(np.array(image)).permute(2, 0, 1)


def main(job: trial.Trial) -> None:
    import torchvision

    network = torchvision.models.shufflenet_v2_x0_5(num_classes=10).to(job.device)
    model = torch.nn.parallel.DistributedDataParallel(network)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    small, large = photo(128), photo(900)
    labels = torch.arange(8, device=job.device)
    for late in job.steps(16):
        images = torch.stack([decode(large if late else small) for _ in range(8)])
        loss = torch.nn.functional.cross_entropy(model(images.to(job.device) / 255), labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        job.read(loss)


trial.run(main)
