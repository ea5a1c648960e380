"""Times statements behind a busy GPU, and prints whether each made the host wait.

    python3 tests/check/measured/measure.py TABLE.tsv [--jobs N] [--build FOLDER]

TABLE has the columns `library` and `statement`. prelude_LIBRARY.py or .cu defines the names that
statements use, `occupy`, which queues about 30 ms of work, and `drain`, which waits for it. A
process runs its prelude once, so a statement must leave those names fit for the next.
"""

import argparse
import csv
import ctypes
import fcntl
import functools
import hashlib
import math
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
FOLDERS = (HERE, HERE.parents[1] / "run/gpu/statements")
# Fewer where the first call of each compiles kernels.
STATEMENTS_PER_JOB = {"cupy": 12, "cupyx": 8, "jax": 16, "numba": 25}

Call = Callable[[], object]
Timed = tuple[str, Call, Call, Call]  # a statement's text; it, `occupy` and `drain`


def prelude_of(library: str) -> Path:
    return next(path for folder in FOLDERS for path in folder.glob(f"prelude_{library}.*"))


def text_of(prelude: Path) -> str:
    """cupyx's goes on from CuPy's."""
    first = text_of(prelude_of("cupy")) if prelude.stem == "prelude_cupyx" else ""
    return first + prelude.read_text()


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open() as lines:
        return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


def in_python(prelude: Path, statements: list[str]) -> Iterator[Timed]:
    names: dict[str, Any] = {"__name__": __name__}
    exec(compile(text_of(prelude), prelude, "exec"), names)
    for text in statements:
        run = functools.partial(exec, compile(text, "<statement>", "exec"), names)
        yield text, run, names["occupy"], names["drain"]


def compiled(prelude: Path, statements: list[str], build: Path) -> Path:
    source = prelude.read_text() + "".join(
        f'extern "C" int statement{n}() {{ {text} return cudaGetLastError(); }}\n'
        for n, text in enumerate(statements)
    )
    library = build / f"{hashlib.sha256(source.encode()).hexdigest()[:16]}.so"
    if not library.exists():
        library.with_suffix(".cu").write_text(source)
        flags = "-shared -Xcompiler=-fPIC -arch=sm_90 -lcuda -lcublas".split()
        subprocess.run(["nvcc", library.with_suffix(".cu"), *flags, "-o", library], check=True)
    return library.resolve()


def in_cuda(prelude: Path, statements: list[str], build: Path) -> Iterator[Timed]:
    library = ctypes.CDLL(str(compiled(prelude, statements, build)))
    library.prepare()

    def run(number: int) -> None:
        if error := library[f"statement{number}"]():
            raise RuntimeError(f"CUDA error {error}")

    for number, text in enumerate(statements):
        yield text, functools.partial(run, number), library.occupy, library.drain


def seconds(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def verdict(run: Call, occupy: Call, drain: Call, busy: float) -> tuple[str, str]:
    drain()
    alone = seconds(run)
    # A statement that is slow on the host gets more work to wait behind.
    loads = min(math.ceil(4 * alone / busy), 10)
    times = []
    for _ in range(2):
        drain()
        for _ in range(loads):
            occupy()
        times.append(seconds(run))
    drain()
    waits = {taken > 0.6 * loads * busy for taken in times}
    answer = "unstable" if len(waits) > 1 or alone > 4 * busy else "yes" if True in waits else "no"
    behind = " and ".join(f"{taken * 1e3:.2f}" for taken in times)
    return answer, f"{alone * 1e3:.2f} ms alone, {behind} behind {loads * busy * 1e3:.0f}"


def measure(library: str, statements: list[str], build: Path, turns: Path) -> None:
    warnings.simplefilter("ignore")
    results = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # statements print too
    prelude = prelude_of(library)
    load = in_python if prelude.suffix == ".py" else functools.partial(in_cuda, build=build)
    busy = 0.0
    for text, run, occupy, drain in load(prelude, statements):
        try:
            # First calls compile, so all jobs make them at once. Only one at a time is timed.
            for call in (run, run) if busy else (occupy, drain, run, run):
                call()
            with turns.open("w") as turn:
                fcntl.flock(turn, fcntl.LOCK_EX)
                signal.alarm(10)  # ends a job that hangs, which the others would wait for
                busy = busy or min(seconds(occupy) + seconds(drain) for _ in range(3))
                answer, detail = verdict(run, occupy, drain, busy)
        except Exception as error:
            answer, detail = "error", repr(error)[:300]
        signal.alarm(0)
        results.write(f"{library}\t{answer}\t{text}\t{detail}\n")


def shares(rows: list[dict[str, str]]) -> Iterator[tuple[str, list[str]]]:
    for library in dict.fromkeys(row["library"] for row in rows):
        statements = [row["statement"] for row in rows if row["library"] == library]
        count = math.ceil(len(statements) / STATEMENTS_PER_JOB.get(library, len(statements)))
        yield from ((library, statements[first::count]) for first in range(count))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("--jobs", type=int, default=1, help="processes at once")
    parser.add_argument("--build", type=Path, help="keep compiled statements here")
    args = parser.parse_args()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    print("library\tblocks\tstatement\tdetail", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        places = (args.build or Path(scratch), Path(scratch) / "turns")
        work = list(shares(read_table(args.table)))
        jobs = [multiprocessing.Process(target=measure, args=share + places) for share in work]
        for number, job in enumerate(jobs):
            if number >= args.jobs:
                jobs[number - args.jobs].join()
            job.start()
        for job in jobs:
            job.join()
    return int(any(job.exitcode for job in jobs))


if __name__ == "__main__":
    sys.exit(main())
