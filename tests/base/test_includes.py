"""Every include keeps to the folder table, and the check notices one that doesn't."""

import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/check-includes.py"
TABLE = "| `src/low` | a job | {} |\n| `src/high` | a job | low |\n"


def test_the_project_keeps_to_its_table():
    done = subprocess.run([SCRIPT], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("uses", "name", "included", "fault"),
    [
        ("", "low/a.c", "high/h.h", "src/low/a.c:1: low may not use high"),
        ("", "low/deep/a.c", "../../high/h.h", "src/low/deep/a.c:1: low may not use high"),
        ("", "new/a.c", "low/h.h", "has no row"),
        ("high", "low/a.c", "high/h.h", "not above it"),
    ],
)
def test_a_backward_include_fails(tmp_path, uses, name, included, fault):
    files = {
        "docs/architecture.md": TABLE.format(uses),
        "src/low/h.h": "",
        "src/high/h.h": '#include "low/h.h"\n',
        f"src/{name}": f'#include "{included}"\n',
    }
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    done = subprocess.run([SCRIPT, tmp_path], capture_output=True, text=True)
    assert done.returncode == 1 and fault in done.stderr and done.stderr.count("\n") == 1
