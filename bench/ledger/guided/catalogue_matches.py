"""Two towers recommend, with every user's history in lists; fixed, the collector skips those."""

import dataclasses
import gc
import random

import torch
from torch import nn
from turns import FIXED, Turn

ITEMS, USERS, BATCH = 400_000, 100_000, 4096


@dataclasses.dataclass
class Offer:
    title: str
    score: float


def tower(count: int) -> nn.Module:
    return nn.Sequential(nn.Embedding(count, 64), nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 64))


titles = [f"item {i}" for i in range(ITEMS)]
histories = [random.choices(titles, k=60) for _ in range(USERS)]
user_tower, item_tower = tower(USERS).cuda(), tower(ITEMS).cuda()
if FIXED:
    gc.freeze()

turn = Turn(20, torch.cuda.synchronize)
for step in range(turn.steps):
    users = torch.randint(USERS, (BATCH,))
    with torch.no_grad():
        candidates = torch.randint(ITEMS, (16384,), device="cuda")
        scores, best = (user_tower(users.cuda()) @ item_tower(candidates).T).topk(4)
    rows = zip(candidates[best].tolist(), scores.tolist(), strict=True)
    offers = [
        [Offer(titles[item], score) for item, score in zip(*row, strict=True)] for row in rows
    ]  # expect: gc-pause
    if step % 10 == 0:
        print("after", histories[int(users[0])][-1], "comes", offers[0][0])
    turn.tick()
