"""Times sample + gather + update on the GPU, beside the same step written in PyTorch.

PYTHONPATH=build/python python bench/replay/on_gpu.py
"""

import statistics
import time
from collections.abc import Callable

import torch
from gpuguard.replay import ReplayBuffer

WIDTHS = {"obs": 56, "next_obs": 56, "action": 1, "reward": 1, "done": 1}
ALPHA, BETA, EPS = 0.6, 0.4, 1e-6
Step = Callable[[], object]


def microseconds(step: Step, calls: int) -> float:
    """The wall-clock time of a call, until the device has finished: the median of 7 rounds."""
    rounds = []
    for _ in range(1 + 7):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            step()
        torch.cuda.synchronize()
        rounds.append((time.perf_counter() - start) / calls * 1e6)
    return statistics.median(rounds[1:])


def in_graph(step: Step, steps_per_graph: int, steps: int) -> float:
    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(steps_per_graph):
            step()
    return microseconds(graph.replay, steps // steps_per_graph) / steps_per_graph


def our_buffer(columns: dict[str, torch.Tensor]) -> ReplayBuffer:
    count = len(next(iter(columns.values())))
    layout = {name: (rows.shape[1:], rows.dtype) for name, rows in columns.items()}
    buffer = ReplayBuffer(count, layout, alpha=ALPHA, eps=EPS)
    buffer.add(columns)
    buffer.update(torch.arange(count, device="cuda"), torch.randn(count, device="cuda"))
    return buffer


def our_step(buffer: ReplayBuffer, errors: torch.Tensor) -> Step:
    size = len(errors)
    return lambda: buffer.update(buffer.sample(size, beta=BETA).ids, errors)


def pytorch_step(columns: dict[str, torch.Tensor], errors: torch.Tensor) -> Step:
    count, size = len(columns["obs"]), len(errors)
    priorities = (torch.randn(count, device="cuda").abs() + EPS) ** ALPHA
    strata = torch.arange(size, device="cuda")

    def step() -> object:
        sums = priorities.cumsum(0)
        targets = (strata + torch.rand(size, device="cuda")) * (sums[-1] / size)
        ids = torch.searchsorted(sums, targets).clamp_(max=count - 1)
        weights = (priorities[ids] * (count / sums[-1])) ** -BETA
        batch = [rows[ids] for rows in columns.values()], weights / weights.max()
        priorities[ids] = (errors.abs() + EPS) ** ALPHA
        return batch

    return step


def report(label: str, ours: float, theirs: float) -> None:
    print(f"  {label:<28}{ours:8.2f} us   PyTorch {theirs:7.1f} us   {theirs / ours:5.1f} x")


def compare_steps(count: int, size: int) -> None:
    columns = {name: torch.randn(count, width, device="cuda") for name, width in WIDTHS.items()}
    buffer, errors = our_buffer(columns), torch.randn(size, device="cuda")
    ours, theirs = our_step(buffer, errors), pytorch_step(columns, errors)
    print(f"{count:,} entries, batch {size}")
    report("a graph of 1 step", in_graph(ours, 1, 2000), in_graph(theirs, 1, 200))
    report("a graph of 20 steps, each", in_graph(ours, 20, 2000), in_graph(theirs, 20, 200))
    report("eager", microseconds(ours, 2000), microseconds(theirs, 100))
    beyond = buffer.status().memory_bytes / count - 4 * sum(WIDTHS.values())
    print(f"  memory beyond the columns   {beyond:8.2f} bytes an entry")


def compare_gather(count: int = 100_000, size: int = 1024) -> None:
    """The copy reads a different stretch each time, so that neither finds its rows in the cache."""
    images = torch.randint(256, (count, 4, 84, 84), dtype=torch.uint8, device="cuda")
    buffer, copy = our_buffer({"image": images}), torch.empty_like(images[:size])
    stretches = iter(images.split(size))
    ours = in_graph(lambda: buffer.sample(size, beta=BETA), 20, 400)
    theirs = in_graph(lambda: copy.copy_(next(stretches)), 20, 400)
    print(f"{count:,} images of {images[0].numel():,} bytes, batch {size}")
    print(f"  sample + gather {ours:.2f} us, a plain copy {theirs:.2f} us: {theirs / ours:.0%}")


def main() -> None:
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    compare_steps(1_000_000, 256)
    compare_steps(10_000_000, 1024)
    compare_gather()


if __name__ == "__main__":
    main()
