"""GG_REPLAY_TARGET picks what the tests drive: cpu (the default), cuda, or emulated, which is the
CUDA back end on emulated_driver.cpp. The tests speak NumPy; `Subject` moves arrays to and fro."""

import ctypes
import os
import random
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("GG_BUILD", HERE.parent.parent / "build")).resolve()
TARGET = os.environ.get("GG_REPLAY_TARGET", "cpu")
sys.path[:0] = [str(BUILD / "python"), str(HERE)]

from gpuguard.replay import ReplayBuffer, _frameworks  # noqa: E402

if TARGET == "emulated":
    DRIVER = ctypes.CDLL(str(BUILD / "tests/replay/emulated/libcuda.so.1"))
    read_on_cpu = _frameworks.NumPy.read

    def read_as_if_on_gpu(self, array, stream):
        address, shape, dtype, _, held = read_on_cpu(self, array, stream)
        return address, shape, dtype, 0 if self.on_gpu else -1, held

    _frameworks.NumPy.devices = ("cpu", "cuda")
    _frameworks.NumPy.read = read_as_if_on_gpu


class Subject:
    def __init__(self, *arguments, device="cpu" if TARGET == "cpu" else "cuda", **options):
        self.on_gpu = device == TARGET == "cuda"
        framework = "torch" if self.on_gpu else "numpy"
        self.buffer = ReplayBuffer(*arguments, device=device, framework=framework, **options)

    def __getattr__(self, name):
        return getattr(self.buffer, name)

    def send(self, array):
        return sys.modules["torch"].tensor(array, device="cuda") if self.on_gpu else array

    def fetch(self, array):
        return None if array is None else array.cpu().numpy() if self.on_gpu else array.copy()

    def add(self, **columns):
        self.buffer.add({name: self.send(rows) for name, rows in columns.items()})

    def add_to(self, envs, **columns):
        self.buffer.add_to(self.send(envs), {name: self.send(x) for name, x in columns.items()})

    def update(self, ids, errors):
        ids, errors = np.array(ids, np.int64), np.array(errors, np.float32)
        self.buffer.update(self.send(ids), self.send(errors))

    def sample(self, *arguments, **options):
        return self.fetch_batch(self.buffer.sample(*arguments, **options))

    def get(self, ids):
        return self.fetch_batch(self.buffer.get(self.send(np.array(ids, np.int64))))

    def fetch_batch(self, batch):
        extras = ("ids", "weights", "discounts", "steps", "goal_ids", "mask")
        arrays = {**batch, **{name: getattr(batch, name) for name in extras}}
        return SimpleNamespace(**{name: self.fetch(array) for name, array in arrays.items()})

    def priorities(self):
        return np.array(self.buffer.priorities())


@pytest.fixture(autouse=True)
def seeded():
    """The adapters take their seeds from these, and the trainers their weights and actions."""
    random.seed(0)
    np.random.seed(0)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(0)


@pytest.fixture
def make():
    return Subject


@pytest.fixture
def filled():
    """A buffer whose one column, x, holds each entry's id."""

    def fill(capacity, count=None, **options):
        subject = Subject(capacity, {"x": ((), "int64")}, **options)
        subject.add(x=np.arange(capacity if count is None else count))
        return subject

    return fill


@pytest.fixture
def target():
    return TARGET


@pytest.fixture
def python_path():
    folders = [str(BUILD / "python"), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(folders), "OMP_NUM_THREADS": "1"}


@pytest.fixture
def example_scores(python_path):
    """Runs one of examples/dqn, for its scores before and after training."""

    def run(name):
        command = [sys.executable, HERE.parents[1] / "examples/dqn" / name, "--device", TARGET]
        # Training is chaotic, so each kind of processor would round its way to another score.
        env = python_path | {"ATEN_CPU_CAPABILITY": "default", "MKL_CBWR": "COMPATIBLE"}
        result = subprocess.run(command, env=env, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return [
            float(line.split()[-1]) for line in result.stdout.splitlines() if "training" in line
        ]

    return run


@pytest.fixture
def emulated_driver():
    return DRIVER
