"""2 ranks of DDP; the second has fewer batches, and leaves."""

import torch
import torch.distributed as dist
from ranks_on_one_card import join

rank = join()
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(256, 256).cuda())
for batch in torch.randn(20 - rank, 8, 256):
    model(batch.cuda()).sum().backward()
torch.cuda.synchronize()
dist.monitored_barrier(dist.new_group(backend="gloo"))  # expect: hang
