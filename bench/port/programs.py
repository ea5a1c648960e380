#!/usr/bin/env python3
"""Measures the scan, the emulator and the fixes on the programs in tests/port/programs.

With --join FILE it only writes one CUDA program that runs them all. Built with nvcc and run on an
NVIDIA GPU, that prints tests/port/programs/nvidia-output.txt.
"""

import argparse
import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

PROGRAMS = Path(__file__).resolve().parents[2] / "tests/port/programs"
SHARED_HEADERS = [
    "cuda_runtime.h",
    "cooperative_groups.h",
    "cooperative_groups/reduce.h",
    "cstdint",
]


def join(programs: list[Path], output: Path) -> None:
    """Writes a program that prints, for each of the given ones, its name and then its output."""

    def include(path: Path) -> str:
        return f'#include "{os.path.relpath(path, output.parent)}"'

    lines = [f"#include <{header}>" for header in SHARED_HEADERS]
    lines.append(
        include(next(filter(Path.exists, (up / "harness.cuh" for up in programs[0].parents))))
    )
    for program in programs:
        lines += [f"namespace case_{program.stem} {{", include(program), "}"]
    lines.append("int main() {")
    for program in programs:
        lines.append(f'  printf("{program.stem} ");')
        lines.append(f'  if (case_{program.stem}::main()) puts("failed");')
    output.write_text("\n".join([*lines, "}", ""]))


def read_outputs(text: str) -> dict[str, str]:
    return dict(line.split(" ", 1) for line in text.splitlines())


def stated_output(program: Path) -> str | None:
    """The second set's programs say what they print, as worked out from their definition."""
    stated = re.search(r"// prints: (.*)", program.read_text())
    return stated[1] if stated else None


def port(gpuguard: Path, *flags: str) -> dict[str, Any]:
    command = [str(gpuguard), "port", "--format", "json", "--no-optimize", *flags]
    return json.loads(subprocess.run(command, cwd=PROGRAMS, capture_output=True).stdout)


def entries(report: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {file["path"]: file for file in report["summary"]["files"]}


def show(label: str, names: list[str], passing: set[str]) -> None:
    others = [name for name in names if name not in passing]
    print(f"{label}: {len(names) - len(others)} of {len(names)}", *others, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gpuguard", type=Path, default=Path("build/gpuguard"))
    parser.add_argument("--join", type=Path)
    parser.add_argument("--hipcc", default="hipcc")
    parser.add_argument("--second", action="store_true", help="measure the second set")
    options = parser.parse_args()
    folders = ["second/right", "second/wrong"] if options.second else ["right", "wrong"]
    programs = [path for folder in folders for path in sorted(PROGRAMS.glob(f"{folder}/*.cu"))]
    if options.join:
        return join(programs, options.join.resolve())

    gpuguard = options.gpuguard.resolve()
    names = [str(program.relative_to(PROGRAMS)) for program in programs]
    wrong = [name for name in names if "wrong/" in name]
    right = [name for name in names if "right/" in name]
    findings = port(gpuguard, "--scan", *names)["findings"]
    show("wrong, flagged", wrong, {f["path"] for f in findings if f["risk"] != "medium"})
    show(
        "right, not critical",
        right,
        set(right) - {f["path"] for f in findings if f["risk"] == "critical"},
    )

    # With no HIP compiler, only the emulator can catch anything.
    renamed = entries(
        port(gpuguard, *names, "--verify", "--rename-only", "--timeout", "2", "--hipcc", "")
    )
    caught = {name for name in names if renamed[name]["status"] in ("mismatch", "crashed", "hung")}
    show("wrong, caught by the emulator after renaming alone", wrong, caught)
    show("wrong, not passed by it", wrong, {name for name in names if not renamed[name]["matched"]})
    show(
        "right, matching after renaming alone",
        right,
        {name for name in names if renamed[name]["matched"]},
    )

    ported = entries(port(gpuguard, *names, "--verify", "--timeout", "2", "--hipcc", options.hipcc))
    matched = {name for name in names if ported[name]["matched"]}
    show("wrong, fixed", wrong, matched)
    show("right, still right", right, matched)
    nvidia = read_outputs((PROGRAMS / "nvidia-output.txt").read_text())
    wanted = {name: stated_output(PROGRAMS / name) or nvidia[Path(name).stem] for name in matched}
    same = {name for name in matched if ported[name]["stdout"].strip() == wanted[name]}
    source = "stated" if options.second else "on the NVIDIA GPU"
    show(f"matching, and the same as {source}", sorted(matched), same)
    if options.hipcc:
        show("compiled for AMD", names, {name for name in names if ported[name]["compiled"]})


if __name__ == "__main__":
    main()
