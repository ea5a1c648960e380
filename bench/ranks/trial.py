"""Runs a program's ranks on one card, and times its steps. Usage: PROGRAM.py MODE RANKS

In the mode `slow`, one rank is late in every step; in `turns`, each rank in turn; and in `even`
none is. `truth` alternates between slow and even. `slow` and `turns` then pause, and go on evenly:
ranks take turns on a card in an order that differs from job to job, and so does their step.
With TRIAL_RUNS_AHEAD, no loss is read. The ranks are forked, so only NCCL knows their numbers.
"""

import json
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator

import torch
import torch.distributed as dist

WARM_UP = 3
MODE, SIZE = sys.argv[1], int(sys.argv[2])
LATE_RANK = SIZE // 2
BLOCKS = {"even": [False], "truth": [True, False, False, True]}.get(MODE, [True, False])
FORK = multiprocessing.get_context("fork")


class Trial:
    def __init__(self) -> None:
        self.rank, self.size = 0, SIZE
        self.device = torch.device("cuda:0" if "TRIAL_ON_CPU" not in os.environ else "cpu")
        self.barrier = FORK.Barrier(SIZE)

    def meet(self) -> float:
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        self.barrier.wait()
        return time.perf_counter()

    def wait_for_the_card(self) -> None:
        self.meet()
        if self.rank == 0 and "TURNS" in os.environ:
            print("ready", flush=True)
            os.read(0, 1)

    def read(self, loss: torch.Tensor) -> None:
        if "TRIAL_RUNS_AHEAD" not in os.environ:
            loss.item()

    def is_late(self, step: int) -> bool:
        return self.rank == (step % SIZE if MODE == "turns" else LATE_RANK)

    def tell(self, result: dict[str, float]) -> None:
        if self.rank == 0:
            print("result", json.dumps(result), flush=True)

    def steps(self, count: int) -> Iterator[bool]:
        """Says for each step whether this rank is to be late in it."""
        yield from [MODE != "even" and self.is_late(step) for step in range(WARM_UP)]
        self.wait_for_the_card()
        timed = count // 2 if MODE == "truth" else count
        result = {"steps": float(WARM_UP + count), "late_rank": LATE_RANK}
        for slow in BLOCKS:
            start = self.meet()
            yield from [slow and self.is_late(step) for step in range(timed)]
            step_us = (self.meet() - start) / timed * 1e6
            name = "slow_us" if slow else "even_us"
            result[name] = result.get(name, 0) + step_us / BLOCKS.count(slow)
            if slow and MODE != "truth":
                self.tell(result)
                self.wait_for_the_card()
        self.tell(result)

    def be_rank(self, rank: int, store: str, main: Callable[["Trial"], None]) -> None:
        self.rank = rank
        os.environ.update(NCCL_HOSTID=f"node{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
        backend = "nccl" if self.device.type == "cuda" else "gloo"
        dist.init_process_group(backend, f"file://{store}", rank=rank, world_size=SIZE)
        torch.manual_seed(0)
        main(self)
        dist.destroy_process_group()


def run(main: Callable[[Trial], None]) -> None:
    import torch._dynamo  # noqa: F401  (each rank's optimizer would import it)

    trial = Trial()
    with tempfile.TemporaryDirectory() as folder:
        ranks = [
            FORK.Process(target=trial.be_rank, args=(rank, f"{folder}/store", main))
            for rank in range(SIZE)
        ]
        for rank in ranks:
            rank.start()
        for rank in ranks:
            rank.join()
    sys.exit(any(rank.exitcode for rank in ranks))
