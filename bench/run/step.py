"""A launch-bound step. For each line of input, times some steps and prints µs per step.

Usage: step.py train|two_streams|generate plain|profiler
"""

import contextlib
import sys
import time
from collections.abc import Callable

import torch

WORK, MODE = sys.argv[1:]
torch.manual_seed(0)


def train() -> tuple[Callable[[], object], int]:
    layers = [m for _ in range(8) for m in (torch.nn.Linear(64, 64), torch.nn.ReLU())]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    x = torch.randn(32, 64, device="cuda")

    def step() -> None:
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()

    return step, 20


def two_streams() -> tuple[Callable[[], object], int]:
    """The same, while a second stream uploads the next batch."""
    compute, steps = train()
    side, host = torch.cuda.Stream(), torch.randn(32, 64).pin_memory()
    main, batch = torch.cuda.current_stream(), torch.empty(32, 64, device="cuda")

    def step() -> None:
        side.wait_stream(main)
        with torch.cuda.stream(side):
            batch.copy_(host, non_blocking=True)
        compute()
        main.wait_stream(side)

    return step, steps


def generate() -> tuple[Callable[[], object], int]:
    import transformers

    config = transformers.LlamaConfig(
        vocab_size=4096,
        hidden_size=256,
        intermediate_size=512,
        num_hidden_layers=6,
        num_attention_heads=8,
    )
    model = transformers.LlamaForCausalLM(config).cuda().eval()
    prompt = torch.randint(0, 4096, (1, 16), device="cuda")
    return lambda: model.generate(prompt, max_new_tokens=16, min_new_tokens=16, pad_token_id=0), 1


step, steps = {"train": train, "two_streams": two_streams, "generate": generate}[WORK]()
if MODE == "profiler":
    steps = min(steps, 3)


def time_steps() -> float:
    start = time.perf_counter()
    for _ in range(steps):
        step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / steps * 1e6


for _ in sys.stdin:
    profiler = torch.profiler.profile(with_stack=True) if MODE == "profiler" else None
    with profiler or contextlib.nullcontext():
        microseconds = time_steps()
    print(microseconds, flush=True)
