"""What differs between array libraries: the current stream, reading an array, making a view.

Any array with __dlpack__ can be read. PyTorch, CuPy and NumPy arrays are read through their own
attributes, as a capsule costs more than the kernel launch that follows it.
"""

import contextlib
import functools
import importlib
import sys
from typing import Any

from . import _dlpack, _library
from ._casts import numpy_type
from ._dlpack import Loan
from .settings import dtype_name, make_column

# Address, shape, type, device (see _dlpack.device_of), and what keeps the address valid.
Array = tuple[int, Any, str, int | str, Any]

_LEGACY_STREAM, _PER_THREAD_STREAM = 0, 2


def device_name(device: int | str) -> str:
    return device if isinstance(device, str) else "cpu" if device < 0 else f"cuda:{device}"


class Framework:
    """An array library known only through DLPack. Each buffer has its own instances."""

    name = "dlpack"
    devices: tuple[str, ...] = ()
    immutable = False  # its views can't be reused, and it has no current stream: see Jax

    def __init__(self, handle: _library.Handle) -> None:
        self.handle = handle
        self.on_gpu = handle.device == "cuda"

    def stream(self) -> int:
        return _LEGACY_STREAM

    def is_capturing(self) -> bool:
        return False

    def read(self, array: Any, stream: int) -> Array:
        device = _dlpack.device_of(array)
        if device not in (-1, self.handle.index if self.on_gpu else -1):
            return 0, (), "", device, None
        if stream == _PER_THREAD_STREAM:  # which some refuse; the call follows ours anyway
            stream = self.stream()
        tensor, capsule = _dlpack.borrow(array, None if device == -1 else stream)
        if not tensor.is_contiguous():
            raise BufferError("it is not contiguous")
        address = (tensor.data or 0) + tensor.byte_offset
        return address, tuple(tensor.shape[: tensor.ndim]), tensor.dtype(), device, capsule

    def protect(self, holder: Any, leads: bool) -> bool:
        """Has the framework keep an array's memory until its current stream is past the call.

        Where it cannot, the buffer must hold on to the array.
        """
        return False

    def to_numpy(self, label: str, array: Any) -> Any:
        """Of an array on the host."""
        try:
            return importlib.import_module("numpy").from_dlpack(array)
        except (BufferError, RuntimeError) as error:
            raise TypeError(f"{label} has a type that cannot be cast: {error}") from None

    def cast(self, array: Any, dtype: str) -> Any:
        raise NotImplementedError

    def upload(self, packed: Any) -> Any:
        """A NumPy array of bytes, on its way to the buffer's GPU."""
        raise NotImplementedError

    def new(self, shape: tuple[int, ...], dtype: str) -> Any:
        raise NotImplementedError

    def written(self, array: Any) -> Any:
        """What to hand out of a new array, once the call that writes it has been made."""
        return array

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
    SLAB_BYTES, MOST_PINNED_BYTES = 4 << 20, 64 << 20

    def __init__(self, handle: _library.Handle) -> None:
        super().__init__(handle)
        self.torch = importlib.import_module("torch")
        self.streams: dict[int, Any] = {}
        self.pinned: Any = ()  # what is left of the slab that uploads go through

    def stream(self) -> int:
        # What torch.compile's own code calls; torch.cuda.current_stream takes microseconds.
        return self.torch._C._cuda_getCurrentRawStream(self.handle.index) if self.on_gpu else 0

    def read(self, array: Any, stream: int) -> Array:
        if not array.is_contiguous():
            array = array.contiguous()
        device = array.get_device() if array.is_cuda else -1 if array.is_cpu else str(array.device)
        return array.data_ptr(), array.shape, _dtype_names[array.dtype], device, array

    def is_capturing(self) -> bool:
        with self.torch.cuda.device(self.handle.index):
            return self.torch.cuda.is_current_stream_capturing()

    def protect(self, holder: Any, leads: bool) -> bool:
        raw = self.stream()
        if raw not in self.streams:
            stream = self.torch.cuda.current_stream(self.handle.index)
            # An external stream, whose id is its address, may be destroyed before the tensor is.
            self.streams[raw] = None if raw and stream.stream_id == raw else stream
        if self.streams[raw] is None:
            return False
        holder.record_stream(self.streams[raw])
        return True

    def to_numpy(self, label: str, array: Any) -> Any:
        return (array.float() if array.dtype == self.torch.bfloat16 else array).detach().numpy()

    def cast(self, array: Any, dtype: str) -> Any:
        return array.detach().to(getattr(self.torch, dtype))

    def upload(self, packed: Any) -> Any:
        """Many share a slab, or a host that runs ahead would keep pinning more memory."""
        size, device = len(packed), device_name(self.handle.index)
        if size > self.MOST_PINNED_BYTES:
            return self.torch.from_numpy(packed).to(device)  # gpu-ok: PyTorch never unpins
        if size >= len(self.pinned):
            with self.torch.inference_mode(False):
                options = {"dtype": self.torch.uint8, "device": "cpu", "pin_memory": True}
                self.pinned = self.torch.empty(max(size, self.SLAB_BYTES), **options)
        part, self.pinned = self.pinned[:size], self.pinned[size:]
        part.numpy()[:] = packed
        return part.to(device, non_blocking=True)

    def new(self, shape: tuple[int, ...], dtype: str) -> Any:
        device = device_name(self.handle.index if self.on_gpu else -1)
        return self.torch.empty(shape, dtype=getattr(self.torch, dtype), device=device)

    def view(self, loan: Loan) -> Any:
        with self.torch.inference_mode(False):  # the view outlives the caller's mode
            return self.torch.from_dlpack(loan.__dlpack__())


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

    def to_numpy(self, label: str, array: Any) -> Any:
        return array

    def new(self, shape: tuple[int, ...], dtype: str) -> Any:
        return self.numpy.empty(shape, numpy_type(dtype))

    def view(self, loan: Loan) -> Any:
        dtype = _library.DTYPES[loan.row.dtype]
        if dtype == "bfloat16":
            return self.view(loan.retyped("float16")).view(numpy_type("bfloat16"))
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
            with array.device:
                array = array.copy()
        return array.data.ptr, array.shape, _dtype_names[array.dtype], array.data.device_id, array

    def is_capturing(self) -> bool:
        return self.cupy.cuda.get_current_stream(self.handle.index).is_capturing()

    def cast(self, array: Any, dtype: str) -> Any:
        with array.device:
            return array.astype(numpy_type(dtype), order="C")

    def upload(self, packed: Any) -> Any:
        with self.cupy.cuda.Device(self.handle.index):
            return self.cupy.asarray(packed)  # through pinned memory of its own

    def new(self, shape: tuple[int, ...], dtype: str) -> Any:
        with self.cupy.cuda.Device(self.handle.index):
            return self.cupy.empty(shape, numpy_type(dtype))

    def view(self, loan: Loan) -> Any:
        if _library.DTYPES[loan.row.dtype] == "bfloat16":
            return self.view(loan.retyped("float16")).view(numpy_type("bfloat16"))
        with self.cupy.cuda.Device(self.handle.index):
            return self.cupy.from_dlpack(loan)


class _Written:
    """An array that the buffer writes on `stream`, for a borrower that will wait on another."""

    def __init__(self, array: Any, handle: _library.Handle, stream: int) -> None:
        self.array, self.handle, self.stream = array, handle, stream
        self.__dlpack_device__ = array.__dlpack_device__

    def __dlpack__(self, stream: int | None = None, **_: Any) -> Any:
        if stream is not None:
            _library.check(_library.order(self.handle.pointer, self.stream, stream))
        return self.array.__dlpack__(stream=stream)


class Jax(Framework):
    """JAX has no current stream. It awaits imported arrays on several in turn, and the buffer keeps
    to one of those."""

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

    @functools.cached_property
    def device(self) -> Any:
        """JAX may be shown only some of the GPUs, as under Slurm, so its list is not by ordinal."""
        if not self.on_gpu:
            return self.jax.local_devices(backend="cpu")[0]
        for device in self.jax.local_devices(backend="cuda"):
            if device.local_hardware_id == self.handle.index:
                return device
        raise RuntimeError(f"cuda:{self.handle.index} is not one of JAX's local devices")

    @functools.cached_property
    def own_stream(self) -> int:
        return self.device.get_stream_for_external_ready_events()

    def stream(self) -> int:
        return self.own_stream if self.on_gpu else 0

    def protect(self, holder: Any, leads: bool) -> bool:
        return leads  # by the join that follows

    def allowing(self, dtype: str) -> Any:
        return self.x64(True) if dtype.endswith("64") else contextlib.nullcontext()

    def to_numpy(self, label: str, array: Any) -> Any:
        return array.__array__()

    def cast(self, array: Any, dtype: str) -> Any:
        with self.allowing(dtype):
            return array.astype(dtype)

    def upload(self, packed: Any) -> Any:
        return self.jax.device_put(packed, self.device)

    def new(self, shape: tuple[int, ...], dtype: str) -> Any:
        with self.allowing(dtype):
            return self.jax.numpy.zeros(shape, dtype, device=self.device)

    def written(self, array: Any) -> Any:
        if not self.on_gpu:
            return array
        with self.allowing(array.dtype.name):
            return self.jax.dlpack.from_dlpack(_Written(array, self.handle, self.stream()))

    def view(self, loan: Loan) -> Any:
        with self.allowing(_library.DTYPES[loan.row.dtype]):
            array = self.jax.dlpack.from_dlpack(_Written(loan, self.handle, self.stream()))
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
