"""Times the steps of a loop that a library owns. A driver calls `tick` after each step.

Alone, a driver prints its step time and its result. Under measure.py, several drivers load and warm
up at once, then take turns on the card through file locks.
"""

import argparse
import fcntl
import json
import signal
import statistics
import time
from contextlib import ExitStack
from pathlib import Path

import torch

ON_GPU = torch.cuda.is_available()
WARM_UP = 5 if ON_GPU else 1
LEAD_IN = 2 if ON_GPU else 1  # untimed steps that start a round, since the card may have been idle
WARM_UP_LIMIT_S, ROUND_LIMIT_S = (40, 12) if ON_GPU else (0, 0)


def drain() -> None:
    if ON_GPU:
        torch.cuda.synchronize()  # gpu-ok: [run] a round's time includes the work that it queued


class Clock:
    def __init__(self, steps_per_round: int) -> None:
        parser = argparse.ArgumentParser()
        parser.add_argument("--fixed", action="store_true", help="take the stalls out")
        parser.add_argument("--rounds", type=int, default=1)
        parser.add_argument("--mark", action="store_true", help="mark the timed steps as hot")
        parser.add_argument("--record", type=Path, help="write the times and the result here")
        parser.add_argument("--locks", type=Path, help="the folder of measure.py's locks")
        self.options = parser.parse_args()
        self.fixed: bool = self.options.fixed
        self.timed = steps_per_round if ON_GPU else 4
        self.steps: int = WARM_UP + self.options.rounds * (LEAD_IN + self.timed)
        self.done, self.start = 0, 0.0
        self.step_us: list[float] = []
        self.region = ExitStack()
        self.card = (self.options.locks / "card").open("a") if self.options.locks else None
        torch.set_num_threads(1)
        torch.manual_seed(0)
        torch.backends.cudnn.deterministic = True
        self.lock(fcntl.LOCK_SH, WARM_UP_LIMIT_S)

    def lock(self, operation: int, limit_s: int) -> None:
        """The alarm ends a driver that hangs with the card, so that the others get it."""
        if self.card:
            signal.alarm(0)
            fcntl.flock(self.card, operation)
            signal.alarm(limit_s)

    def wait_for_the_others(self) -> None:
        with (self.options.locks / "others").open("a") as others:
            fcntl.flock(others, fcntl.LOCK_SH)

    def take_turn(self) -> None:
        drain()
        if self.card:
            self.lock(fcntl.LOCK_UN, 0)
            time.sleep(0.01)  # flock is not fair: let one that waits go first
            self.lock(fcntl.LOCK_EX, ROUND_LIMIT_S)

    def tick(self) -> None:
        self.region.close()
        self.done += 1
        if self.done < WARM_UP:
            return
        place = (self.done - WARM_UP) % (LEAD_IN + self.timed)
        if place == 0 and self.done > WARM_UP:
            drain()
            self.step_us.append((time.perf_counter() - self.start) / self.timed * 1e6)
        if place == 0 and self.done < self.steps:
            self.record(None)
            self.take_turn()
        if place == LEAD_IN:
            drain()
            self.start = time.perf_counter()
        if place >= LEAD_IN and self.options.mark:
            import gpuguard

            self.region.enter_context(gpuguard.hot("step"))

    def record(self, result: list[float] | None) -> None:
        if self.options.record:
            partial = self.options.record.with_suffix(".tmp")
            partial.write_text(json.dumps({"step_us": self.step_us, "result": result}))
            partial.replace(self.options.record)

    def finish(self, model: torch.nn.Module, *values: torch.Tensor | float) -> None:
        """The result is `values`, then a sum that depends on every trained weight."""
        weights = torch.cat([p.detach().flatten() for p in model.parameters()])
        result = [float(value) for value in (*values, weights.abs().sum(dtype=torch.float64))]
        self.record(result)
        print(f"step {statistics.median(self.step_us) / 1000:.2f} ms, result {result}", flush=True)
        if self.card:
            self.lock(fcntl.LOCK_UN, 0)
            self.wait_for_the_others()  # closing a CUDA context would disturb their rounds
