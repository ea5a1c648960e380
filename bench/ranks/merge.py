"""Times `gpuguard report` on 1,024 profiles that are generated from those of a real job.

    python bench/ranks/merge.py BUILD WAITING.ggprofile LATE.ggprofile

The baseline is Python's `json`, which only parses the same files.
"""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests/run"))

from many_ranks import multiply

RANKS, LATE_RANK, ROUNDS = 1024, 613, 5


def median_seconds(run: Callable[[], object]) -> float:
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    build, *profiles = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        nodes = multiply(profiles, folder / "job", RANKS, {LATE_RANK: 1})
        files = list(folder.glob("**/*.ggprofile"))
        outputs = ["--format=json", f"--output={folder}/job.json", f"--html={folder}/job.html"]
        command = [build / "gpuguard", "report", "--fail-on=never", *outputs, *nodes]
        seconds = median_seconds(lambda: subprocess.run(command, check=True))
        parsing = median_seconds(lambda: sum(len(json.loads(f.read_text())) for f in files))
        rows = json.loads((folder / "job.json").read_text())["summary"]["ranks"]
        assert len(rows) == RANKS
        assert [row["rank"] for row in rows if row["late"]] == [LATE_RANK]
        megabytes = sum(path.stat().st_size for path in files) / 1e6
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3
    print(f"{RANKS} profiles, {megabytes:.0f} MB: {seconds:.2f} s and {peak:.0f} MB of memory")
    print(f"Python's json parses them in {parsing:.2f} s")


if __name__ == "__main__":
    main()
