"""What differs between array libraries: the current stream, reading an array, making a view.

Any array with __dlpack__ can be read. PyTorch, CuPy and NumPy arrays are read through their own
attributes, as a capsule costs more than the kernel launch that follows it.
"""

import contextlib
import importlib
import sys
from typing import Any

from . import _dlpack, _library
from ._dlpack import Loan
from .settings import dtype_name, make_column

# Address, shape, type, device (see _dlpack.device_of), and what keeps the address valid.
Array = tuple[int, Any, str, int | str, Any]


class Framework:
    """An array library known only through DLPack. Each buffer has its own instances."""

    name = "dlpack"
    devices: tuple[str, ...] = ()
    immutable = False  # its views can't be reused, and it has no current stream: see Jax

    def __init__(self, handle: _library.Handle) -> None:
        self.handle = handle
        self.on_gpu = handle.device == "cuda"

    def stream(self) -> int:
        return 0

    def read(self, array: Any, stream: int) -> Array:
        device = _dlpack.device_of(array)
        if device != (self.handle.index if self.on_gpu else -1):
            return 0, (), "", device, None
        tensor, capsule = _dlpack.borrow(array, stream if self.on_gpu else None)
        if not tensor.is_contiguous():
            raise BufferError("it is not contiguous")
        address = (tensor.data or 0) + tensor.byte_offset
        return address, tuple(tensor.shape[: tensor.ndim]), tensor.dtype(), device, capsule

    def hand_over(self, array: Any, stream: int) -> None:
        """Orders another framework's stream after the work that makes this array."""

    def view(self, loan: Loan) -> Any:
        raise NotImplementedError

    def join(self) -> None:
        """Orders an immutable framework's work and the buffer's, each after the other so far."""


class _Names(dict):
    def __missing__(self, dtype: Any) -> str:
        self[dtype] = dtype_name(dtype)
        return self[dtype]


_dtype_names = _Names()


class Torch(Framework):
    name = "torch"
    devices = ("cuda", "cpu")

    def __init__(self, handle: _library.Handle) -> None:
        super().__init__(handle)
        self.torch = importlib.import_module("torch")

    def stream(self) -> int:
        # What torch.compile's own code calls; torch.cuda.current_stream takes microseconds.
        return self.torch._C._cuda_getCurrentRawStream(self.handle.index) if self.on_gpu else 0

    def read(self, array: Any, stream: int) -> Array:
        if not array.is_contiguous():
            array = array.contiguous()
        device = array.get_device() if array.is_cuda else -1 if array.is_cpu else str(array.device)
        return array.data_ptr(), array.shape, _dtype_names[array.dtype], device, array

    def hand_over(self, array: Any, stream: int) -> None:
        _dlpack.borrow(array.detach(), stream)

    def view(self, loan: Loan) -> Any:
        with self.torch.inference_mode(False):  # the view outlives the caller's mode
            return self.torch.from_dlpack(loan.__dlpack__())


def _bfloat16() -> Any:
    """NumPy and CuPy take this type from ml_dtypes."""
    try:
        return importlib.import_module("ml_dtypes").bfloat16
    except ImportError:
        raise TypeError("bfloat16 columns need the ml_dtypes package for NumPy or CuPy") from None


class _Interface:
    """np.from_dlpack gives read-only arrays, and before NumPy 1.25 no bool."""

    def __init__(self, loan: Loan, typestr: str) -> None:
        self.loan = loan
        shape = (loan.rows, *loan.row.shape[: loan.row.ndim])
        self.__array_interface__ = {
            "version": 3,
            "data": (loan.address, False),
            "shape": shape,
            "typestr": typestr,
        }


class NumPy(Framework):
    name = "numpy"
    devices = ("cpu",)

    def __init__(self, handle: _library.Handle) -> None:
        super().__init__(handle)
        self.numpy = importlib.import_module("numpy")

    def read(self, array: Any, stream: int) -> Array:
        array = self.numpy.asarray(array, order="C")
        return array.ctypes.data, array.shape, _dtype_names[array.dtype], -1, array

    def view(self, loan: Loan) -> Any:
        dtype = _library.DTYPES[loan.row.dtype]
        if dtype == "bfloat16":
            return self.view(loan.retyped("float16")).view(_bfloat16())
        return self.numpy.asarray(_Interface(loan, self.numpy.dtype(dtype).str))


class CuPy(Framework):
    name = "cupy"
    devices = ("cuda",)
    MAX_HELD_STREAMS = 64

    def __init__(self, handle: _library.Handle) -> None:
        super().__init__(handle)
        self.cupy = importlib.import_module("cupy")
        self.held: dict[int, Any] = {}

    def stream(self) -> int:
        """CuPy destroys a stream with its object, and the library may still need the last one."""
        stream = self.cupy.cuda.get_current_stream(self.handle.index)
        if stream.ptr not in self.held:
            if len(self.held) == self.MAX_HELD_STREAMS:
                _library.check(_library.leave_stream(self.handle.pointer))
                self.held.clear()
            self.held[stream.ptr] = stream
        return stream.ptr

    def read(self, array: Any, stream: int) -> Array:
        if not array.flags.c_contiguous:
            array = array.copy()
        return array.data.ptr, array.shape, _dtype_names[array.dtype], array.data.device_id, array

    def hand_over(self, array: Any, stream: int) -> None:
        _dlpack.borrow(array, stream)

    def view(self, loan: Loan) -> Any:
        if _library.DTYPES[loan.row.dtype] == "bfloat16":
            return self.view(loan.retyped("float16")).view(_bfloat16())
        with self.cupy.cuda.Device(self.handle.index):
            return self.cupy.from_dlpack(loan)


class Jax(Framework):
    """JAX has no current stream. The buffer uses the one on which JAX awaits imported arrays."""

    name = "jax"
    devices = ("cuda", "cpu")
    immutable = True

    def __init__(self, handle: _library.Handle) -> None:
        super().__init__(handle)
        self.jax = importlib.import_module("jax")
        self.touch = self.jax.jit(lambda token: token + 1)
        self.x64 = (
            self.jax if hasattr(self.jax, "enable_x64") else self.jax.experimental
        ).enable_x64
        weights = _library.outputs(handle.pointer).contents.weights
        self.token = Loan(handle, weights, 1, make_column("token", ((), "float32")))

    def stream(self) -> int:
        if not self.on_gpu:
            return 0
        device = self.jax.local_devices(backend="cuda")[self.handle.index]
        return device.get_stream_for_external_ready_events()

    def view(self, loan: Loan) -> Any:
        is_int64 = _library.DTYPES[loan.row.dtype] == "int64"
        with self.x64(True) if is_int64 else contextlib.nullcontext():
            array = self.jax.dlpack.from_dlpack(loan)
            if self.on_gpu:
                return array
            # Nothing orders the next sample after JAX's CPU threads, so they get a copy.
            return array.copy().block_until_ready()  # gpu-ok: this array is on the CPU

    def join(self) -> None:
        if self.on_gpu:
            _dlpack.borrow(self.touch(self.view(self.token)), self.stream())


FRAMEWORKS = {kind.name: kind for kind in (NumPy, Torch, CuPy, Jax)}


def framework_of(array_type: type) -> type[Framework] | None:
    """None if this is no array."""
    if not hasattr(array_type, "__dlpack__"):
        return None
    packages = (base.__module__.partition(".")[0] for base in array_type.__mro__)
    known = (FRAMEWORKS.get("jax" if name == "jaxlib" else name) for name in packages)
    return next(filter(None, known), Framework)


def imported_framework(device: str) -> type[Framework]:
    """For a buffer that has been shown no array."""
    for name, kind in FRAMEWORKS.items():
        if name in sys.modules and device in kind.devices:
            return kind
    raise RuntimeError(f"no array library for {device} has been imported: pass framework=")
