"""Both ends of the DLPack protocol: reading any library's array, and lending ours."""

import ctypes
import weakref
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any

from . import _library

_NAME, _USED_NAME, _VERSIONED_NAME = b"dltensor", b"used_dltensor", b"dltensor_versioned"
_VERSION = (1, 0)
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_CPU, _CUDA, _PINNED, _MANAGED = 1, 2, 3, 13
_LEGACY_STREAM = 1  # DLPack's number for stream 0


def _capsule_function(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((f"PyCapsule_{name}", ctypes.pythonapi))


_wrap = _capsule_function("New", ctypes.py_object, c_void_p, c_char_p, c_void_p)
_unwrap = _capsule_function("GetPointer", c_void_p, ctypes.py_object, c_char_p)
_is_named = _capsule_function("IsValid", ctypes.c_int, ctypes.py_object, c_char_p)
_rename = _capsule_function("SetName", ctypes.c_int, ctypes.py_object, c_char_p)


class Tensor(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    ]

    def dtype(self) -> str:
        name = f"{_KINDS.get(self.code, 'other')}{self.bits}"
        if self.lanes != 1:
            return f"{name}x{self.lanes}"
        return "bool" if name == "bool8" else name

    def is_contiguous(self) -> bool:
        expected = 1
        for axis in reversed(range(self.ndim if self.strides else 0)):
            if self.shape[axis] > 1 and self.strides[axis] != expected:
                return 0 in self.shape[: self.ndim]
            expected *= self.shape[axis]
        return True


class _Managed(ctypes.Structure):
    _fields_ = [
        ("tensor", Tensor),
        ("context", c_void_p),
        ("deleter", ctypes.PYFUNCTYPE(None, c_void_p)),
    ]


class _Versioned(ctypes.Structure):
    _fields_ = [
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", Tensor),
    ]


def device_of(array: Any) -> int | str:
    """A CUDA device's index, -1 for the CPU, or a name for any other."""
    kind, index = array.__dlpack_device__()
    if kind in (_CUDA, _MANAGED):
        return index
    return -1 if kind in (_CPU, _PINNED) else f"DLPack device {int(kind)}"


def borrow(array: Any, stream: int | None) -> tuple[Tensor, Any]:
    """The array, made ready on `stream`, and the capsule that keeps the description valid."""
    stream = _LEGACY_STREAM if stream == 0 else stream
    try:
        capsule = array.__dlpack__(stream=stream)
    except BufferError as refusal:  # some arrays, such as read-only ones, need DLPack 1
        try:
            capsule = array.__dlpack__(stream=stream, max_version=_VERSION)
        except TypeError:
            raise refusal from None
    if _is_named(capsule, _NAME):
        return Tensor.from_address(_unwrap(capsule, _NAME)), capsule
    versioned = _Versioned.from_address(_unwrap(capsule, _VERSIONED_NAME))
    if versioned.major != _VERSION[0]:
        raise BufferError(f"it has DLPack version {versioned.major}")
    return versioned.tensor, capsule


def _take_back(capsule: Any) -> None:
    """Ends a loan that nobody took up, which would keep the buffer's memory for ever.

    This is the job of a capsule's destructor, but one made with ctypes would lose the exception of
    the borrower that failed.
    """
    if _is_named(capsule, _NAME):
        address = _unwrap(capsule, _NAME)
        _rename(capsule, _USED_NAME)
        _Managed.from_address(address).deleter(address)


class Loan:
    """An output array, for a framework's from_dlpack, which then owns a share of the buffer."""

    def __init__(self, handle: _library.Handle, address: int, rows: int, row: _library.Column):
        self.handle, self.address, self.rows, self.row = handle, address, rows, row
        self._end_offer: Any = None  # of the latest capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CUDA if self.handle.device == "cuda" else _CPU, self.handle.index

    def __dlpack__(self, **_: Any) -> Any:
        """Orders nothing: the buffer works on the borrower's stream, or the lender sees to it."""
        tensor = c_void_p()
        _library.check(
            _library.to_dlpack(self.handle.pointer, self.address, self.rows, self.row, tensor)
        )
        capsule = _wrap(tensor, _NAME, None)
        if self._end_offer:
            self._end_offer()
        self._end_offer = weakref.finalize(self, _take_back, capsule)
        self._end_offer.atexit = False
        return capsule

    def retyped(self, dtype: str) -> "Loan":
        """The same bytes in another type, for a borrower whose DLPack lacks this one."""
        row = _library.Column.from_buffer_copy(self.row)
        row.dtype = _library.DTYPES.index(dtype)
        return Loan(self.handle, self.address, self.rows, row)
