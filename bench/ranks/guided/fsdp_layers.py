"""Three layers, each sharded by `fully_shard`. One rank sorts on the host."""

import random

import torch
import trial
from torch import nn
from torch.distributed.fsdp import fully_shard


def main(job: trial.Trial) -> None:
    model = nn.Sequential(*(nn.Linear(256, 256) for _ in range(3))).to(job.device)
    for part in (*model, model):
        fully_shard(part)
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.randn(64, 256, device=job.device)
    keys = [random.random() for _ in range(400_000)]
    for late in job.steps(16):
        if late:
            sorted(keys)  # late
        model(batch).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()


trial.run(main)
