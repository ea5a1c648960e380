#!/usr/bin/env python3
"""Time `gpuguard check` after real edits: those of a checkout's latest commits, hunk by hunk.

Usage: edits.py CHECKOUT [--tool FILE] [--edits N]. It works in a clone. From each commit, one file
that is no test is taken back to what it was. The last findings are compared with a cold run's.
"""

import argparse
import difflib
import itertools
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from speed import SETTLING_S, run

MOST_HUNKS = 3  # of one file, so that no one commit counts for much


def git(folder: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", folder, *arguments], text=True)


def edits(folder: Path) -> Iterator[Path]:
    """Makes one edit for each item."""
    for commit in git(folder, "rev-list", "--first-parent", "HEAD").split():
        changed = git(folder, "diff", "--name-only", "--diff-filter=M", f"{commit}^", commit)
        names = [name for name in changed.split() if name.endswith(".py") and "test" not in name]
        path = folder / names[0] if names else None
        if not path or not path.exists():
            continue
        lines = path.read_text().splitlines(keepends=True)
        before = git(folder, "show", f"{commit}^:{names[0]}").splitlines(keepends=True)
        hunks = list(difflib.SequenceMatcher(None, lines, before, False).get_grouped_opcodes())
        for hunk in reversed(hunks[-MOST_HUNKS:]):
            lines[hunk[0][1] : hunk[-1][2]] = before[hunk[0][3] : hunk[-1][4]]
            path.write_text("".join(lines))
            yield path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--tool", type=Path, default=Path("build/gpuguard"))
    parser.add_argument("--edits", type=int, default=100)
    args = parser.parse_args()
    check = [str(args.tool.resolve()), "check", "--format", "json", "."]
    with tempfile.TemporaryDirectory() as work:
        folder = Path(work, "clone")
        os.environ["XDG_CACHE_HOME"] = work
        subprocess.run(["git", "clone", "-q", "--shared", args.checkout, folder], check=True)
        time.sleep(SETTLING_S)
        run(check, folder)
        timings = [run(check, folder) for _ in itertools.islice(edits(folder), args.edits)]
        same = timings[-1].output == run([*check, "--no-cache"], folder).output
    milliseconds = sorted(1000 * timing.cpu_seconds for timing in timings)
    deciles = (f"{value:.0f}" for value in statistics.quantiles(milliseconds, n=10))
    print(f"{len(timings)} edits; deciles of CPU time in ms:", *deciles)
    print(f"within 100 ms: {sum(value <= 100 for value in milliseconds)}")
    print(f"same findings as without the cache: {same}")


if __name__ == "__main__":
    main()
