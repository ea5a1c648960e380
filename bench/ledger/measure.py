"""Runs each program bare, traced by CUPTI, fixed and under `gpuguard run`. Needs a GPU.

    python bench/ledger/measure.py BUILD OUT PROGRAM...

Build first: ninja -C BUILD ledger_benchmarks. The programs' own figures, and the reports and logs,
go in OUT; score.py makes the table.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
START_LIMIT_S, TURN_LIMIT_S = 130, 20
SETTINGS = {
    "TURNS": "1",
    "PYTHONPATH": str(HERE),
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "OMP_NUM_THREADS": "1",
}


class Program:
    def __init__(self, command: list[str], log: Path, **more: str) -> None:
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                env={**os.environ, **SETTINGS, **more},
                start_new_session=True,
            )

    def read_until(self, word: str, limit_s: int) -> str | None:
        assert self.process.stdout
        timer = threading.Timer(limit_s, os.killpg, (self.process.pid, signal.SIGKILL))
        timer.start()
        line = next((line for line in self.process.stdout if line.startswith(word)), None)
        timer.cancel()
        return line and line.removeprefix(word)

    def take_turn(self) -> dict[str, float] | None:
        """Stopped afterwards, so that its ending doesn't disturb the next one's turn."""
        print(file=self.process.stdin, flush=True)
        result = self.read_until("result", TURN_LIMIT_S)
        if result:
            os.killpg(self.process.pid, signal.SIGSTOP)
        return json.loads(result) if result else None

    def end(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGCONT)
        self.read_until("the end", START_LIMIT_S)
        self.process.wait()


def start(build: Path, out: Path, source: Path) -> dict[str, Program]:
    built = build / "bench/ledger"
    command = (
        [sys.executable, str(source)] if source.suffix == ".py" else [str(built / source.stem)]
    )
    name = out / source.stem
    report = ["--format", "json", "-o", f"{name}.report.json"]
    watch = [str(build / "gpuguard"), "run", "--hang", "60", *report]
    programs = {
        "bare": Program(
            command, Path(f"{name}.bare.txt"), TURNS_CUPTI=str(built / "libcupti_busy.so")
        ),
        "watched": Program(
            [*watch, "--keep-log", str(name), "--", *command], Path(f"{name}.watched.txt")
        ),
    }
    if "; fixed" in source.read_text().partition("\n")[0]:
        programs["fixed"] = Program([*command, "--fixed"], Path(f"{name}.fixed.txt"))
    return programs


def main() -> None:
    build, out, *sources = (Path(argument).resolve() for argument in sys.argv[1:])
    out.mkdir(exist_ok=True)
    started = {source.stem: start(build, out, source) for source in sources}
    everyone = [program for variants in started.values() for program in variants.values()]
    with ThreadPoolExecutor(len(everyone)) as pool:
        answers = pool.map(lambda program: program.read_until("ready", START_LIMIT_S), everyone)
        ready = {program for program, answer in zip(everyone, answers, strict=True) if answer}
        for name, variants in started.items():
            results = {key: one.take_turn() for key, one in variants.items() if one in ready}
            (out / f"{name}.own.json").write_text(json.dumps(results))
            print(name, results, flush=True)
        list(pool.map(Program.end, everyone))


if __name__ == "__main__":
    main()
