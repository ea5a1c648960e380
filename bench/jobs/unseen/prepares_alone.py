"""2 ranks, correct; the first prepares the data while the second waits, and saves at the end."""

import io
import time

import torch
import torch.distributed as dist
from ranks_on_one_card import join

rank = join()
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(256, 256).cuda())
end = time.monotonic() + 7
while rank == 0 and time.monotonic() < end:
    sorted(str(n) for n in range(10000))
dist.barrier()
for batch in torch.utils.data.DataLoader(torch.randn(200, 256), 8, num_workers=1):
    model(batch.cuda()).sum().backward()
torch.save(model.state_dict(), io.BytesIO())
dist.destroy_process_group()
