#!/usr/bin/env python3
"""Fails on an include that runs against the folder table in docs/architecture.md."""

import re
import sys
from pathlib import Path

TABLE = "docs/architecture.md"
INCLUDE = re.compile(r'^\s*#\s*include\s+["<]([^">]+)[">]')


def read_table(text: str) -> dict[str, set[str]]:
    """Each folder of src/, and the folders that it may use, which must stand above it."""
    allowed: dict[str, set[str]] = {}
    for first, last in re.findall(r"(?m)^\| (`src/.*?) \|.*\|(.*)\|$", text):
        uses = set(re.findall(r"[\w/]+", last))
        if "everything" in uses:
            uses = set(allowed)
        if later := uses - set(allowed):
            sys.exit(f"{TABLE}: {first} uses {', '.join(sorted(later))}, which is not above it")
        allowed.update(dict.fromkeys(re.findall(r"`src/([\w/]+)`", first), uses))
    return allowed


def folder_of(path: Path, folders: dict[str, set[str]]) -> str | None:
    return next((str(parent) for parent in path.parents if str(parent) in folders), None)


def faults_in(path: Path, src: Path, allowed: dict[str, set[str]]) -> list[str]:
    name = path.relative_to(src)
    own = folder_of(name, allowed)
    if own is None:
        return [f"src/{name}: its folder has no row in {TABLE}"]
    faults = []
    for number, line in enumerate(path.read_text(errors="replace").splitlines(), 1):
        match = INCLUDE.match(line)
        places = [(base / match[1]).resolve() for base in (path.parent, src)] if match else []
        target = next((p for p in places if p.is_file() and p.is_relative_to(src)), None)
        used = folder_of(target.relative_to(src), allowed) if target else None
        if used and used != own and used not in allowed[own]:
            faults.append(f"src/{name}:{number}: {own} may not use {used}; see {TABLE}")
    return faults


def main() -> None:
    root = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent.parent).resolve()
    allowed = read_table((root / TABLE).read_text())
    src = root / "src"
    faults = [f"{TABLE}: src/{name} is gone" for name in allowed if not (src / name).is_dir()]
    for path in sorted(src.rglob("*")):
        if path.is_file():
            faults += faults_in(path, src, allowed)
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
