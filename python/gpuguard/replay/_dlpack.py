"""Both ends of the DLPack protocol: reading any library's array, and lending ours."""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any

from . import _library

_NAME = b"dltensor"
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_BOOL = 6
_CPU, _CUDA, _PINNED = 1, 2, 3
_LEGACY_STREAM = 1  # DLPack's number for stream 0

_wrap = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_unwrap = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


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
        return "bool" if self.code == _BOOL else f"{_KINDS.get(self.code, 'other')}{self.bits}"

    def is_contiguous(self) -> bool:
        expected = 1
        for axis in reversed(range(self.ndim if self.strides else 0)):
            if self.shape[axis] > 1 and self.strides[axis] != expected:
                return False
            expected *= self.shape[axis]
        return True


def device_of(array: Any) -> int | str:
    """A CUDA device's index, -1 for the CPU, or a name for any other."""
    kind, index = array.__dlpack_device__()
    return index if kind == _CUDA else -1 if kind in (_CPU, _PINNED) else f"DLPack device {kind}"


def borrow(array: Any, stream: int | None) -> tuple[Tensor, Any]:
    """The array, made ready on `stream`, and the capsule that keeps the description valid."""
    capsule = array.__dlpack__(stream=_LEGACY_STREAM if stream == 0 else stream)
    return Tensor.from_address(_unwrap(capsule, _NAME)), capsule


class Loan:
    """An output array, for a framework's from_dlpack, which then owns a share of the buffer."""

    def __init__(self, handle: _library.Handle, address: int, rows: int, row: _library.Column):
        self.handle, self.address, self.rows, self.row = handle, address, rows, row

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CUDA if self.handle.device == "cuda" else _CPU, self.handle.index

    def __dlpack__(self, **_: Any) -> Any:
        """Needs no ordering: the buffer already works on the borrower's stream."""
        tensor = c_void_p()
        _library.check(
            _library.to_dlpack(self.handle.pointer, self.address, self.rows, self.row, tensor)
        )
        return _wrap(tensor, _NAME, None)

    def retyped(self, dtype: str) -> "Loan":
        """The same bytes in another type, for a borrower whose DLPack lacks this one."""
        row = _library.Column.from_buffer_copy(self.row)
        row.dtype = _library.DTYPES.index(dtype)
        return Loan(self.handle, self.address, self.rows, row)
