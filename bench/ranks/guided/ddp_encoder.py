"""DDP over several buckets, whose loss is read in each step. One rank computes on the host."""

import torch
import trial
from torch import nn


def main(job: trial.Trial) -> None:
    layer = nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
    model = nn.parallel.DistributedDataParallel(
        nn.TransformerEncoder(layer, 4).to(job.device), bucket_cap_mb=1
    )
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.randn(8, 32, 128, device=job.device)
    for late in job.steps(24):
        if late:
            sum(n * n for n in range(600_000))  # late
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        loss.item()


trial.run(main)
