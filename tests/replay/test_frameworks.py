"""Each array library, on the target's device. One that is not installed is skipped."""

import gc
import os
from types import SimpleNamespace

import numpy as np
import pytest
from gpuguard.replay import Episodes, ReplayBuffer, _frameworks

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
DTYPES = [
    "float32",
    "float16",
    "bfloat16",
    "int32",
    "int64",
    "uint8",
    "bool",
    "float64",
    "int8",
    "int16",
]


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
    with pytest.raises(ValueError, match="'x' .*not contiguous"):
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
    with pytest.raises(ValueError, match="'x' is on cuda:0, but the buffer is on cpu"):
        ReplayBuffer(4, columns, device="cpu").add(x=library.array([1], "int32"), y=1)


def test_values_from_the_host_join_those_of_the_library(library):
    columns = {"x": ((), "int64"), "y": ((3,), "float32"), "z": ((), "bool"), "w": ((), "uint8")}
    buffer = ReplayBuffer(4, columns, alpha=1, eps=0, device=library.device, framework=library.name)
    buffer.add(x=library.array([1, 2], "int32"), y=np.eye(3)[:2], z=True, w=[7, 8])
    buffer.add(x=3, y=np.eye(3)[2], z=0, w=np.uint8(9))
    buffer.update([0, 1, 2], np.full(3, 2.0))
    for batch in (buffer.sample(3), buffer.get([0, 1, 2])):
        assert type(batch["x"]) is type(library.array([1], "int32"))
        assert [batch[name].tolist() for name in "xzw"] == [[1, 2, 3], [1, 1, 0], [7, 8, 9]]
        assert batch["y"].tolist() == np.eye(3).tolist()
    assert list(buffer.priorities()) == [2, 2, 2]


@pytest.mark.parametrize(
    "given, dtype",
    [("float64", "float32"), ("bool", "float32"), ("bfloat16", "float32"), ("uint8", "int64")],
)
def test_the_librarys_arrays_are_cast(library, given, dtype):
    buffer = ReplayBuffer(2, {"x": ((), dtype)}, device=library.device)
    buffer.add(x=library.array([0, 1], given))
    assert buffer.sample(2)["x"].tolist() == [0, 1]


def test_a_cast_that_may_damage_is_refused(library):
    buffer = ReplayBuffer(2, {"x": ((), "uint8")}, device=library.device)
    with pytest.raises((TypeError, ValueError), match="'x' (holds 300|has type int32.*yourself)"):
        buffer.add(x=library.array([1, 300], "int32"))
    assert len(buffer) == 0


def test_what_is_read_by_id_outlasts_the_next_call(library):
    buffer = ReplayBuffer(4, {"x": ((), "int64")}, device=library.device)
    buffer.add(x=library.array([5, 6, 7, 2**40], "int64"))
    first = buffer.get(buffer.sample(4).ids)
    second = buffer.get(library.array([1, 1, 0, 9], "int32"))
    buffer.sample(4, uniform=True)
    assert (first["x"].tolist(), second["x"].tolist()) == ([5, 6, 7, 2**40], [6, 6, 5, 0])


def test_the_librarys_masks_and_indices_choose_environments(library):
    episodes = Episodes(3, independent=True)
    buffer = ReplayBuffer(9, {"x": ((), "int32")}, device=library.device, episodes=episodes)
    buffer.add_to(library.array([1, 0, 1], "bool"), x=library.array([1, 2, 3], "int32"))
    buffer.add_to(library.array([2, 1], "int32"), x=library.array([4, 5], "int32"))
    buffer.add_to(0, x=library.array([6, 7], "int32"))
    buffer.add_to([False, True, False], x=[0, 8, 0])
    assert buffer.get(buffer.ids())["x"].tolist() == [1, 5, 3, 6, 8, 4, 7]


def test_jax_devices_are_found_by_ordinal(monkeypatch):
    """Under Slurm, each process's JAX has only its own GPU."""
    jax = pytest.importorskip("jax")
    framework = _frameworks.Jax(ReplayBuffer(1, {"x": ((), "bool")}, device="cpu")._handle)
    own = SimpleNamespace(local_hardware_id=1, get_stream_for_external_ready_events=lambda: 77)
    monkeypatch.setattr(jax, "local_devices", lambda backend: [own])
    framework.on_gpu = True
    with pytest.raises(RuntimeError, match="cuda:0 is not one of JAX's local devices"):
        framework.stream()
    framework.handle.index = 1
    assert framework.stream() == 77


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


def test_the_dqn_example_learns(example_scores):
    pytest.importorskip("torch")
    before, after = example_scores("train.py")
    assert after > max(150, before + 50)
