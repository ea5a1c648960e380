"""Runs programs that hang, leak or do neither, and compares findings with marks. Needs a GPU.

    python bench/jobs/faults.py GPUGUARD OUT PROGRAM...

A program's first line says how many ranks it has. All run side by side, and one that hangs is ended
once that has been reported.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

RULES = ("hang", "memory-growth")


def measure(tool: str, out: Path, program: Path) -> str:
    lines = program.read_text().splitlines()
    ranks = re.search(r"(\d) ranks|--nproc-per-node (\d)", lines[0])
    launcher = ["-m", "torch.distributed.run", "--standalone", "--nproc-per-node"]
    command = [sys.executable, *([*launcher, ranks[1] or ranks[2]] if ranks else []), str(program)]
    name = out / program.stem
    options = ["--hang", "4", "--keep-log", str(name), "--format", "json", "-o", f"{name}.json"]
    with (
        open(f"{name}.txt", "w", buffering=1) as text,
        subprocess.Popen(
            [tool, "run", *options, "--", *command],
            stdout=text,
            stderr=subprocess.PIPE,
            text=True,
            env={**os.environ, "PYTHONPATH": str(Path(__file__).resolve().parent)},
        ) as process,
    ):
        for line in process.stderr or ():
            text.write(line)
            if "[hang]" in line:
                process.terminate()
    marks = {
        (rule, number)
        for number, line in enumerate(lines, 1)
        for rule in RULES
        if f"# expect: {rule}" in line
    }
    report = json.loads(Path(f"{name}.json").read_text())
    found = [finding for finding in report["findings"] if finding["rule"] in RULES]
    right = {(finding["rule"], finding["line"]) for finding in found} == marks
    words = "; ".join(f"line {finding['line']}: {finding['message']}" for finding in found)
    return f"| {program.stem} | {'right' if right else 'WRONG'} | {words or 'nothing'} |"


def main() -> None:
    tool, out, programs = sys.argv[1], Path(sys.argv[2]), [Path(name) for name in sys.argv[3:]]
    out.mkdir(exist_ok=True)
    with ThreadPoolExecutor(len(programs)) as pool:
        for program in programs:
            pool.submit(measure, tool, out, program).add_done_callback(
                lambda done: print(done.exception() or done.result(), flush=True)
            )


if __name__ == "__main__":
    main()
