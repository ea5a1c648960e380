"""Measures `gpuguard run` on a long job from the test driver. It needs no GPU.

Usage: billion.py BUILD [MILLIONS OF CALLS]

It watches the command's memory and the folder of its logs, and checks every count.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

CALLS_IN_STEP, LOGGING_PERIOD, LATE_STEPS, TENTHS = 100, 1000, 50, 10
MB = 1e6


def resident(pid: int, field: str) -> float:
    with suppress(OSError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith(field):
                return int(line.split()[1]) * 1024 / MB
    return 0


def children_of(pid: int) -> list[int]:
    with suppress(OSError):
        return [int(one) for one in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return []


def disk(folder: Path) -> float:
    size = 0
    with suppress(OSError):
        for path in folder.glob("*/*"):
            with suppress(OSError):
                size += path.lstat().st_size
    return size / MB


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    steps = int(float(sys.argv[2]) * 1e6 if sys.argv[2:] else 1e9) // CALLS_IN_STEP
    with tempfile.TemporaryDirectory() as name:
        folder, report = Path(name), Path(name, "report.json")
        env = {**os.environ, "LD_LIBRARY_PATH": str(build / "tests/run/driver"), "TMPDIR": name}
        command: list[str | Path] = [
            build / "gpuguard",
            "run",
            "--format",
            "json",
            "-o",
            report,
            "--html",
        ]
        command += [folder / "page.html", "--", build / "tests/run/run_client", "long_job"]
        start = time.monotonic()
        job = subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        assert job.stdin
        # Only the last steps read back.
        job.stdin.write(f"{steps - LATE_STEPS}\n-{LATE_STEPS}\n".encode())
        job.stdin.close()
        samples, peak, program_peak = [], 0.0, 0.0
        while job.poll() is None:
            samples.append((resident(job.pid, "VmRSS"), disk(folder)))
            peak = max(peak, resident(job.pid, "VmHWM"))
            for child in children_of(job.pid):
                program_peak = max(program_peak, resident(child, "VmHWM"))
            time.sleep(0.05)
        seconds = time.monotonic() - start
        found = json.loads(report.read_text())

    summary = found["summary"]
    print(f"{summary['calls']:,} calls in {seconds:.0f} s; partial: {summary['partial']}")
    print(f"share folded in full: {summary['seen_share']:.1%}")
    print(f"peak memory: gpuguard {peak:.0f} MB, the program with the probe {program_peak:.0f} MB")
    print(f"peak disk: {max(size for _, size in samples):.0f} MB")
    for column, what in enumerate(["memory", "disk"]):
        parts = [
            samples[i * len(samples) // TENTHS :][: len(samples) // TENTHS + 1]
            for i in range(TENTHS)
        ]
        peaks = " ".join(f"{max(sample[column] for sample in part):.0f}" for part in parts)
        print(f"most {what} in each tenth of the run: {peaks} MB")
    counts = {f["call"]: f["count"] for f in found["findings"] if "per_step" in f}
    counts["steps"] = summary["steps"]
    truth = {
        "steps": steps,
        "cuStreamSynchronize": steps,
        "cuCtxSynchronize": steps // LOGGING_PERIOD,
        "cuMemcpyDtoH": LATE_STEPS,
    }
    for call, count in truth.items():
        print(f"{call}: {counts.get(call, 0):,} of {count:,}")
    sys.exit(counts != truth)


main()
