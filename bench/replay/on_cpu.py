"""Times sample + gather + update on the CPU, beside a vectorised NumPy sum tree.

PYTHONPATH=build/python python bench/replay/on_cpu.py
"""

import statistics
import time
from collections.abc import Callable

import numpy as np
import peers
from gpuguard.replay import ReplayBuffer
from peers import ALPHA, BETA, EPS

WIDTHS = {"obs": 56, "next_obs": 56, "action": 1, "reward": 1, "done": 1}
rng = np.random.default_rng(0)


class SumTree:
    """A binary tree in one array, which a whole batch walks together, a level at a time."""

    def __init__(self, columns: dict[str, np.ndarray], errors: np.ndarray) -> None:
        self.columns, self.count = columns, len(errors)
        self.depth = (self.count - 1).bit_length()
        self.sums = np.zeros(2 << self.depth)
        self.sums[1 << self.depth :][: self.count] = (np.abs(errors) + EPS) ** ALPHA
        for level in reversed(range(self.depth)):
            children = self.sums[2 << level : 4 << level]
            self.sums[1 << level : 2 << level] = children[::2] + children[1::2]

    def step(self, errors: np.ndarray) -> object:
        size, sums = len(errors), self.sums
        targets = (np.arange(size) + rng.random(size)) * (sums[1] / size)
        nodes = np.ones(size, np.int64)
        for _ in range(self.depth):
            nodes <<= 1
            left = sums[nodes]
            right = targets >= left
            targets -= left * right
            nodes += right
        ids = np.minimum(nodes - (1 << self.depth), self.count - 1)
        weights = (sums[nodes] * (self.count / sums[1])) ** -BETA
        batch = [rows.take(ids, 0) for rows in self.columns.values()], weights / weights.max()
        sums[nodes] = (np.abs(errors) + EPS) ** ALPHA
        for _ in range(self.depth):
            pairs = sums[nodes] + sums[nodes ^ 1]
            nodes >>= 1
            sums[nodes] = pairs
        return batch


def microseconds(steps: list[Callable[[], object]], calls: int) -> list[float]:
    """Wall-clock time a call: the median of 9 rounds, in which the steps take turns."""
    rounds: list[list[float]] = [[] for _ in steps]
    for _ in range(9):
        for step, times in zip(steps, rounds, strict=True):
            start = time.perf_counter()
            for _ in range(calls):
                step()
            times.append((time.perf_counter() - start) / calls * 1e6)
    return [statistics.median(times) for times in rounds]


def our_step(
    columns: dict[str, np.ndarray], errors: np.ndarray, threads: int | None
) -> Callable[[], object]:
    count, size = len(next(iter(columns.values()))), len(errors)
    layout = {name: (rows.shape[1:], rows.dtype) for name, rows in columns.items()}
    buffer = ReplayBuffer(count, layout, alpha=ALPHA, eps=EPS, device="cpu", threads=threads)
    buffer.add(columns)
    buffer.update(np.arange(count), rng.standard_normal(count, np.float32))
    return lambda: buffer.update(buffer.sample(size, beta=BETA).ids, errors)


def compare(label: str, columns: dict[str, np.ndarray], size: int) -> None:
    count, errors = len(columns["obs"]), rng.standard_normal(size, np.float32)
    tree = SumTree(columns, rng.standard_normal(count))
    steps = [lambda: tree.step(errors), *(our_step(columns, errors, n) for n in (1, None))]
    theirs, single, default = microseconds(steps, 20_000 // size)
    print(
        f"{count:,} {label}, batch {size}: NumPy {theirs:.0f} us; one thread {single:.1f} us, "
        f"{theirs / single:.1f} x; default threads {default:.1f} us, {theirs / default:.1f} x"
    )


def compare_peers(count: int, size: int) -> None:
    columns = {name: np.ones((count, width), np.float32) for name, width in WIDTHS.items()}
    errors = rng.standard_normal(size, np.float32)
    for name, make in {"cpprb": peers.cpprb_step, "torchrl": peers.torchrl_step}.items():
        if peers.installed(name):
            ours, theirs = microseconds([our_step(columns, errors, 1), make(columns, errors)], 100)
            print(
                f"{count:,} entries, batch {size}: {name} {theirs:.0f} us; one thread {ours:.1f} us"
            )


def main() -> None:
    compare_peers(1_000_000, 256)
    for count, size in ((1_000_000, 256), (10_000_000, 1024)):
        columns = {name: np.ones((count, width), np.float32) for name, width in WIDTHS.items()}
        compare("entries", columns, size)
    compare("images", {"obs": np.ones((20_000, 4, 84, 84), np.uint8)}, 1024)


if __name__ == "__main__":
    main()
