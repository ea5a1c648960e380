"""What `gpuguard run` costs a program over minutes, without and with `--live` and `--metrics`.

    python bench/jobs/overhead.py GPUGUARD OUT [--seconds 300] [--copies 3] [--works train,large]

Each step of bench/run/step.py runs in bare processes, in watched ones, and in ones with both
options. All live for the whole time, and take turns on the card. The panel is drawn on a terminal,
and the metrics are scraped each second. It needs a GPU; or for a dry run, STEP_ON_CPU=1 and the
test driver.
"""

import argparse
import fcntl
import json
import os
import pty
import random
import re
import statistics
import struct
import subprocess
import sys
import termios
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

STEP = Path(__file__).resolve().parent.parent / "run/step.py"
OPTIONS: dict[str, list[str] | None] = {
    "bare": None,
    "plain": [],
    "both": ["--live", "--metrics", "0"],
}
TURN_S = 0.4


class Program:
    def __init__(self, work: str, watch: list[str]) -> None:
        self.screen, self.page = b"", ""
        self.turns: list[float] = []
        self.scrapes: list[float] = []
        master, terminal = pty.openpty()
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 120, 0, 0))
        self.process = subprocess.Popen(
            [*watch, sys.executable, str(STEP), work, "plain"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=terminal,
            text=True,
            env={**os.environ, "TERM": "xterm"},
        )
        threading.Thread(target=self.read_screen, args=(master,), daemon=True).start()
        if "--metrics" in watch:
            threading.Thread(target=self.scrape, daemon=True).start()

    def read_screen(self, master: int) -> None:
        while True:
            self.screen += os.read(master, 65536)

    def scrape(self) -> None:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while self.process.stdin and not self.process.stdin.closed:
            if url := re.search(rb"metrics at (\S+)", self.screen):
                start = time.perf_counter()
                self.page = opener.open(url[1].decode()).read().decode()
                self.scrapes.append(time.perf_counter() - start)
            time.sleep(1)

    def time_steps(self) -> float:
        assert self.process.stdout
        print(file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"a program has ended: {self.screen.decode(errors='replace')[-2000:]}")
        return float(line)

    def take_turn(self) -> None:
        end, times = time.monotonic() + TURN_S, []
        while time.monotonic() < end:
            times.append(self.time_steps())
        self.turns.append(statistics.mean(times))

    def peak_mb(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def figures(kinds: dict[str, list[Program]]) -> dict[str, object]:
    means = {kind: [statistics.mean(one.turns) for one in kinds[kind]] for kind in kinds}
    bare, plain, both = (statistics.mean(means[kind]) for kind in OPTIONS)
    return {
        "plain_ratio": plain / bare,
        "both_ratio": both / bare,
        "options_ratio": both / plain,
        **{f"{kind}_us": means[kind] for kind in OPTIONS},
        "turns_each": len(kinds["bare"][0].turns),
        "fewest_scrapes": min(len(one.scrapes) for one in kinds["both"]),
        "slowest_scrape_ms": max(max(one.scrapes, default=0) for one in kinds["both"]) * 1e3,
        "fewest_drawings": min(one.screen.count(b"last minute: step") for one in kinds["both"]),
        "gpuguard_peak_mb": max(one.peak_mb() for one in kinds["plain"] + kinds["both"]),
    }


def start(tool: str, work: str, kind: str, report: Path) -> Program:
    options = OPTIONS[kind]
    watch = [tool, "run", *(options or []), "--format", "json", "-o", str(report), "--"]
    return Program(work, [] if options is None else watch)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("tool")
    parser.add_argument("out", type=Path)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--copies", type=int, default=3)
    parser.add_argument("--works", default="train,large")
    given = parser.parse_args()
    out = given.out
    out.mkdir(exist_ok=True)
    works = {
        work: {
            kind: [
                start(given.tool, work, kind, out / f"{work}-{kind}{copy}.json")
                for copy in range(given.copies)
            ]
            for kind in OPTIONS
        }
        for work in given.works.split(",")
    }
    everyone = [one for kinds in works.values() for copies in kinds.values() for one in copies]
    with ThreadPoolExecutor(len(everyone)) as pool:
        list(pool.map(lambda one: [one.time_steps() for _ in range(3)], everyone))
    print("warm", flush=True)
    end, order = time.monotonic() + given.seconds, random.Random(0)
    while time.monotonic() < end:
        # No kind always follows a step that has heated the card.
        order.shuffle(everyone)
        for program in everyone:
            program.take_turn()
    for work, kinds in works.items():
        print(work, json.dumps(figures(kinds)), flush=True)
        turns = {kind: [one.turns for one in copies] for kind, copies in kinds.items()}
        (out / f"{work}.turns.json").write_text(json.dumps(turns))
        (out / f"{work}.metrics.txt").write_text(kinds["both"][0].page)
        (out / f"{work}.screen.txt").write_bytes(kinds["both"][0].screen)
    with ThreadPoolExecutor(len(everyone)) as pool:
        list(pool.map(lambda one: one.process.communicate(), everyone))


if __name__ == "__main__":
    main()
