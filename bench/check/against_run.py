#!/usr/bin/env python3
"""Compare `check` with what `run` sees, on the Python programs of bench/ledger.

  against_run.py record DIR PROGRAM...   needs a GPU; keeps each report, and the source that ran
  against_run.py compare DIR             needs none

Each program is checked together with the source of the libraries below.
"""

import argparse
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

LIBRARIES = {
    "accelerate",
    "equinox",
    "flax",
    "gpytorch",
    "lightning",
    "linear_operator",
    "numpyro",
    "optax",
    "peft",
    "sentence_transformers",
    "timm",
    "torch_geometric",
    "torchaudio",
    "torchmetrics",
    "torchvision",
    "transformers",
}
STALLS = {"readback", "blocking-upload", "sync", "hot-alloc", "round-trip", "dead-transfer"}
Place = tuple[str, int]


def kept_path(path: str) -> str | None:
    """Where a file is in the folder that is checked, if it is there."""
    _, is_installed, inside = path.partition("site-packages/")
    if is_installed:
        return inside if inside.split("/")[0] in LIBRARIES and inside.endswith(".py") else None
    return Path(path).name if Path(path).parent.name in ("guided", "unseen") else None


def record(args: argparse.Namespace, program: Path) -> None:
    lines, report = (args.folder / f"{program.stem}.{kind}.json" for kind in ("lines", "run"))
    watch = [args.tool, "run", "--stalls-only", "--format", "json", "-o", report, "--"]
    counter = Path(__file__).with_name("steady_lines.py")
    subprocess.run(
        [*watch, "timeout", str(args.seconds), sys.executable, counter, lines, program], check=False
    )
    if not lines.exists():
        return
    for path in [str(program.resolve()), *json.loads(lines.read_text())["files"]]:
        if kept := kept_path(path):
            (args.folder / "source" / kept).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, args.folder / "source" / kept)


def stall_line(finding: dict[str, Any]) -> Place | None:
    """The innermost frame in checked source."""
    trace = [step for step in finding["trace"] if "path" in step]
    inner = [step for step in trace if "site-packages/" in step["path"]]
    # The trace leaves out the finding's own frame. If more of the program is in it, a library may
    # have called that frame, and only `library_line` is known to be further in.
    if any(kept_path(step["path"]) for step in trace if step not in inner):
        path, _, line = finding.get("library_line", "").rpartition(":")
        inner = [{"path": path, "line": int(line)}] if path else []
    frames = [finding, *inner]
    places = [(kept_path(frame["path"]), frame["line"]) for frame in frames]
    return next(((path, line) for path, line in reversed(places) if path), None)


def compare(args: argparse.Namespace) -> None:
    ran: set[Place] = set()
    stalled: set[Place] = set()
    programs = sorted(args.folder.glob("*.lines.json"))
    for lines in programs:
        steady = {
            (kept, line)
            for path, line in json.loads(lines.read_text())["lines"]
            if (kept := kept_path(path))
        }
        ran |= steady
        report = json.loads(lines.with_name(lines.name.replace(".lines", ".run")).read_text())
        places = (
            stall_line(finding) for finding in report["findings"] if finding["rule"] in STALLS
        )
        stalled |= {place for place in places if place in steady and place}
    command = [args.tool.resolve(), "check", "--format", "json", "--fail-on", "never", "."]
    findings = json.loads(subprocess.check_output(command, cwd=args.folder / "source"))["findings"]
    right, wrong, covered = 0, 0, set()
    for finding in findings:
        span = {(finding["path"], line) for line in range(finding["line"], finding["end_line"] + 1)}
        if finding["severity"] == "note" or finding["rule"] not in STALLS or not span & ran:
            continue
        covered |= span
        right += bool(span & stalled)
        wrong += not span & stalled
        if not span & stalled:
            print(
                "no stall",
                f"{finding['path']}:{finding['line']}",
                finding["source"].strip(),
                sep="\t",
            )
    for path, line in sorted(stalled - covered):
        text = (args.folder / "source" / path).read_text().splitlines()[line - 1]
        print("missed", f"{path}:{line}", text.strip(), sep="\t")
    print(
        f"{len(programs)} programs\n"
        f"errors and warnings on steady lines that stalled: {right} of {right + wrong}"
    )
    print(f"stall lines that check has: {len(stalled & covered)} of {len(stalled)}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("programs", type=Path, nargs="*")
    parser.add_argument("--tool", type=Path, default=Path("build/gpuguard"))
    parser.add_argument(
        "--seconds", type=int, default=300, help="the longest that a program may run"
    )
    args = parser.parse_args()
    if args.action == "compare":
        compare(args)
        return
    args.folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(args.programs)) as pool:
        list(pool.map(lambda program: record(args, program), args.programs))


if __name__ == "__main__":
    main()
