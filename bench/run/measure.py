"""Measures `gpuguard run` on a GPU, beside the bare program.

Usage: measure.py BUILD WORK|launches|calls|long...      (a WORK is one of step.py's)

Build the programs first: ninja -C BUILD run_benchmarks
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import DEVNULL, PIPE

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
BUILD = Path(sys.argv[1]).resolve()
LAUNCHES = str(BUILD / "bench/run/launches")
COPIES, TURNS = 5, 9
PROFILER = "torch.profiler, with stacks"
Process = subprocess.Popen[str]


def watched(report: str = os.devnull, *more: str) -> list[str]:
    options = [*more, "--fail-on", "never", "--format", "json", "-o", report]
    return [str(BUILD / "gpuguard"), "run", *options, "--"]


def take_turn(process: Process) -> float:
    assert process.stdin and process.stdout
    print(file=process.stdin, flush=True)
    return float(process.stdout.readline())


def start_copies(work: str) -> dict[str, list[Process]]:
    script = [sys.executable, str(HERE / "step.py"), work]
    variants = {
        "bare": ([*script, "plain"], COPIES),
        "gpuguard run": ([*watched(), *script, "plain"], COPIES),
        "--stalls-only": ([*watched(os.devnull, "--stalls-only"), *script, "plain"], 2),
        PROFILER: ([*script, "profiler"], 1),
    }
    return {
        name: [
            subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, text=True)
            for _ in range(count)
        ]
        for name, (command, count) in variants.items()
    }


def compare_steps(work: str, variants: dict[str, list[Process]]) -> None:
    """The processes stay alive and take turns, so that drift hits all alike."""
    times: dict[Process, list[float]] = {one: [] for copies in variants.values() for one in copies}
    for turn in range(TURNS):
        for process in times:
            if turn < 2 or process not in variants[PROFILER]:
                times[process].append(take_turn(process))
    medians = {name: [statistics.median(times[p]) for p in variants[name]] for name in variants}
    for name, values in medians.items():
        ratio = statistics.median(values) / statistics.median(medians["bare"])
        each = " ".join(f"{value:.0f}" for value in values)
        print(f"{work}, {name}: {statistics.median(values):.0f} µs, {ratio:.3f} x  ({each})")


def steps(works: list[str]) -> None:
    """All load and warm up together, which takes longer than the timing."""
    started = {work: start_copies(work) for work in works}
    everyone = [
        one for variants in started.values() for copies in variants.values() for one in copies
    ]
    with ThreadPoolExecutor(len(everyone)) as pool:
        list(pool.map(take_turn, everyone))
        for work, variants in started.items():
            compare_steps(work, variants)
        list(pool.map(subprocess.Popen.communicate, everyone))


def launch(prefix: list[str], count: int, *more: str) -> tuple[float, float, float]:
    """µs for each launch, peak MB, and seconds from the last line to the command's end."""
    with subprocess.Popen(
        [*prefix, LAUNCHES, str(count), *more], stdout=PIPE, text=True
    ) as process:
        assert process.stdout
        each, peak = process.stdout.readline().split()
        ended = time.perf_counter()
    return float(each), int(peak) * 1024 / 1e6, time.perf_counter() - ended


def launches() -> None:
    pairs = [(launch([], 100_000)[0], launch(watched(), 100_000)[0]) for _ in range(3)]
    bare, ours = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"empty launch: bare {bare:.3f} µs, watched {ours:.3f} µs, {ours / bare:.3f} x")


def long() -> None:
    """The bare program's memory doesn't grow with the count, so it runs a shorter loop."""
    _, bare, _ = launch([], 100_000, "mixed")
    each, peak, report = launch(watched(), 10_000_000, "mixed")
    print(f"ten million calls: {each:.2f} µs each, {peak - bare:.1f} MB added, ", end="")
    print(f"report {report:.2f} s after the program's last line")


def compare_counts(command: list[str]) -> str:
    table = (ROOT / "src/probe/calls.def").read_text()
    rows = re.findall(r"^CALL\w*\((\w+), \w*, \d+, (\w+)", table, re.MULTILINE)
    # How often a program asks depends on timing, and CUPTI starts inside cuInit.
    names = {name for name, op in rows if op not in ("NONE", "INIT") and "QUERY" not in op}
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        counter = str(BUILD / "bench/run/libcupti_count.so")
        env = {**os.environ, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        cupti = {**env, "CUDA_INJECTION64_PATH": counter, "CUPTI_COUNTS": f"{folder}/counts"}
        runs = [(command, cupti), (watched(f"{folder}/report") + command, env)]
        list(
            pool.map(
                lambda run: subprocess.run(run[0], env=run[1], stdout=DEVNULL, check=True), runs
            )
        )
        theirs: Counter[str] = Counter()
        for line in Path(folder, "counts").read_text().splitlines():
            name, count = line.split()
            theirs[re.sub(r"(_v\d)?(_pt\w\w)?$", "", name)] += int(count)
        ours = Counter(json.loads(Path(folder, "report").read_text())["summary"]["calls_by_name"])
    totals = [sum(counts[name] for name in names) for counts in (ours, theirs)]
    differ = {name: (ours[name], theirs[name]) for name in names if ours[name] != theirs[name]}
    return f"{totals[0]} of CUPTI's {totals[1]} {differ or ''}"


def calls() -> None:
    modes = [sys.executable, str(ROOT / "tests/run/gpu/torch_modes.py")]
    cupy = "import cupy as p\nv = p.ones(99)\nfor _ in range(99): float((v * v).sum())"
    programs = {
        "static runtime": [str(BUILD / "tests/run/runtime_calls_static")],
        "PyTorch": [*modes, "eager"],
        "PyTorch, graph": [*modes, "graph"],
        "CuPy": [sys.executable, "-c", cupy],
        "JAX": [sys.executable, "-c", cupy.replace("cupy", "jax.numpy")],
    }
    with ThreadPoolExecutor(len(programs)) as pool:
        for name, result in zip(programs, pool.map(compare_counts, programs.values()), strict=True):
            print(f"calls, {name}: {result}")


MEASURES: dict[str, Callable[[], None]] = {"launches": launches, "calls": calls, "long": long}
if works := [name for name in sys.argv[2:] if name not in MEASURES]:
    steps(works)
for name in sys.argv[2:]:
    if name in MEASURES:
        MEASURES[name]()
