"""DDP in which one rank has more work for its GPU."""

import torch
import trial
from torch import nn


def main(job: trial.Trial) -> None:
    model = nn.parallel.DistributedDataParallel(nn.Linear(256, 256).to(job.device))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batch = torch.randn(64, 256, device=job.device)
    side = 4096 if job.device.type == "cuda" else 64
    extra = torch.randn(side, side, device=job.device)
    for late in job.steps(24):
        for _ in range(4 if late else 0):
            extra @ extra  # late
        model(batch).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()


trial.run(main)
