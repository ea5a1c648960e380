"""Real programs on the real driver."""

import csv
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SMALL_JAX = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


def failing(watched):
    return {mark for mark in watched.marks if mark[3] == "expect"}


@pytest.fixture
def program(build):
    def path_of(name):
        path = build / "tests/run" / name
        if not path.exists():
            pytest.skip("the build had no nvcc")
        return path

    return path_of


@pytest.mark.parametrize("runtime", ["static", "shared", "per_thread"])
def test_runtime(watch, program, marks_in, runtime):
    watched = watch(program(f"runtime_calls_{runtime}"))
    assert failing(watched) == marks_in(HERE / "runtime_calls.cu")
    assert watched.stdout == "51200 1\n"
    assert watched.summary["steps"] == 50
    assert watched.summary["unwatched"] == []


@pytest.mark.parametrize(
    ("runtime", "stream"), [("static", "legacy"), ("per_thread", "per-thread")]
)
def test_default_stream_launch_stands_at_the_launch(watch, program, runtime, stream):
    watched = watch(program(f"runtime_calls_{runtime}"), options=["--all-default-streams"])
    by_source = {f["source"].strip(): f for f in watched.findings if f["rule"] == "default-stream"}
    assert stream in by_source["add_one<<<1, 32>>>(values);"]["message"]
    assert "add_one<<<1, 32, 0, stream>>>(values);" not in by_source


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("name", ["cheap_wait.cu", "train_stalls.py"])
def test_known_program(watch, program, marks_in, name, fixed):
    source = HERE / name
    command = [sys.executable, source] if source.suffix == ".py" else [program(source.stem)]
    watched = watch(*command, *["--fixed"] * fixed)
    assert failing(watched) == (set() if fixed else marks_in(source))
    assert watched.status == (0 if fixed else 1)
    assert watched.summary["steps"] == 200
    assert all(f["count"] == 200 for f in watched.findings if f["severity"] != "note")


@pytest.mark.parametrize("mode", ["eager", "compiled", "graph", "profiled", "workers"])
def test_torch(watch, marks_in, mode):
    source = HERE / "torch_modes.py"
    watched = watch(sys.executable, source, mode)
    assert failing(watched) == marks_in(source)
    if mode == "profiled":
        bare = subprocess.run([sys.executable, source, mode], capture_output=True, text=True)
        assert watched.stdout == bare.stdout


def test_stall_in_backward_stands_at_the_call(watch, marks_in):
    watched = watch(sys.executable, HERE / "torch_backward.py")
    assert failing(watched) == marks_in(HERE / "torch_backward.py")
    assert (watched.summary["region"], watched.summary["steps"]) == ("step", 30)


def test_jax_waits(watch, marks_in):
    watched = watch(sys.executable, HERE / "jax_waits.py", env=SMALL_JAX)
    assert failing(watched) == marks_in(HERE / "jax_waits.py")


@pytest.mark.parametrize("library", ["torch", "cupy", "jax"])
def test_every_blocking_statement_is_found(watch, tmp_path, library):
    """Each statement has a loop of its own, behind a kernel, with no region marked."""
    with open(HERE / "statements/blocking-calls.tsv") as table:
        rows = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))
    prelude = (HERE / f"statements/prelude_{library}.py").read_text()
    lines = prelude.replace("60_000_000", "200_000").replace("60000000", "200000").splitlines()
    lines = [line.replace("8192", "2048") for line in lines]
    blocks = {}
    for row in rows:
        if row["library"] == library:
            lines += ["for _ in range(10):", "    occupy()", f"    {row['statement']}", "drain()"]
            blocks[len(lines) - 1] = row["blocks"] == "yes"
            if row["statement"].startswith("mat["):
                lines.append("mat = torch.eye(32, device=dev) * 2")
    source = tmp_path / "statements.py"
    source.write_text("\n".join(lines))
    watched = watch(sys.executable, source, env=SMALL_JAX)
    assert watched.summary["exit_status"] == 0, watched.stderr
    found = {mark[1] for mark in failing(watched)}
    assert [lines[n - 1] for n in blocks if blocks[n] and n not in found] == []
    assert [lines[n - 1] for n in found if not blocks.get(n)] == []
