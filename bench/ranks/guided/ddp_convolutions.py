"""DDP that never waits on the host, with buffers to broadcast. One rank sleeps before backward."""

import time

import torch
import trial
from torch import nn


def main(job: trial.Trial) -> None:
    blocks = [nn.Sequential(nn.Conv2d(16, 16, 3, padding=1), nn.BatchNorm2d(16)) for _ in range(24)]
    model = nn.parallel.DistributedDataParallel(nn.Sequential(*blocks).to(job.device))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batch = torch.randn(8, 16, 16, 16, device=job.device)
    for late in job.steps(24):
        loss = model(batch).square().mean()
        if late:
            time.sleep(0.025)  # late
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()


trial.run(main)
