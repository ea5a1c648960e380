"""Runs `check` and `run` on three loops of real libraries, and times each before and after its fix.

Usage: measure.py BUILD OUT. BUILD holds gpuguard, lib/ and python/. It needs a GPU and 60 GB on it.

Every driver starts at once, since imports are slow, and they take turns on the card (clock.py).
Whatever fails or is late is left out of the summary, and its output is in OUT.
"""

import argparse
import contextlib
import fcntl
import importlib.metadata
import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from summary import summarise

HERE = Path(__file__).resolve().parent
LOOPS = {
    "lightning_fit": ("lightning", "torchmetrics"),
    "transformers_trainer": ("transformers", "accelerate"),
    "timm_adamp": ("timm",),
}
VARIANTS: dict[str, list[str]] = {"before": [], "after": ["--fixed"]}
ROUNDS = 5
WARM_BY, ROUNDS_BY = 0.55, 0.88  # shares of the time allowed
LOG_LIMIT = 50 << 20


class Session:
    def __init__(self, build: Path, out: Path, scratch: Path) -> None:
        self.gpuguard, self.out, self.scratch = build / "gpuguard", out, scratch
        paths = filter(None, [str(build / "python"), os.environ.get("PYTHONPATH")])
        self.env = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join(paths),
            "PYTHONDONTWRITEBYTECODE": "1",
            "OMP_NUM_THREADS": "1",
            "HF_HUB_OFFLINE": "1",
        }
        self.jobs: dict[str, subprocess.Popen[bytes]] = {}
        self.libraries = scratch / "libraries"
        self.libraries.mkdir()
        for name in (library for libraries in LOOPS.values() for library in libraries):
            if (spec := importlib.util.find_spec(name)) and spec.origin:
                (self.libraries / name).symlink_to(Path(spec.origin).parent)

    def start(self, name: str, *command: object, folder: Path = HERE) -> None:
        with (self.out / f"{name}.out").open("w") as output:
            self.jobs[name] = subprocess.Popen(
                [str(word) for word in command],
                cwd=folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def driver(self, loop: str, variant: str, name: str) -> list[object]:
        files = ["--locks", self.scratch, "--record", self.out / f"{name}.times.json"]
        return [sys.executable, f"{loop}.py", *VARIANTS[variant], *files]

    def start_bare(self, loop: str, variant: str) -> None:
        name = f"{loop}.{variant}.bare"
        self.start(name, *self.driver(loop, variant, name), "--rounds", ROUNDS)

    def start_watched(self, loop: str, variant: str) -> None:
        """Imported through links, the libraries count as our code, so findings stand at their
        lines, where `check` puts its own."""
        name = f"{loop}.{variant}.run"
        report = ["--format", "json", "-o", self.out / f"{name}.json"]
        run = [self.gpuguard, "run", *report, "--keep-log", self.scratch / f"{name}.log", "--"]
        linked = ["env", f"PYTHONPATH={self.libraries}{os.pathsep}{self.env['PYTHONPATH']}"]
        self.start(name, *linked, *run, *self.driver(loop, variant, name), "--mark")

    def start_text(self, name: str) -> None:
        report = ["--notes", "-o", self.out / f"{name}.txt"]
        log = self.scratch / f"{name}.log"
        self.start(f"{name}.text", self.gpuguard, "run", "--from-log", log, *report)

    def start_check(self, loop: str) -> None:
        """`check` reads one project, so the driver gets a copy of its libraries beside it."""
        project = self.scratch / loop
        project.mkdir()
        shutil.copy(HERE / f"{loop}.py", project)
        script = """report=$1; shift
            find -H "$@" -name '*.py' -print0 | xargs -0 cp --parents -t "$PROJECT"
            cd "$PROJECT" && exec "$0" check --no-cache --jobs 2 --format json -o "$report" ."""
        self.start(
            f"{loop}.check",
            *["env", f"PROJECT={project}", "sh", "-c", script],
            *[self.gpuguard, self.out / f"{loop}.check.json", *LOOPS[loop]],
            folder=self.libraries,
        )

    def is_warm(self, name: str) -> bool:
        return (self.out / f"{name}.times.json").exists()

    def has_result(self, name: str) -> bool:
        times = self.out / f"{name}.times.json"
        return times.exists() and json.loads(times.read_text())["result"] is not None

    def late(self, names: list[str], deadline: float, *done: Callable[[str], bool]) -> list[str]:
        """Waits for jobs to end or be `done`, and returns those that miss the deadline."""
        while True:
            running = (name for name in names if self.jobs[name].poll() is None)
            names = [name for name in running if not any(test(name) for test in done)]
            if not names or time.monotonic() > deadline:
                return names
            time.sleep(0.05)

    def wait(self, names: list[str], deadline: float, *done: Callable[[str], bool]) -> None:
        for name in self.late(names, deadline, *done):
            print(f"{name} ran out of time", flush=True)
            self.stop(name)

    def stop(self, name: str) -> None:
        if self.jobs[name].poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.jobs[name].pid, signal.SIGKILL)

    def keep_small_logs(self) -> None:
        """Without the kernels' code, which is large and is only read for races."""
        for file in self.scratch.glob("*.log/*"):
            if file.is_symlink():
                continue
            if file.suffix != ".ggcode" and file.stat().st_size < LOG_LIMIT:
                folder = self.out / "logs" / file.parent.name
                folder.mkdir(parents=True, exist_ok=True)
                shutil.move(file, folder)


def measure(session: Session, loops: list[str], seconds: float) -> None:
    start = time.monotonic()
    locks = session.scratch
    with (locks / "others").open("a") as others, (locks / "card").open("a") as card:
        fcntl.flock(others, fcntl.LOCK_EX)
        fcntl.flock(card, fcntl.LOCK_SH)  # no round is timed while the cores are busy with imports
        for loop in loops:
            for variant in VARIANTS:
                session.start_bare(loop, variant)
                session.start_watched(loop, variant)
        drivers = list(session.jobs)
        for loop in loops:
            session.start_check(loop)
        session.late(drivers, start + seconds * WARM_BY, session.is_warm)
        print(f"the warm-up ended after {time.monotonic() - start:.0f} s", flush=True)
        fcntl.flock(card, fcntl.LOCK_UN)
        session.wait(drivers, start + seconds * ROUNDS_BY, session.has_result)
    print(f"the rounds ended after {time.monotonic() - start:.0f} s", flush=True)
    watched = [name for name in drivers if name.endswith(".run")]
    session.wait(watched, start + seconds)
    for name in watched:
        session.start_text(name)
    session.wait(list(session.jobs), start + seconds)
    print(f"everything ended after {time.monotonic() - start:.0f} s", flush=True)


def print_versions(loops: list[str]) -> None:
    for name in ("torch", *(library for loop in loops for library in LOOPS[loop])):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            print(name, importlib.metadata.version(name), end="; ")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--loops", nargs="+", choices=list(LOOPS), default=list(LOOPS))
    parser.add_argument("--seconds", type=float, default=84, help="stop everything after this long")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the jobs are stopped too
    out = options.out.resolve()
    out.mkdir(parents=True)
    print_versions(options.loops)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        session = Session(options.build.resolve(), out, Path(scratch))
        try:
            measure(session, options.loops, options.seconds)
        finally:
            for name in session.jobs:
                session.stop(name)
        session.keep_small_logs()
    for loop in options.loops:
        summarise(out, loop)


if __name__ == "__main__":
    main()
