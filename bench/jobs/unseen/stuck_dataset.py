"""3 ranks of DDP; the last one's dataset waits for a lock that nobody gives back."""

import threading

import torch
from ranks_on_one_card import join

rank, lock = join(), threading.Lock()


class Samples(torch.utils.data.Dataset):
    def __len__(self) -> int:
        return 800

    def __getitem__(self, index: int) -> torch.Tensor:
        if rank == 2 and index in (100, 200):
            lock.acquire()  # expect: hang
        return torch.randn(256)


model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(256, 256).cuda())
optimizer = torch.optim.SGD(model.parameters(), 0.01)
for batch in torch.utils.data.DataLoader(Samples(), batch_size=8):
    optimizer.zero_grad()
    model(batch.cuda()).square().mean().backward()
    optimizer.step()
