"""Scores `stream-race` on the suite, with PyTorch's sanitizer and compute-sanitizer beside it.

Needs a GPU. Programs with marked lines run racy and fixed; the rest are correct, and run once.
Reports and logs are left in a new folder in OUT. The exit status is 1 if a race was missed, a
correct program accused, or a program failed. One that exits with 77 is skipped.
"""

import argparse
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Finding = dict[str, Any]
# Each rank is started by a shell, so that one gpuguard watches both.
TWO_RANKS = (
    'export MASTER_ADDR=127.0.0.1 MASTER_PORT=$0 WORLD_SIZE=2; RANK=1 "$@" & RANK=0 "$@" && wait $!'
)


@dataclass
class Watched:
    races: list[Finding]
    summary: dict[str, Any]
    failure: str
    alarms: list[Finding]  # of hangs and memory growth


def marked_lines(source: Path) -> dict[int, str]:
    """The line of each race, with the name of its function."""
    lines, function = {}, source.stem
    for number, text in enumerate(source.read_text().splitlines(), 1):
        if match := re.match(r"(?:def |CASE\()(\w+)", text):
            function = match[1]
        if "expect: stream-race" in text:
            lines[number] = function
    return lines


def free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def command_for(source: Path, built: Path, *flags: str) -> list[str]:
    if source.suffix == ".cu":
        return [str(built / source.stem), *flags]
    ranks = ["sh", "-c", TWO_RANKS, free_port()] if source.stem.endswith("_ranks") else []
    return [*ranks, sys.executable, str(source), *flags]


def variants(source: Path) -> list[tuple[str, ...]]:
    if parts := re.search(r"^PARTS = (\d+)", source.read_text(), re.M):
        return [(str(part),) for part in range(int(parts[1]))]
    return [(), ("--fixed",)] if marked_lines(source) else [()]


def watch(gpuguard: list[str], command: list[str], log: Path) -> Watched:
    report = Path(f"{log}.json")
    options = ["--format", "json", "-o", str(report), "--keep-log", str(log), "--fail-on", "never"]
    done = subprocess.run([*gpuguard, *options, "--", *command], capture_output=True, text=True)
    Path(f"{log}.txt").write_text(done.stdout + done.stderr)
    failure = f"status {done.returncode}: {done.stderr[-400:]}" if done.returncode else ""
    if not report.exists():
        return Watched([], {}, failure, [])
    read = json.loads(report.read_text())
    races = [f for f in read["findings"] if f["rule"] == "stream-race" and f["severity"] != "note"]
    alarms = [f for f in read["findings"] if f["rule"] in ("hang", "memory-growth")]
    return Watched(races, read["summary"], failure, alarms)


def torch_sanitizer(command: list[str]) -> set[str]:
    environment = {**os.environ, "TORCH_CUDA_SANITIZER": "1"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    return set(re.findall(r"^sanitizer: (\w+)", result.stdout, re.M))


def compute_sanitizer(command: list[str], functions: set[str]) -> set[str]:
    """Each function runs alone, since a fault that the tool finds may end the program."""
    tool = ["compute-sanitizer", "--track-stream-ordered-races=all", "--report-api-errors=no"]
    return {
        function
        for function in functions
        if re.search(
            r"ERROR SUMMARY: [1-9]",
            subprocess.run([*tool, *command, function], capture_output=True, text=True).stdout,
        )
    }


def score(source: Path, runs: dict[tuple[str, ...], Watched]) -> bool:
    if skipped := [run.failure for run in runs.values() if run.failure.startswith("status 77:")]:
        print(f"{source.name}: skipped, {skipped[0].splitlines()[0]}")
        return True
    marked = marked_lines(source)
    lines = source.read_text().splitlines()
    only_warnings = {line for line in marked if lines[line - 1].endswith("warning")}
    found, false = {}, []
    for flags, run in runs.items():
        for race in run.races:
            too_sure = race["severity"] == "error" and race["line"] in only_warnings
            if not flags and race["line"] in marked and not too_sure:
                found[race["line"]] = race["severity"]
            else:
                false.append(race)
    errors = sum(severity == "error" for severity in found.values())
    launches = [run.summary.get("race_coverage", {}) for run in runs.values()]
    total, unjudged = (
        sum(each.get(key, 0) for each in launches) for key in ("launches", "unjudged")
    )
    print(f"{source.name}: {len(found)} of {len(marked)} found, {errors} as errors", end="; ")
    print(f"{len(false)} false; {unjudged} of {total} launches unjudged")
    for line in marked.keys() - found.keys():
        print(f"  missed: {marked[line]}")
    for race in false:
        print(f"  false {race['severity']} at line {race['line']}: {race['message'][:200]}")
    for alarm in (alarm for run in runs.values() for alarm in run.alarms):
        print(f"  {alarm['rule']} at line {alarm.get('line')}: {alarm['message'][:200]}")
    failures = [run.failure for run in runs.values() if run.failure]
    for failure in failures:
        print(f"  failed with {failure}")
    return len(found) == len(marked) and not false and not failures


def score_peer(name: str, source: Path, racy: set[str], fixed: set[str]) -> None:
    expected = set(marked_lines(source).values())
    print(f"{name} on {source.name}: {len(racy & expected)} of {len(expected)} found")
    print(f"  found: {sorted(racy & expected)}\n  false: {sorted((racy - expected) | fixed)}")


def start_peer(
    pool: ThreadPoolExecutor, source: Path, built: Path
) -> tuple[str, list[Future[set[str]]]]:
    commands = [command_for(source, built, *flags) for flags in variants(source)]
    functions = set(marked_lines(source).values())
    if functions and "from suite import" in source.read_text():
        return "PyTorch's sanitizer", [pool.submit(torch_sanitizer, c) for c in commands]
    if functions and source.suffix == ".cu" and shutil.which("compute-sanitizer"):
        return "compute-sanitizer", [pool.submit(compute_sanitizer, c, functions) for c in commands]
    return "", []


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gpuguard")
    parser.add_argument("suite", type=Path, help="tests/races/programs")
    parser.add_argument("built", type=Path, help="the folder with its .cu files, built")
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", default="", help="a regular expression for the programs' names")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--no-host-reads", action="store_true")
    parser.add_argument("--hang", default="60", help="seconds, for `gpuguard run`")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    out = Path(tempfile.mkdtemp(prefix="races-", dir=given.out))
    gpuguard = [
        given.gpuguard,
        "run",
        "--hang",
        given.hang,
        *([] if given.no_host_reads else ["--host-reads"]),
    ]
    sources = [
        source
        for source in sorted(given.suite.iterdir(), reverse=True)  # the long ones first
        if source.suffix in (".cu", ".py") and source.stem != "suite"
        if re.search(given.only, source.name)
    ]
    passed = True
    with ThreadPoolExecutor(given.jobs) as pool:
        runs = {
            source: {
                flags: pool.submit(
                    watch,
                    gpuguard,
                    command_for(source, given.built, *flags),
                    out / "".join([source.stem, *flags]),
                )
                for flags in variants(source)
            }
            for source in sources
        }
        peers = {s: start_peer(pool, s, given.built) for s in sources if not given.no_peers}
        for source in reversed(sources):
            passed &= score(source, {flags: run.result() for flags, run in runs[source].items()})
        for source, (name, results) in peers.items():
            if name:
                score_peer(name, source, *(result.result() for result in results))
    return not passed


if __name__ == "__main__":
    sys.exit(main())
