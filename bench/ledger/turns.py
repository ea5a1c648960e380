"""A program's own count and clock. It calls `tick` after each step.

Under measure.py, the programs load and warm up together, then take turns on the card. One that is
asked for CUPTI's busy time runs its steps a second time, traced.
"""

import atexit
import contextlib
import ctypes
import json
import os
import sys
import time
from collections.abc import Callable, Iterator

FIXED = "--fixed" in sys.argv
WARM_UP = 3


class Turn:
    def __init__(self, steps: int, drain: Callable[[], object]) -> None:
        library = os.environ.get("TURNS_CUPTI")
        self.cupti = ctypes.CDLL(library) if library else None
        self.timed, self.drain = steps, drain
        self.steps = WARM_UP + steps * (2 if library else 1)
        self.done, self.start = 0, 0.0
        self.result = {"steps": float(WARM_UP + steps)}

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """Stops the clock, for what is no part of a step."""
        self.drain()
        stopped = time.perf_counter()
        yield
        self.drain()
        self.start += time.perf_counter() - stopped

    def wait_for_the_card(self) -> None:
        if "TURNS" in os.environ:
            print("ready", flush=True)
            os.read(0, 1)

    def tick(self) -> None:
        self.done += 1
        if self.done == WARM_UP:
            self.drain()
            self.wait_for_the_card()
            self.start = time.perf_counter()
        elif self.done == WARM_UP + self.timed:
            self.drain()
            self.result["step_us"] = (time.perf_counter() - self.start) / self.timed * 1e6
            if self.cupti:
                self.cupti.busy_start()
        elif self.done == self.steps and self.cupti:
            self.drain()
            self.cupti.busy_seconds.restype = ctypes.c_double
            self.result["busy_us"] = self.cupti.busy_seconds() / self.timed * 1e6
        if self.done == self.steps:
            # measure.py stops the program at this line, which must not fall in its last step.
            atexit.register(print, "result", json.dumps(self.result), flush=True)
