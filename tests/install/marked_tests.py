"""A user's tests, for test_pytest_plugin.py to run. They speak to the driver directly."""

import ctypes

import gpuguard
import pytest


@pytest.fixture(scope="module")
def name():
    return "a fixture that outlives the unmarked test"


@pytest.fixture
def cuda():
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert driver.cuInit(0) == 0
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxSetCurrent(context) == 0
    memory = ctypes.c_uint64()
    assert driver.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(64)) == 0
    driver.work = lambda: driver.cuMemsetD8Async(memory, 0, ctypes.c_size_t(64), None)
    return driver


def test_unmarked(name):
    assert name


@pytest.mark.no_stalls
def test_waits_outside_its_region(cuda):
    with gpuguard.hot():
        cuda.work()
    cuda.cuCtxSynchronize()


@pytest.mark.no_stalls
@pytest.mark.parametrize("label", ["a::b c"])
def test_waits_inside_its_region(cuda, label):
    with gpuguard.hot():
        cuda.work()
        cuda.cuCtxSynchronize()  # the stall


@pytest.mark.no_stalls(budget="all=0,sync=1")
def test_waits_within_its_budget(cuda):
    with gpuguard.hot():
        cuda.work()
        cuda.cuCtxSynchronize()


@pytest.mark.no_stalls
def test_fails_by_itself(cuda):
    assert 1 + 1 == 3


@pytest.mark.no_stalls
@pytest.mark.skip(reason="not today")
def test_is_skipped():
    raise AssertionError


@pytest.mark.no_stalls
def test_never_uses_the_gpu():
    assert gpuguard.hot
