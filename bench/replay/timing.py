"""Timing on a GPU: wall-clock microseconds, until the device has finished."""

import statistics
import time
from collections.abc import Callable

import torch

Step = Callable[[], object]


def microseconds(step: Step, calls: int) -> float:
    """For one call: the median of 7 rounds."""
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


def report(label: str, ours: float, theirs: float, peer: str = "PyTorch") -> None:
    print(f"  {label:<28}{ours:8.2f} us   {peer} {theirs:7.1f} us   {theirs / ours:5.1f} x")


def compare(ours: Step, theirs: Step) -> None:
    report("a graph of 1 step", in_graph(ours, 1, 1000), in_graph(theirs, 1, 100))
    report("a graph of 20 steps, each", in_graph(ours, 20, 1000), in_graph(theirs, 20, 100))
    report("eager", microseconds(ours, 1000), microseconds(theirs, 30))
