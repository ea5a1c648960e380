"""Both ends of DLPack, against capsules made here as the specification describes them."""

import ctypes
import gc
import struct
from pathlib import Path

import numpy as np
import pytest
from gpuguard.replay import ReplayBuffer, _dlpack, _library
from gpuguard.replay.settings import make_column

COLUMNS = {"x": ((), "int32")}


class Versioned:
    """A read-only array of int32, which only DLPack 1 can describe."""

    def __init__(self, values, major=1, lanes=1, stride=1):
        self.values = np.array([0, *values], "i4")
        self.sizes = np.array([len(values), stride], "i8")
        head = struct.pack("IIPPQ", major, 0, 0, 0, 1)
        data, shape = self.values.ctypes.data, self.sizes.ctypes.data
        tensor = struct.pack("PiiiBBHPPQ", data, 1, 0, 1, 0, 32, lanes, shape, shape + 8, 4)
        self.managed = ctypes.create_string_buffer(head + tensor)

    def __dlpack_device__(self):
        return 1, 0

    def __dlpack__(self, stream=None, max_version=None):
        assert stream is None
        if max_version is None:
            raise BufferError("it is read-only")
        return _dlpack._wrap(ctypes.addressof(self.managed), b"dltensor_versioned", None)


@pytest.fixture
def buffer():
    return ReplayBuffer(4, COLUMNS, device="cpu", framework="numpy")


def test_a_versioned_tensor_is_read_from_its_offset(buffer):
    buffer.add(x=Versioned([7, 8, 9]))
    assert buffer.sample(3)["x"].tolist() == [7, 8, 9]


def test_another_major_version_is_refused(buffer):
    with pytest.raises(ValueError, match=r"'x' .* DLPack version 2"):
        buffer.add(x=Versioned([7], major=2))


def test_a_vector_type_is_not_its_element(buffer):
    with pytest.raises(TypeError, match="'x' has a type that cannot be cast"):
        buffer.add(x=Versioned([7], lanes=4))


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


@pytest.mark.parametrize("taken", [False, True])
def test_a_loan_keeps_the_memory_only_if_it_is_taken(taken):
    rows = np.ones(8 << 20, "i4")
    buffer = ReplayBuffer(len(rows), COLUMNS, device="cpu")
    buffer.add(x=rows)
    buffer.sample(2)
    address = _library.outputs(buffer._pointer).contents.columns[0]
    loan = _dlpack.Loan(buffer._handle, address, 2, make_column("x", COLUMNS["x"]))
    view = np.from_dlpack(loan) if taken else loan.__dlpack__()
    before = resident_bytes()
    del buffer, loan
    gc.collect()
    assert (before - resident_bytes() < rows.nbytes) == taken
    assert not taken or view.tolist() == [1, 1]
