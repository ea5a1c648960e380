"""gpuguard's peak memory against the number of streams and of ended processes. Needs no GPU.

    python bench/jobs/growth.py BUILD [GPUGUARD...]

Each further command is measured on the same programs, as a baseline.
"""

import os
import subprocess
import sys
from pathlib import Path

# The shell's parent is gpuguard. Its peak is read once it has folded every log.
PEAK = """; while ls "${GPUGUARD_PROBE%/*}" | grep -q gglog; do sleep 0.1; done
grep VmHWM /proc/$PPID/status"""


def peak_mb(tool: Path, build: Path, script: str) -> float:
    env = {**os.environ, "LD_LIBRARY_PATH": str(build / "tests/run/driver")}
    command = [str(tool), "run", "--stretch-kb=4096", "--", "sh", "-c", script + PEAK]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    return int(done.stdout.partition("VmHWM:")[2].split()[0]) / 1024


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    client = build / "tests/run/run_client"
    cases = {
        f"{count:,} streams": f"LONG_RUN_STEPS={count} {client} long_job_with_new_streams"
        for count in (200_000, 2_000_000)
    }
    for count in 100, 1000:
        cases[f"{count:,} processes"] = (
            f"for i in $(seq {count}); do echo 20 | {client} long_job; done"
        )
    for name, script in cases.items():
        peaks = [
            peak_mb(tool, build, script) for tool in [build / "gpuguard", *map(Path, sys.argv[2:])]
        ]
        print(name, *(f"{peak:.0f} MB" for peak in peaks), sep="\t", flush=True)


if __name__ == "__main__":
    main()
