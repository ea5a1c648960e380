"""What `--live` and `--metrics` cost a program, over minutes. Needs a GPU.

    python bench/jobs/overhead.py GPUGUARD OUT [SECONDS]

Each step of bench/run/step.py runs in three bare processes and three watched ones. All live for the
whole time, and take turns on the card. The panel is drawn on a terminal, and the metrics are
scraped each second. With "-" for SECONDS, the turns start when that number is read.
"""

import fcntl
import json
import os
import pty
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
WORKS, COPIES, TURN_S = ["train", "generate"], 3, 0.4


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
        if watch:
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
        return float(self.process.stdout.readline())

    def take_turn(self) -> None:
        end, times = time.monotonic() + TURN_S, []
        while time.monotonic() < end:
            times.append(self.time_steps())
        self.turns.append(statistics.mean(times))

    def peak_mb(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def figures(bare: list[Program], watched: list[Program]) -> dict[str, object]:
    quick, slow = ([statistics.mean(one.turns) for one in kind] for kind in (bare, watched))
    return {
        "ratio": statistics.mean(slow) / statistics.mean(quick),
        "bare_us": quick,
        "watched_us": slow,
        "turns_each": len(bare[0].turns),
        "fewest_scrapes": min(len(one.scrapes) for one in watched),
        "slowest_scrape_ms": max(max(one.scrapes) for one in watched) * 1e3,
        "fewest_drawings": min(one.screen.count(b"last minute: step") for one in watched),
        "gpuguard_peak_mb": max(one.peak_mb() for one in watched),
    }


def main() -> None:
    tool, out, seconds = sys.argv[1], Path(sys.argv[2]), [*sys.argv, "300"][3]
    out.mkdir(exist_ok=True)
    watch = [tool, "run", "--live", "--metrics", "0", "--format", "json", "-o"]
    pairs = {
        work: [
            (Program(work, []), Program(work, [*watch, str(out / f"{work}{copy}.json"), "--"]))
            for copy in range(COPIES)
        ]
        for work in WORKS
    }
    everyone = [program for copies in pairs.values() for pair in copies for program in pair]
    with ThreadPoolExecutor(len(everyone)) as pool:
        list(pool.map(lambda one: [one.time_steps() for _ in range(3)], everyone))
    print("warm", flush=True)
    end = time.monotonic() + float(input() if seconds == "-" else seconds)
    while time.monotonic() < end:
        everyone.reverse()
        for program in everyone:
            program.take_turn()
    for work, copies in pairs.items():
        bare, watched = map(list, zip(*copies, strict=True))
        print(work, json.dumps(figures(bare, watched)), flush=True)
        (out / f"{work}.turns.json").write_text(json.dumps([one.turns for one in bare + watched]))
        (out / f"{work}.metrics.txt").write_text(watched[0].page)
        (out / f"{work}.screen.txt").write_bytes(watched[0].screen)
    with ThreadPoolExecutor(len(everyone)) as pool:
        list(pool.map(lambda one: one.process.communicate(), everyone))


if __name__ == "__main__":
    main()
