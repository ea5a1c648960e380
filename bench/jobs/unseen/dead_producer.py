"""One process, whose producer thread ends without saying so."""

import queue
import threading

import torch

batches: queue.Queue[torch.Tensor] = queue.Queue(4)


def produce() -> None:
    for _ in range(50):
        batches.put(torch.randn(64, 256))


threading.Thread(target=produce).start()
model = torch.nn.Linear(256, 256).cuda()
while True:
    batch = batches.get()  # expect: hang
    model(batch.cuda()).sum().backward()
