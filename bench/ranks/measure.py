"""Runs each program under `gpuguard run`, in the modes of trial.py. Needs a GPU.

    python bench/ranks/measure.py BUILD OUT PROGRAM:RANKS[:MODE,...]...

The jobs start together, then take turns on the card. A job is reported on before its even steps.
`truth` runs bare. Their own figures, reports and logs go in OUT;
score.py makes the table.
"""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

from ledger.measure import START_LIMIT_S, Program  # noqa: E402


def start(build: Path, out: Path, case: str) -> dict[Path, Program]:
    source, ranks, *modes = case.split(":")
    programs = {}
    for mode in modes[0].split(",") if modes else ["slow", "turns", "even"]:
        name = out / f"{Path(source).stem}-{ranks}-{mode}"
        command = [sys.executable, os.path.abspath(source), mode, ranks]
        report = ["--format", "json", "-o", f"{name}.whole.json", "--keep-log", str(name)]
        watch = [] if mode == "truth" else [str(build / "gpuguard"), "run", *report, "--"]
        programs[name] = Program([*watch, *command], Path(f"{name}.txt"), PYTHONPATH=str(HERE))
    return programs


def kill(jobs: list[Program]) -> None:
    """Each has a session of its own, and a rank that is left over would spin on the card."""
    for job in jobs:
        if job.process.poll() is None:
            os.killpg(job.process.pid, signal.SIGKILL)
    os._exit(1)


def main() -> None:
    build, out = (Path(argument).resolve() for argument in sys.argv[1:3])
    out.mkdir(exist_ok=True)
    jobs = {name: job for case in sys.argv[3:] for name, job in start(build, out, case).items()}
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: kill(list(jobs.values())))
    with ThreadPoolExecutor(len(jobs)) as pool:
        ready = list(pool.map(lambda job: job.read_until("ready", START_LIMIT_S), jobs.values()))
        for (name, job), is_ready in zip(jobs.items(), ready, strict=True):
            result = job.take_turn() if is_ready else None
            if result and not name.name.endswith("-truth"):
                report = ["--format", "json", "-o", f"{name}.report.json", str(name)]
                subprocess.run([build / "gpuguard", "report", *report], check=False)
            if result and "even_us" not in result:
                os.killpg(job.process.pid, signal.SIGCONT)
                result = job.take_turn()
            Path(f"{name}.own.json").write_text(json.dumps(result))
            print(name.name, result, flush=True)
        list(pool.map(Program.end, jobs.values()))


if __name__ == "__main__":
    main()
