"""2 ranks; only the first gathers the losses for its log, while the second goes on training."""

import torch
import torch.distributed as dist
from ranks_on_one_card import join

rank = join()
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1024, 1024).cuda())
losses = torch.empty(2, device="cuda")
for step in range(1, 100):
    loss = model(torch.randn(8, 1024, device="cuda")).square().mean()
    loss.backward()
    if rank == 0 and step % 20 == 0:
        dist.all_gather_into_tensor(losses, loss.detach())  # expect: hang
    loss.item()
