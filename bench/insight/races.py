"""Scores `stream-race` on the suite of pairs, with PyTorch's sanitizer beside it. Needs a GPU.

    python bench/insight/races.py GPUGUARD PAIRS SUITE OUT

SUITE is tests/insight/races, and PAIRS its pairs.cu, built as
the tests build it. Reports and logs are left in OUT.
The exit status is 1 if a race was missed or a correct program was accused.
"""

import json
import os
import re
import subprocess
import sys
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


def main() -> int:
    gpuguard, pairs = sys.argv[1:3]
    suite, out = map(Path, sys.argv[3:5])
    scripts = [suite / "pairs_torch.py", suite / "pairs_cupy.py", *sorted(suite.glob("real_*.py"))]
    commands = {suite / "pairs.cu": [pairs]} | {s: [sys.executable, str(s)] for s in scripts}
    with ThreadPoolExecutor(16) as pool:
        runs = {
            (source, flags): pool.submit(
                races, gpuguard, [*command, *flags], out / "".join([source.stem, *flags])
            )
            for source, command in commands.items()
            for flags in ([(), ("--fixed",)] if marked_lines(source) else [()])
        }
        peer = [pool.submit(sanitizer_races, commands[scripts[0]] + f) for f in ([], ["--fixed"])]
    passed = True
    for source in commands:
        fixed = runs.get((source, ("--fixed",)))
        passed &= score(source, runs[source, ()].result(), fixed.result() if fixed else [])
    expected = set(marked_lines(scripts[0]).values())
    racy, false = peer[0].result() & expected, (peer[0].result() - expected) | peer[1].result()
    print(f"PyTorch's sanitizer on {scripts[0].name}: {len(racy)} of {len(expected)} found")
    print(f"  missed: {sorted(expected - racy)}\n  false: {sorted(false)}")
    return not passed


if __name__ == "__main__":
    sys.exit(main())
