#!/usr/bin/env python3
"""Time `gpuguard check` on a folder of Python, beside parsing alone, grep and ast-grep.

Usage: speed.py SOURCE [--build DIR] [--runs N]. The folder is copied, never changed.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
EXPLICIT_CALLS = ["item", "cpu", "tolist", "numpy", "synchronize"]
SETTLING_S = 2.1  # the cache trusts a file's time stamp only once it is this old


@dataclass
class Timing:
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


def run(command: list[str], folder: Path, stdin: str = "") -> Timing:
    with tempfile.TemporaryFile("w+") as given, tempfile.TemporaryFile("w+") as output:
        given.write(stdin)
        given.seek(0)
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdin=given, stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in (0, 1):
            raise SystemExit(f"{command[0]} exited {process.returncode}")
        output.seek(0)
        return Timing(
            seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read()
        )


def medians(runs: int, cases: dict[str, Callable[[], Timing]]) -> dict[str, Timing]:
    """The cases take turns, so that a busy moment slows them all alike."""
    rounds = [{name: case() for name, case in cases.items()} for _ in range(runs)]
    return {
        name: Timing(
            statistics.median(each[name].seconds for each in rounds),
            statistics.median(each[name].cpu_seconds for each in rounds),
            max(each[name].megabytes for each in rounds),
            rounds[-1][name].output,
        )
        for name in cases
    }


def ast_grep_command() -> list[str]:
    subprocess.run([ROOT / "scripts/install-conda.sh", "ast-grep", "ast-grep"], check=True)
    patterns = [{"pattern": f"$X.{call}($$$)"} for call in EXPLICIT_CALLS]
    rule = json.dumps({"id": "stall", "language": "python", "rule": {"any": patterns}})
    binary = ROOT / ".deps/ast-grep/bin/ast-grep"
    return [str(binary), "scan", "--inline-rules", rule, "--json=stream", "."]


def measure(source: Path, build: Path, runs: int, work: Path) -> None:
    project, tenfold, cache = work / "one", work / "ten", work / "cache"
    os.environ["XDG_CACHE_HOME"] = str(cache)
    shutil.copytree(source, project)
    for copy in range(10):
        # With their own `.git`, the copies would be ten projects.
        shutil.copytree(source, tenfold / f"copy{copy}", ignore=shutil.ignore_patterns(".git"))
    time.sleep(SETTLING_S)
    files = sorted(project.rglob("*.py"), key=lambda path: (path.stat().st_size, path))
    edited = [path for path in files if "def forward" in path.read_text()]
    check = [str(build / "gpuguard"), "check", "--format", "json", "."]
    ast_grep = ast_grep_command()

    def cold(folder: Path) -> Timing:
        shutil.rmtree(cache, ignore_errors=True)
        return run(check, folder)

    def after_an_edit() -> Timing:
        with edited[len(edited) // 2].open("a") as file:
            file.write(f"\n\ndef loss_{time.time_ns()}(x: torch.Tensor):\n    x.sum().item()\n")
        return run(check, project)

    listing = "".join(f"{path}\n" for path in files)
    pattern = rf"\.({'|'.join(EXPLICIT_CALLS)})\("
    timings = medians(
        runs,
        {
            "grep": lambda: run(["grep", "-rnE", "--include=*.py", pattern, "."], project),
            "ast-grep": lambda: run(ast_grep, project),
            "parsing alone": lambda: run([str(build / "bench/check/parse_only")], project, listing),
            "check, cold": lambda: cold(project),
            "check, one file changed": after_an_edit,
        },
    )
    uncached = run([*check, "--no-cache"], project).output
    # Last, because the gigabyte that it gives back slows whatever runs next.
    timings |= medians(1, {"check, ten copies": lambda: cold(tenfold)})
    report(timings, files, same=timings["check, one file changed"].output == uncached)


def report(timings: dict[str, Timing], files: list[Path], same: bool) -> None:
    size = sum(path.stat().st_size for path in files) / 1e6
    print(f"{len(files)} files, {size:.1f} MB, {len(os.sched_getaffinity(0))} cores")
    for name, timing in timings.items():
        is_check = name.startswith("check")
        hits = json.loads(timing.output)["findings"] if is_check else timing.output.splitlines()
        print(
            f"{name:26}{timing.seconds:9.3f} s{timing.cpu_seconds:9.3f} s of CPU"
            f"{timing.megabytes:8.0f} MB{len(hits):8} hits"
        )
    cold = timings["check, cold"].cpu_seconds
    print(f"in CPU time, cold / parsing alone: {cold / timings['parsing alone'].cpu_seconds:.2f}")
    print(f"one file changed / cold: {timings['check, one file changed'].cpu_seconds / cold:.1%}")
    print(f"ten copies / cold: {timings['check, ten copies'].cpu_seconds / cold:.1f}")
    print(f"same findings as without the cache: {same}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        measure(args.source, args.build.resolve(), args.runs, Path(work))


if __name__ == "__main__":
    main()
