"""How far `check --fix` reaches, and how varied the hints are: fixes.py GPUGUARD PROJECT...

Each project is copied, so it is left as it is."""

import collections
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any


def report(gpuguard: str, project: Path, *options: str) -> Any:
    command = [gpuguard, "check", "--format", "json", *options]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, check=False)
    return json.loads(done.stdout)


def main() -> None:
    gpuguard = str(Path(sys.argv[1]).resolve())
    print("project", "findings", "rewrites", "left", "hints", "most with one hint", sep="\t")
    for project in map(Path, sys.argv[2:]):
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder)
            for source in project.rglob("*.py"):
                target = copy / source.relative_to(project)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, target)
            found = [f for f in report(gpuguard, copy)["findings"] if f["severity"] != "note"]
            after = report(gpuguard, copy, "--fix")["summary"]
        hints = collections.Counter(finding["hint"] for finding in found)
        left = after["errors"] + after["warnings"]
        most = max(hints.values(), default=0)
        print(project.name, len(found), after["fixed"], left, len(hints), most, sep="\t")


if __name__ == "__main__":
    main()
