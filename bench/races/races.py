"""Scores `stream-race` on the suite of pairs, with PyTorch's sanitizer beside it. Needs a GPU.

    python bench/races/races.py GPUGUARD SUITE BUILT OUT

SUITE is tests/races/programs, and BUILT the folder with its .cu files, built. Reports and logs are
left in a new folder in OUT. The exit status is 1 if a race was missed or a correct program accused.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def marked_lines(source: Path) -> dict[int, str]:
    """The line of each race, with the name of its function."""
    lines, function = {}, ""
    for number, text in enumerate(source.read_text().splitlines(), 1):
        if match := re.match(r"(?:def|static void) (\w+)", text):
            function = match[1]
        if "expect: stream-race" in text:
            lines[number] = function
    return lines


def races(gpuguard: str, command: list[str], log: Path) -> list[dict]:
    options = ["--format", "json", "-o", f"{log}.json", "--keep-log", log, "--fail-on", "never"]
    subprocess.run([gpuguard, "run", *map(str, options), "--", *command], check=True)
    findings = json.loads(Path(f"{log}.json").read_text())["findings"]
    return [f for f in findings if f["rule"] == "stream-race" and f["severity"] != "note"]


def sanitizer_races(command: list[str]) -> set[str]:
    environment = {**os.environ, "TORCH_CUDA_SANITIZER": "1"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return set(re.findall(r"^sanitizer: (\w+)", result.stdout, re.M))


def score(source: Path, racy: list[dict], fixed: list[dict]) -> bool:
    marked = marked_lines(source)
    found = {f["line"]: f["severity"] for f in racy if f["line"] in marked}
    false = [f for f in racy if f["line"] not in marked] + fixed
    errors = sum(severity == "error" for severity in found.values())
    print(f"{source.name}: {len(found)} of {len(marked)} found, {errors} as errors", end="; ")
    print(f"{len(false)} false")
    for line in marked.keys() - found.keys():
        print(f"  missed: {marked[line]}")
    for finding in false:
        print(f"  false {finding['severity']} at line {finding['line']}: {finding['message']}")
    return len(found) == len(marked) and not false


def score_sanitizer(source: Path, racy: set[str], fixed: set[str]) -> None:
    expected = set(marked_lines(source).values())
    print(f"PyTorch's sanitizer on {source.name}: {len(racy & expected)} of {len(expected)} found")
    print(f"  missed: {sorted(expected - racy)}\n  false: {sorted((racy - expected) | fixed)}")


def main() -> int:
    gpuguard = sys.argv[1]
    suite, built, out = map(Path, sys.argv[2:5])
    out.mkdir(parents=True, exist_ok=True)
    out = Path(tempfile.mkdtemp(prefix="races-", dir=out))
    commands = {source: [str(built / source.stem)] for source in sorted(suite.glob("*.cu"))}
    commands |= {source: [sys.executable, str(source)] for source in sorted(suite.glob("*.py"))}
    in_torch = suite / "pairs_torch.py"
    with ThreadPoolExecutor(16) as pool:
        runs = {
            (source, flags): pool.submit(
                races, gpuguard, [*command, *flags], out / "".join([source.stem, *flags])
            )
            for source, command in commands.items()
            for flags in ([(), ("--fixed",)] if marked_lines(source) else [()])
        }
        peer = [pool.submit(sanitizer_races, commands[in_torch] + f) for f in ([], ["--fixed"])]
    passed = True
    for source in commands:
        fixed = runs.get((source, ("--fixed",)))
        passed &= score(source, runs[source, ()].result(), fixed.result() if fixed else [])
    score_sanitizer(in_torch, peer[0].result(), peer[1].result())
    return not passed


if __name__ == "__main__":
    sys.exit(main())
