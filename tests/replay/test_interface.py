"""What the package accepts, and what it says when it refuses."""

import copy
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gpuguard.replay import (
    Episodes,
    Frames,
    Hindsight,
    NStep,
    ReplayBuffer,
    Sequences,
    capacity_for,
)

COLUMNS = {"obs": ((4,), "float32"), "reward": ((), "float32"), "done": ((), "bool")}
GOOD = {"obs": np.ones((3, 4), "f4"), "reward": np.ones(3, "f4"), "done": np.ones(3, bool)}
ENDS = Episodes(terminated="done")


@pytest.mark.parametrize(
    "change, kind, message",
    [
        ({"obs": np.ones((3, 5), "f4")}, ValueError, r"'obs' has shape \(3, 5\).* \(n, 4\)"),
        ({"obs": np.ones(4, "f4")}, ValueError, r"'obs' has shape \(4,\)"),
        ({"reward": np.ones((), "f4")}, ValueError, r"'reward' has shape \(\)"),
        ({"done": np.ones(2, bool)}, ValueError, "'done' has 2 rows, but column 'obs' has 3"),
        ({"done": None}, ValueError, "'done' is missing"),
        ({"obz": np.ones(3)}, ValueError, "'obz' is unknown"),
    ],
)
def test_a_bad_add_names_the_column_and_changes_nothing(make, change, kind, message):
    subject = make(8, COLUMNS)
    with pytest.raises(kind, match=message):
        subject.add(**{name: rows for name, rows in (GOOD | change).items() if rows is not None})
    assert subject.status().added == len(subject.buffer) == 0


@pytest.mark.parametrize(
    "ids, errors, message",
    [
        (np.full(2, 0.5), np.ones(2, "f4"), "ids (holds 0.5|has type float64)"),
        (np.zeros(2, "i8"), np.ones((2, 3), "f4"), r"errors has shape \(2, 3\)"),
        (np.zeros(2, "i8"), np.ones(3, "f4"), r"errors has shape \(3,\), but ids has \(2,\)"),
        (np.zeros((2, 1), "i8"), np.ones(2, "f4"), "ids has shape"),
    ],
)
def test_a_bad_update(filled, ids, errors, message):
    subject = filled(8)
    with pytest.raises((TypeError, ValueError), match=message):
        subject.buffer.update(subject.send(ids), subject.send(errors))


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"batch_size": 0}, "batch size"),
        ({"batch_size": 17}, r"max_batch \(16\), but is 17"),
        ({"batch_size": 2**64 + 1}, "batch size"),
        ({"batch_size": 2.0}, "integer"),
        ({"beta": -1.0}, "beta"),
        ({"beta": float("nan")}, "beta"),
        ({"beta": np.ones(1)}, "Python number"),
        ({"scale_by": "all"}, "scale_by"),
    ],
)
def test_a_bad_sample(filled, arguments, message):
    subject = filled(8, max_batch=16)
    with pytest.raises((TypeError, ValueError), match=message):
        subject.sample(**{"batch_size": 4} | arguments)
    assert subject.status().samples == 0


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"capacity": 0}, "capacity"),
        ({"capacity": 2**31 + 1}, "capacity must be from 1 to 2147483648"),
        ({"columns": {}}, "number of columns"),
        ({"columns": {f"c{i}": ((), "bool") for i in range(65)}}, "from 1 to 64"),
        ({"columns": {"x": ((), "complex64")}}, "'x' has type complex64"),
        ({"columns": {"x": "float32"}}, r"'x' must be declared as \(shape, dtype\)"),
        ({"columns": {"x": ((0,), "bool")}}, "dimension of column 'x'"),
        ({"columns": {"x": ((1,) * 9, "bool")}}, "'x' has 9 dimensions"),
        ({"columns": {"x": ((2**40, 2**40), "bool")}}, "'x' takes more than"),
        ({"columns": {"x" * 64: ((), "bool")}}, "over 63 bytes"),
        ({"alpha": -1}, "alpha"),
        ({"eps": float("inf")}, "eps"),
        ({"eps": 1e30}, "eps"),
        ({"device": "gpu"}, "device must be"),
        ({"framework": "cupy"}, "framework must be"),
        ({"memory_budget": 1000}, "over the memory budget"),
        ({"n_step": 3}, "NStep"),
        ({"n_step": NStep(3)}, "where episodes end"),
        ({"n_step": NStep(3, reward="obs"), "episodes": ENDS}, "'obs' must hold one value"),
        ({"n_step": NStep(3, reward="done"), "episodes": ENDS}, "'done' must be float32"),
        ({"n_step": NStep(3, next_columns=["new"]), "episodes": ENDS}, "none named 'new'"),
        ({"episodes": Episodes(truncated="cut")}, "none named 'cut'"),
        ({"hindsight": Hindsight("last"), "episodes": ENDS}, "strategy"),
        ({"hindsight": Hindsight("final", "obs", "done"), "episodes": ENDS}, "same type and size"),
        ({"frames": Frames("obs", 4)}, "where episodes end"),
        ({"frames": Frames("obs")}, "need a stack or a next"),
        ({"frames": Frames("image", 4)}, "none named 'image'"),
        ({"frames": Frames("obs", next="reward")}, "same type and shape"),
        ({"frames": Frames("obs", next="obs")}, "'obs' has another role"),
        ({"frames": Frames("done", 2), "episodes": ENDS}, "'done' has another role"),
        ({"frames": Frames("obs", 256), "episodes": ENDS}, "stack must be from"),
        ({"frames": Frames("obs", 2, pad="same"), "episodes": ENDS}, "pad must be"),
        ({"frames": "obs"}, "Frames"),
        ({"sequences": Sequences(4)}, "where episodes end"),
        ({"sequences": Sequences(4, stride=5), "episodes": ENDS}, "stride must be from 1 to 4"),
        ({"sequences": Sequences(4, 4), "episodes": ENDS}, "capacity must be at least 9"),
        ({"sequences": Sequences(2), "episodes": ENDS, "n_step": NStep(2)}, "neither n_step"),
        (
            {
                "columns": {"x": ((2**30,), "bool"), "done": ((), "bool")},
                "episodes": ENDS,
                "sequences": Sequences(2),
            },
            "sample of column 'x' is over",
        ),
        ({"columns": {"x": {}}}, "'x' is empty"),
        ({"columns": {"x": {"y": ((), "bool")}, "x.y": ((), "bool")}}, "'x.y' is declared twice"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ReplayBuffer(**{"capacity": 8, "columns": COLUMNS, "device": "cpu"} | settings)


@pytest.mark.parametrize("max_batch", [1, 2**20])
def test_more_than_the_device_holds(make, max_batch):
    with pytest.raises(MemoryError, match="but the device has"):
        make(2**31, {f"c{i}": ((2**30,), "uint8") for i in range(64)}, max_batch=max_batch)


def test_capacity_for_is_the_most_that_fits(make):
    subject = make(None, COLUMNS, memory_budget=10**7)
    assert subject.capacity == capacity_for(COLUMNS, 10**7, device=subject.device)
    assert subject.status().memory_bytes <= 10**7
    assert make(subject.capacity + 1, COLUMNS).status().memory_bytes > 10**7


def test_the_default_budget_is_a_fifth_of_the_device(make, target):
    device = make(1, COLUMNS).device
    if target == "cuda":
        total = sys.modules["torch"].cuda.mem_get_info()[1]
    else:
        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    expected = capacity_for(COLUMNS, max(total // 5, 2**30), device=device)
    assert capacity_for(COLUMNS, device=device) == expected


def test_cuda_is_never_replaced_by_the_cpu(python_path):
    code = "from gpuguard.replay import *; ReplayBuffer(8, {'x': ((), 'bool')}, device='cuda')"
    environment = python_path | {"CUDA_VISIBLE_DEVICES": ""}
    run = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert b"RuntimeError: CUDA was asked for, but" in run.stderr


def test_a_buffer_cannot_be_copied(filled):
    with pytest.raises(TypeError, match="save"):
        copy.deepcopy(filled(4).buffer)


@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_a_forked_child_goes_on_without_the_threads():
    buffer = ReplayBuffer(64, {"x": ((50_000,), "uint8")}, device="cpu", threads=3)
    buffer.add(x=np.ones((64, 50_000), "u1"))
    if (child := os.fork()) == 0:
        right = buffer.sample(64)["x"].all()
        del buffer
        os._exit(0 if right else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_the_manuals_python_examples_run(target):
    pytest.importorskip("torch")
    manual = (Path(__file__).parents[2] / "docs/replay.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    assert examples
    for example in examples:
        example = example.replace('"cuda"', repr(target))
        exec(example.replace("_000, columns,", f"_000, columns, device={target!r},"), {})


def test_sizes_may_be_written_as_floats_if_they_are_whole():
    columns = {"x": ((), "int32")}
    assert ReplayBuffer(1e3, columns, device="cpu").capacity == 1000
    assert capacity_for(columns, 1e6, device="cpu") == capacity_for(columns, 10**6, device="cpu")
    with pytest.raises(TypeError, match="capacity must be an integer"):
        ReplayBuffer(2.5, columns, device="cpu")
