"""A launch-bound training step. For each line of input, times some steps and prints µs per step.

Usage: step.py plain|sync-debug|profiler
"""

import contextlib
import sys
import time

import torch

MODE = sys.argv[1]
STEPS = 3 if MODE == "profiler" else 20
torch.manual_seed(0)
layers = [m for _ in range(8) for m in (torch.nn.Linear(64, 64), torch.nn.ReLU())]
model = torch.nn.Sequential(*layers).cuda()
optimizer = torch.optim.Adam(model.parameters())
x = torch.randn(32, 64, device="cuda")
if MODE == "sync-debug":
    torch.cuda.set_sync_debug_mode("warn")


def time_steps() -> float:
    start = time.perf_counter()
    for _ in range(STEPS):
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / STEPS * 1e6


for _ in sys.stdin:
    profiler = torch.profiler.profile(with_stack=True) if MODE == "profiler" else None
    with profiler or contextlib.nullcontext():
        microseconds = time_steps()
    print(microseconds, flush=True)
