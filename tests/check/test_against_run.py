"""The comparison with `run` books a stall on its innermost line in the checked source."""

import runpy
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "bench" / "check" / "against_run.py"
PROGRAM = "bench/ledger/unseen/train.py"
FIT, LOG = "/env/site-packages/lightning/fit.py", "/env/site-packages/lightning/log.py"
TORCH = "/env/site-packages/torch/functional.py"


@pytest.mark.parametrize(
    ("trace", "library_line", "expected"),
    [
        ([(FIT, 1), (LOG, 2), (TORCH, 3)], f"{LOG}:2", ("lightning/log.py", 2)),
        ([(TORCH, 3)], None, ("train.py", 20)),
        ([(PROGRAM, 40), (FIT, 1), (TORCH, 3)], None, ("train.py", 20)),
        ([(PROGRAM, 40), (FIT, 1), (LOG, 2)], f"{LOG}:2", ("lightning/log.py", 2)),
        ([(PROGRAM, 40), (FIT, 1)], "/env/site-packages/other/a.py:5", ("train.py", 20)),
    ],
    ids=["library", "own line", "callback", "library in a callback", "unchecked in a callback"],
)
def test_a_stall_stands_at_its_innermost_line(trace, library_line, expected):
    finding = {"path": PROGRAM, "line": 20, "trace": [{"path": p, "line": n} for p, n in trace]}
    if library_line:
        finding["library_line"] = library_line
    assert runpy.run_path(str(SCRIPT))["stall_line"](finding) == expected
