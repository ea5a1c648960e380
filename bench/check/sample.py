#!/usr/bin/env python3
"""Draw a seeded sample of `check`'s errors and warnings, to be labelled.

Usage: sample.py CHECKOUT... [--seed N] > SAMPLE.tsv. Each finding is equally likely to be drawn.
Errors are few, so a second sample is drawn from them alone.
"""

import argparse
import json
import random
import subprocess
import sys
from pathlib import Path

SIZE, ERRORS = 100, 20


def findings(tool: Path, checkout: Path) -> list[tuple[str, str, int, str, str]]:
    command = [str(tool), "check", "--all", "--format", "json", "--fail-on", "never"]
    report = json.loads(subprocess.check_output(command, cwd=checkout))
    return [
        (checkout.name, finding["path"], finding["line"], finding["rule"], finding["severity"])
        for finding in report["findings"]
        if finding["severity"] != "note"
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", type=Path, nargs="+")
    parser.add_argument("--tool", type=Path, default=Path("build/gpuguard"))
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    population = []
    for checkout in args.checkouts:
        found = findings(args.tool.resolve(), checkout.resolve())
        print(f"{checkout}: {len(found)} errors and warnings", file=sys.stderr)
        population += found
    chance = random.Random(args.seed)
    errors = [row for row in population if row[-1] == "error"]
    print("sample\trepository\tpath\tline\trule\tseverity")
    for name, rows, size in (("all", population, SIZE), ("errors", errors, ERRORS)):
        for row in sorted(chance.sample(rows, min(size, len(rows)))):
            print(name, *row, sep="\t")


if __name__ == "__main__":
    main()
