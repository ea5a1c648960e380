"""gpuguard/replay.h, for ctypes. Calls keep the GIL, so threads take turns on a buffer."""

import ctypes
import weakref
from ctypes import (
    POINTER,
    Structure,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint,
    c_uint64,
    c_void_p,
)
from typing import Any, NoReturn

from .. import _native

DTYPE_BYTES = {
    "float32": 4,
    "float16": 2,
    "bfloat16": 2,
    "int32": 4,
    "int64": 8,
    "uint8": 1,
    "bool": 1,
    "float64": 8,
    "int8": 1,
    "int16": 2,
}
DTYPES = tuple(DTYPE_BYTES)
DEVICES = ("cuda", "cpu")
STRATEGIES = (None, "final", "future", "episode")
MAX_COLUMNS = 64
MAX_DIMENSIONS = 8
UNIFORM = 1
SCALE_BY = {"batch": 0, "buffer": 2}
KEEP_BETA = -1.0


class EmptyBufferError(ValueError):
    """A sample was asked for before anything was added."""


class CheckpointError(ValueError):
    """A checkpoint is damaged, or was made by a buffer with another layout."""


def _fields(*groups: tuple[Any, str]) -> list[tuple[str, Any]]:
    return [(name, kind) for kind, names in groups for name in names.split()]


class Column(Structure):
    _fields_ = _fields(
        (c_char_p, "name"),
        (c_int32, "dtype ndim"),
        (c_int64 * MAX_DIMENSIONS, "shape"),
        (c_int32, "is_next"),
    )


class Episodes(Structure):
    _fields_ = _fields(
        (c_int64, "num_envs"),
        (c_char_p, "terminated truncated episode_id reward"),
        (c_int64, "n_step"),
        (c_double, "gamma"),
    )


class Hindsight(Structure):
    _fields_ = _fields(
        (c_int32, "strategy"),
        (c_char_p, "goal achieved"),
        (c_double, "probability tolerance"),
        (c_float, "success_reward failure_reward"),
    )


class Frames(Structure):
    _fields_ = _fields((c_char_p, "column next"), (c_int32, "stack pad_with_zeros"))


class Sequences(Structure):
    _fields_ = _fields(
        (c_int64, "length burn_in stride"), (c_double, "max_share"), (c_int32, "whole_only")
    )


class Config(Structure):
    _fields_ = _fields(
        (c_size_t, "struct_size"),
        (POINTER(Column), "columns"),
        (c_int64, "column_count capacity"),
        (c_uint64, "memory_budget"),
        (c_int64, "max_batch"),
        (c_double, "alpha eps beta"),
        (c_uint64, "seed"),
        (c_int32, "device device_index threads"),
        (Episodes, "episodes"),
        (Hindsight, "hindsight"),
        (c_int32, "independent_envs"),
        (POINTER(Frames), "frames"),
        (c_int64, "frames_count"),
        (Sequences, "sequences"),
    )


class Outputs(Structure):
    _fields_ = _fields(
        (c_void_p, "ids weights discounts steps goal_ids"),
        (c_void_p * MAX_COLUMNS, "columns"),
        (c_void_p, "mask"),
    )


class Status(Structure):
    _fields_ = _fields(
        (c_int64, "capacity size added samples empty_samples"),
        (c_int64, "stale_ids invalid_ids invalid_errors memory_bytes"),
        (c_double, "beta highest_priority priority_step max_error"),
    )


_library = _native.load("libgpuguard_replay.so.0", ctypes.PyDLL)


def _function(name: str, *arguments: Any, result: Any = c_int) -> Any:
    function = getattr(_library, f"gg_replay_{name}")
    function.argtypes, function.restype = arguments, result
    return function


error = _function("error", result=c_char_p)
capacity_for = _function("capacity_for", POINTER(Config), POINTER(c_int64))
create = _function("create", POINTER(Config), POINTER(c_void_p))
destroy = _function("destroy", c_void_p, result=None)
add = _function("add", c_void_p, c_void_p, c_int64, c_void_p)
add_to = _function("add_to", c_void_p, c_void_p, c_int64, c_void_p, c_int64, c_void_p)
add_where = _function("add_where", c_void_p, c_void_p, c_void_p, c_int64, c_void_p)
sample = _function("sample", c_void_p, c_int64, c_double, c_uint, c_void_p)
update = _function("update", c_void_p, c_void_p, c_void_p, c_int64, c_void_p)
update_steps = _function("update_steps", c_void_p, c_void_p, c_void_p, c_int64, c_int64, c_void_p)
get = _function("get", c_void_p, c_void_p, c_int64, POINTER(Outputs), c_void_p)
clear = _function("clear", c_void_p, c_void_p)
set_beta = _function("set_beta", c_void_p, c_double, c_double, c_void_p)
leave_stream = _function("leave_stream", c_void_p)
order = _function("order", c_void_p, c_void_p, c_void_p)
fence = _function("fence", c_void_p, c_void_p, POINTER(c_int32))
outputs = _function("outputs", c_void_p, result=POINTER(Outputs))
to_dlpack = _function("to_dlpack", c_void_p, c_void_p, c_int64, POINTER(Column), POINTER(c_void_p))
read_status = _function("read_status", c_void_p, POINTER(Status))
size = _function("size", c_void_p, POINTER(c_int64))
capacity = _function("capacity", c_void_p, result=c_int64)
read_entries = _function("read_entries", c_void_p, c_int64, c_void_p, c_void_p)
output_layout = _function("output_layout", c_void_p, c_int64, POINTER(Column))
save = _function("save", c_void_p, c_char_p)
load = _function("load", c_void_p, c_char_p)

_EXCEPTIONS = (ValueError, EmptyBufferError, MemoryError, RuntimeError, OSError, CheckpointError)


def check(result: int) -> None:
    """Raises the exception for a gg_replay_result."""
    if result:
        kind, message = _EXCEPTIONS[result - 1], error().decode(errors="replace")
        raise OSError(ctypes.get_errno(), message) if kind is OSError else kind(message)


class Handle:
    """Owns one gg_replay."""

    def __init__(self, config: Config) -> None:
        self.pointer = c_void_p()
        check(create(config, self.pointer))
        self.device = DEVICES[config.device]
        self.index = config.device_index if self.device == "cuda" else 0
        weakref.finalize(self, destroy, self.pointer).atexit = False  # type: ignore[misc]

    def __reduce__(self) -> NoReturn:
        raise TypeError("a ReplayBuffer cannot be pickled or copied: use save() and load()")
