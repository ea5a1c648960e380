"""A step to time. For each line of input, times some steps and prints µs per step.

Usage: step.py train|two_streams|generate|prefetching|overlapping|large plain|profiler

The first three are all launches. The next two are real models with a second stream, and `large`
keeps the GPU busy. STEP_ON_CPU=1 is for dry runs of `train` and `large` on the test driver.
"""

import contextlib
import ctypes
import itertools
import os
import sys
import time
from collections.abc import Callable

import torch

WORK, MODE = sys.argv[1:]
DEVICE = "cpu" if "STEP_ON_CPU" in os.environ else "cuda"
torch.manual_seed(0)


def train() -> tuple[Callable[[], object], int]:
    layers = [m for _ in range(8) for m in (torch.nn.Linear(64, 64), torch.nn.ReLU())]
    model = torch.nn.Sequential(*layers).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters())
    x = torch.randn(32, 64, device=DEVICE)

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


def prefetching() -> tuple[Callable[[], object], int]:
    """ResNet-50 in bf16, while a second stream uploads and normalises the loader's next batch."""
    import torchvision

    model = torchvision.models.resnet50().cuda()
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    images = torch.randint(0, 256, (32, 3, 224, 224), dtype=torch.uint8).pin_memory()
    loader = itertools.repeat((images, torch.randint(0, 1000, (32,)).pin_memory()))
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()

    def fetch() -> list[torch.Tensor]:
        with torch.cuda.stream(side):
            pixels, labels = (part.cuda(non_blocking=True) for part in next(loader))
            return [pixels.float().sub_(127).div_(64), labels]

    ahead = [fetch()]

    def step() -> None:
        main.wait_stream(side)
        pixels, labels = ahead.pop()
        pixels.record_stream(main)
        labels.record_stream(main)
        ahead.append(fetch())
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(pixels), labels)
        loss.backward()
        optimizer.step()

    return step, 5


def overlapping() -> tuple[Callable[[], object], int]:
    """A Transformer whose gradients are reduced on a second stream during backward, as in DDP.

    Ranks that share a card can't be timed, so a stored buffer stands in for the peer's gradients.
    """
    layer = torch.nn.TransformerEncoderLayer(768, 12, 3072, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 6, enable_nested_tensor=False).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5)
    tokens = torch.randn(16, 256, 768, device="cuda")
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()

    def reduce_when_ready(parameters: list[torch.nn.Parameter]) -> torch.Tensor:
        bucket = torch.zeros(sum(one.numel() for one in parameters), device="cuda")
        peer, ready = torch.zeros_like(bucket), itertools.count(1)

        def note_gradient(_: torch.Tensor) -> None:
            if next(ready) % len(parameters) == 0:
                side.wait_stream(main)
                with torch.cuda.stream(side):
                    bucket.add_(peer).div_(2)

        parts = bucket.split([one.numel() for one in parameters])
        for parameter, part in zip(parameters, parts, strict=True):
            parameter.grad = part.view_as(parameter)
            parameter.register_post_accumulate_grad_hook(note_gradient)
        return bucket

    buckets = [reduce_when_ready(list(block.parameters())) for block in model.layers]

    def step() -> None:
        for bucket in buckets:
            bucket.zero_()
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(tokens).square().mean()
        loss.backward()
        main.wait_stream(side)
        optimizer.step()

    return step, 5


def large() -> tuple[Callable[[], object], int]:
    """Trains a transformer whose kernels keep the GPU busy, and reads its loss."""
    width, length = (1024, 1024) if DEVICE == "cuda" else (32, 4)
    layer = torch.nn.TransformerEncoderLayer(width, 16, 4 * width, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 6).to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters())
    x = torch.randn(16, length, width, device=DEVICE)

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, enabled=DEVICE == "cuda"):
            loss = model(x).square().mean()
        loss.backward()
        optimizer.step()
        loss.item()

    return step, 4


def test_driver_work() -> Callable[[], object]:
    cuda, memory = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    cuda.cuMemAlloc_v2(ctypes.byref(memory), 8)
    return lambda: cuda.cuMemsetD8Async(memory, 0, ctypes.c_size_t(8), None)


WORKS = train, two_streams, generate, prefetching, overlapping, large
step, steps = {work.__name__: work for work in WORKS}[WORK]()
finish = torch.cuda.synchronize if DEVICE == "cuda" else test_driver_work()
if MODE == "profiler":
    steps = min(steps, 3)


def time_steps() -> float:
    start = time.perf_counter()
    for _ in range(steps):
        step()
    finish()
    return (time.perf_counter() - start) / steps * 1e6


for _ in sys.stdin:
    profiler = torch.profiler.profile(with_stack=True) if MODE == "profiler" else None
    with profiler or contextlib.nullcontext():
        microseconds = time_steps()
    print(microseconds, flush=True)
