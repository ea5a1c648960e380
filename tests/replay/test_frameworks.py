"""Each array library, on the target's device. One that is not installed is skipped."""

import gc
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gpuguard.replay import ReplayBuffer

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
DTYPES = ["float32", "float16", "bfloat16", "int32", "int64", "uint8", "bool"]


class Library:
    def __init__(self, name, device):
        self.name, self.device, self.module = name, device, pytest.importorskip(name)

    def array(self, values, dtype):
        if self.name == "torch":
            return self.module.tensor(values, device=self.device).to(getattr(self.module, dtype))
        if dtype == "bfloat16":
            dtype = pytest.importorskip("ml_dtypes").bfloat16
        values = np.array(values).astype(dtype)
        if self.name != "jax":
            return self.module.asarray(values)
        with self.module.enable_x64(True):
            return self.module.device_put(values, self.module.devices(self.device)[0])

    def address(self, array):
        return {
            "torch": lambda: array.data_ptr(),
            "cupy": lambda: array.data.ptr,
            "numpy": lambda: array.ctypes.data,
            "jax": lambda: array.unsafe_buffer_pointer(),
        }[self.name]()


@pytest.fixture(params=["numpy or cupy", "torch", "jax"])
def library(request, target):
    name = request.param.split()[0 if target == "cpu" else -1]
    return Library(name, target)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_comes_back_as_it_went_in(library, dtype):
    buffer = ReplayBuffer(4, {"x": ((2, 3), dtype)}, device=library.device)
    rows = library.array(np.arange(24).reshape(4, 2, 3) % 5, dtype)
    buffer.add(x=rows)
    batch = buffer.sample(4)
    assert type(batch["x"]) is type(rows) and batch["x"].dtype == rows.dtype
    assert batch["x"].tolist() == rows.tolist()
    assert batch.ids.tolist() == [0, 1, 2, 3] and "int64" in str(batch.ids.dtype)


def test_a_training_step(library):
    buffer = ReplayBuffer(8, {"x": ((), "float32")}, alpha=1, eps=0, device=library.device)
    buffer.add(x=library.array(np.arange(16), "float32")[::2])
    batch = buffer.sample(8, beta=0.4)
    buffer.update(batch.ids, (batch["x"] * batch.weights)[:, None])
    assert list(buffer.priorities()) == list(range(0, 16, 2))


def test_batches_are_views_of_exactly_the_size_asked_for(library):
    if (library.name, library.device) == ("jax", "cpu"):
        pytest.skip("JAX gets copies on the CPU")
    buffer = ReplayBuffer(8, {"x": ((3,), "int32")}, device=library.device)
    buffer.add(x=library.array(np.ones((8, 3)), "int32"))
    small, large = buffer.sample(5), buffer.sample(700)
    assert (small["x"].shape, small.weights.shape, large.ids.shape) == ((5, 3), (5,), (700,))
    assert library.address(small["x"]) == library.address(large["x"])


def test_a_batch_outlives_its_buffer(library):
    buffer = ReplayBuffer(3, {"x": ((), "int32")}, device=library.device)
    buffer.add(x=library.array([5, 6, 7], "int32"))
    values = buffer.sample(3)["x"]
    del buffer
    gc.collect()
    assert values.tolist() == [5, 6, 7]


class Foreign:
    """An array of a library that the package has never heard of."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_any_dlpack_array_can_be_added(library):
    columns = {"x": ((), "int32")}
    buffer = ReplayBuffer(4, columns, device=library.device, framework=library.name)
    buffer.add(x=Foreign(library.array([1, 2, 3, 4], "int32")[1:]))
    assert buffer.sample(3)["x"].tolist() == [2, 3, 4]
    with pytest.raises(ValueError, match="'x' .*(not contiguous|is on cpu)"):
        buffer.add(x=Foreign(np.arange(8, dtype="i4")[::2]))


def test_a_batch_reshaped_in_place_does_not_change_the_next(library):
    if library.name not in ("numpy", "torch"):
        pytest.skip("has no reshaping in place")
    buffer = ReplayBuffer(4, {"x": ((), "int32")}, device=library.device)
    buffer.add(x=library.array([1, 2, 3, 4], "int32"))
    for _ in range(3):
        column = buffer.sample(4)["x"]
        assert column.tolist() == [1, 2, 3, 4]
        column.unsqueeze_(1) if library.name == "torch" else column.resize((4, 1))


def test_the_wrong_device_is_named(library):
    if library.device == "cpu":
        pytest.skip("needs a second device")
    columns = {"x": ((), "int32"), "y": ((), "int32")}
    there, here = library.array([1], "int32"), np.ones(1, "i4")
    for x, y, name in ((there, here, "y"), (here, there, "x")):
        with pytest.raises(ValueError, match=f"'{name}' is on cpu, but the buffer is on cuda:0"):
            ReplayBuffer(4, columns).add(x=x, y=y)
    with pytest.raises(ValueError, match="'x' is on cuda:0, but the buffer is on cpu"):
        ReplayBuffer(4, columns, device="cpu").add(x=there, y=here)


def test_tensors_may_need_gradients(target):
    torch = pytest.importorskip("torch")
    buffer = ReplayBuffer(2, {"x": ((), torch.float32)}, alpha=1, eps=0, device=target)
    scale = torch.full((2,), 3.0, device=target, requires_grad=True)
    buffer.add(x=scale)
    with torch.inference_mode():
        buffer.sample(2)
    batch = buffer.sample(2)
    buffer.update(batch.ids, batch["x"] * scale)
    assert list(buffer.priorities()) == [9, 9]


def test_the_dqn_example_learns(target, python_path):
    pytest.importorskip("torch")
    example = Path(__file__).parents[2] / "examples/dqn/train.py"
    command = [sys.executable, example, "--device", target]
    output = subprocess.run(command, env=python_path, capture_output=True, text=True, check=True)
    before, after = (float(line.split()[-1]) for line in output.stdout.splitlines()[-2:])
    assert after > max(150, before + 50)
