"""What `--live`, `--metrics` and `--hang` cost a program, over minutes. Needs a GPU.

    python bench/jobs/overhead.py GPUGUARD OUT [SECONDS]

Each step of bench/run/step.py runs bare and watched. All the processes live for the whole time, and
take turns of a second on the card. The panel is drawn on a terminal, and the metrics are scraped
each second.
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
from pathlib import Path

STEP = Path(__file__).resolve().parent.parent / "run/step.py"
WORKS, TURN_S = ["train", "generate"], 1.0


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


def figures(bare: Program, watched: Program) -> dict[str, object]:
    ratios = [slow / quick for quick, slow in zip(bare.turns, watched.turns, strict=True)]
    return {
        "bare_us": statistics.mean(bare.turns),
        "watched_us": statistics.mean(watched.turns),
        "ratio": sum(watched.turns) / sum(bare.turns),
        "quartiles_of_turns": statistics.quantiles(ratios),
        "turns": len(ratios),
        "scrapes": len(watched.scrapes),
        "slowest_scrape_ms": max(watched.scrapes) * 1e3,
        "drawings": watched.screen.count(b"last minute: step"),
        "gpuguard_peak_mb": watched.peak_mb(),
    }


def main() -> None:
    tool, out, seconds = sys.argv[1], Path(sys.argv[2]), float([*sys.argv, "300"][3])
    out.mkdir(exist_ok=True)
    watch = [tool, "run", "--live", "--metrics", "0", "--hang", "60", "--format", "json", "-o"]
    pairs = {
        work: (Program(work, []), Program(work, [*watch, str(out / f"{work}.json"), "--"]))
        for work in WORKS
    }
    everyone = [program for pair in pairs.values() for program in pair]
    for program in everyone * 3:
        program.time_steps()
    print("warm", flush=True)
    # Whoever starts this may have other use for the card first.
    if not sys.stdin.isatty():
        sys.stdin.read()
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        everyone.reverse()
        for program in everyone:
            program.take_turn()
    for work, (bare, watched) in pairs.items():
        print(work, json.dumps(figures(bare, watched)), flush=True)
        (out / f"{work}.turns.json").write_text(json.dumps([bare.turns, watched.turns]))
        (out / f"{work}.metrics.txt").write_text(watched.page)
        (out / f"{work}.screen.txt").write_bytes(watched.screen)
    for program in everyone:
        program.process.communicate()


if __name__ == "__main__":
    main()
