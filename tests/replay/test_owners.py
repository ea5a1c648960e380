"""Arrays of another framework, on the emulated driver, where a test can hold a stream back."""

import ctypes
import weakref

import numpy as np
import pytest
from gpuguard.replay import ReplayBuffer, _frameworks

SCALAR = ((), "float32")


def framework(name, stream):
    """A framework whose current stream is `stream`, and its type of array."""
    kind = type(name, (_frameworks.NumPy,), {"stream": lambda self: stream})
    return kind, type("Array", (np.ndarray,), {"__module__": name})


@pytest.fixture
def setup(monkeypatch, emulated_driver):
    (leader, first), (guest, second) = framework("leader", 16), framework("guest", 32)
    monkeypatch.setitem(_frameworks.FRAMEWORKS, "leader", leader)
    monkeypatch.setitem(_frameworks.FRAMEWORKS, "guest", guest)
    buffer = ReplayBuffer(4, {"a": SCALAR, "x": SCALAR}, alpha=1, eps=0)
    yield buffer, first, second
    emulated_driver.cuCtxSynchronize()


def fill(driver, array, value, stream):
    address, count = ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(len(array))
    driver.emulated_fill(address, count, ctypes.c_float(value), ctypes.c_void_p(stream))


@pytest.mark.parametrize("late", [16, 32])
def test_a_call_comes_between_the_owners_writes(setup, emulated_driver, late):
    buffer, first, second = setup
    a, x = np.zeros(4, "f4").view(first), np.zeros(4, "f4").view(second)
    emulated_driver.emulated_hold(ctypes.c_void_p(late))
    fill(emulated_driver, x, 1, 32)
    buffer.add(a=a, x=x)
    fill(emulated_driver, x, -7, 32)
    batch = buffer.sample(4)
    emulated_driver.cuCtxSynchronize()
    assert batch["x"].tolist() == [1] * 4


def test_an_update_comes_before_the_owner_of_its_ids_writes_them(setup, emulated_driver):
    buffer, first, second = setup
    buffer.add(a=np.zeros(4, "f4").view(first), x=np.zeros(4, "f4").view(first))
    ids = np.arange(4).view(second)
    emulated_driver.emulated_hold(ctypes.c_void_p(16))
    buffer.update(ids, np.full(4, 3, "f4").view(first))
    fill(emulated_driver, ids.view("f4"), -7, 32)
    assert list(buffer.priorities()) == [3] * 4


def test_arrays_are_kept_until_they_have_been_read_and_no_longer(setup, emulated_driver):
    buffer, first, second = setup
    memory = np.ones(4, "f4")
    alive = weakref.ref(memory)
    emulated_driver.emulated_hold(ctypes.c_void_p(16))
    buffer.add(a=np.zeros(4, "f4").view(first), x=memory.view(second))
    del memory
    for _ in range(5):
        buffer.sample(1)
    assert alive() is not None
    emulated_driver.cuCtxSynchronize()
    buffer.sample(1)
    assert alive() is None
