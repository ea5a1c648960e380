"""Test accuracy of `gpuguard chips evolve` on the IWLS 2020 contest's sets with at most 64 inputs.

Takes a checkout of iwls2020-lsml-contest/iwls2020-lsml-contest. Arguments after `--` go to evolve.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

MAX_INPUTS = 64


def small_sets(benchmarks: Path) -> list[str]:
    names = []
    for path in sorted((benchmarks / "train").glob("ex*.train.pla")):
        with path.open() as file:
            if int(file.readline().split()[1]) <= MAX_INPUTS:
                names.append(path.name.split(".")[0])
    return names


def evolve(gpuguard: Path, benchmarks: Path, name: str, options: list[str]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        command = [gpuguard, "chips", "evolve", "--quiet", "--format", "json"]
        command += ["--data", benchmarks / "train" / f"{name}.train.pla"]
        command += ["--validate", benchmarks / "validation" / f"{name}.valid.pla"]
        command += ["--test", benchmarks / "test" / f"{name}.test.pla"]
        command += ["-o", Path(folder) / "best.chip", *options]
        return json.loads(subprocess.check_output(list(map(str, command))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gpuguard", type=Path)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--jobs", type=int, default=1, help="sets that run at once")
    parser.add_argument("options", nargs="*")
    args = parser.parse_intermixed_args()
    benchmarks = args.checkout / "benchmarks"
    names = small_sets(benchmarks)
    gpuguard = args.gpuguard.resolve()
    start = time.monotonic()
    accuracies = []
    with ThreadPoolExecutor(args.jobs) as pool:
        results = pool.map(lambda n: evolve(gpuguard, benchmarks, n, args.options), names)
        for name, result in zip(names, results, strict=True):
            accuracies.append(100 * result["test_correct"] / result["test_total"])
            print(
                f"{name} {accuracies[-1]:6.2f}% {result['gates']:4} gates"
                f" {result['generations']:6} generations {result['seconds']:5.1f} s",
                flush=True,
            )
    each = (time.monotonic() - start) / len(names)
    print(f"mean test accuracy {statistics.mean(accuracies):.2f}% over {len(names)} sets")
    print(f"{each:.2f} s of wall clock a set, on {result['adapter']}")


if __name__ == "__main__":
    main()
