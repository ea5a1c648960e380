"""Prints what measure.py left in a folder. Usage: summary.py OUT LOOP..."""

import json
import statistics
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

STALLS = {"readback", "sync", "blocking-upload", "hot-alloc"}
TOLERANCE = 1e-3  # relative; some of PyTorch's kernels add in no fixed order

Json = dict[str, Any]
Place = tuple[str, int]


def load(path: Path) -> Json:
    try:
        return json.loads(path.read_text())
    except (OSError, ValueError):
        print(f"  no {path.name}")
        return {}


def print_steps(out: Path, loop: str) -> None:
    results = []
    for variant in ("before", "after"):
        times = load(out / f"{loop}.{variant}.bare.times.json")
        if ms := [us / 1000 for us in times.get("step_us", [])]:
            spread = f"{min(ms):.2f} to {max(ms):.2f} over {len(ms)} rounds"
            print(f"  {variant}: {statistics.median(ms):.2f} ms a step ({spread})")
            results.append(times["result"])
    if len(results) < 2 or not all(results):
        print("  results not compared: a variant did not finish")
    else:
        gaps = [abs(a - b) / max(abs(a), abs(b), 1e-12) for a, b in zip(*results, strict=True)]
        verdict = "agree" if all(gap <= TOLERANCE for gap in gaps) else "DIFFER"
        print(f"  results {verdict}, relative gap {max(gaps):.1e}: {results[0]} and {results[1]}")


def place(frame: Json) -> Place:
    """With the path that the copy given to `check` has."""
    return frame.get("path", "").split("/libraries/")[-1], frame.get("line", 0)


def stalls_in(report: Json) -> list[Json]:
    return [finding for finding in report.get("findings", []) if finding["rule"] in STALLS]


def by_line(check: Json) -> dict[Place, list[str]]:
    lines = defaultdict(list)
    for f in stalls_in(check):
        for line in range(f["line"], (f.get("end_line") or f["line"]) + 1):
            lines[f["path"], line].append(f"{f['severity']} {f['rule']}")
    return lines


def print_run(variant: str, run: Json, checked: dict[Place, list[str]]) -> None:
    summary = run["summary"]
    steps = summary.get("steps") or 1
    now, then = (summary.get(key, float("nan")) / 1000 for key in ("step_us", "predicted_step_us"))
    print(f"  run, {variant}: {steps} steps of {now:.2f} ms; predicts {then:.2f} ms with all fixes")
    for f in stalls_in(run):
        path, line = place(f)
        saving = f.get("saving_us", 0) / steps / 1000
        print(
            f"    {f['severity']} {f['rule']} at {path}:{line}; "
            f"{f.get('count', 0) / steps:.1f} a step, saves {saving:.2f} ms; "
            f"check: {', '.join(checked.get((path, line), ['MISSED']))}"
        )
    if others := [f["rule"] for f in run["findings"] if f["rule"] not in STALLS]:
        print(f"    also: {', '.join(others)}")


def summarise(out: Path, loop: str) -> None:
    print(loop)
    print_steps(out, loop)
    check = load(out / f"{loop}.check.json")
    seen: set[Place] = set()
    for variant in ("before", "after"):
        if run := load(out / f"{loop}.{variant}.run.json"):
            print_run(variant, run, by_line(check))
            seen.update(place(frame) for f in stalls_in(run) for frame in [f, *f.get("trace", [])])
    in_driver = [f for f in stalls_in(check) if f["path"] == f"{loop}.py"]
    print(f"  check: {len(stalls_in(check))} stalls, {len(in_driver)} of them in the driver")
    for f in in_driver:
        verdict = "saw it" if place(f) in seen else "DID NOT SEE IT"
        print(f"    {f['severity']} {f['rule']} at {f['path']}:{f['line']}; run {verdict}")
    sys.stdout.flush()


if __name__ == "__main__":
    for name in sys.argv[2:]:
        summarise(Path(sys.argv[1]), name)
