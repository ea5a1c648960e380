"""gpuguard/chips.h, for ctypes. Calls release the GIL."""

import ctypes
import os
import threading
import weakref
from collections.abc import Callable
from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_int,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any

from .._native import load

NONE = 2**32 - 1
MAX_CLASSES = 256
METHODS = ("auto", "circuit", "rules")
FORMATS = ("chip", "c", "verilog", "blif", "dot", "rules", "raw c", "raw verilog")

_library = load("libgpuguard_chips.so.0", ctypes.CDLL)


class ChipError(ValueError):
    """The library refused the data, the options or a chip."""


def _fields(*groups: tuple[Any, str]) -> list[tuple[str, Any]]:
    return [(name, kind) for kind, names in groups for name in names.split()]


class DataOptions(Structure):
    _fields_ = _fields(
        (c_void_p, "for_chip like label ignore"), (c_uint32, "bins"), (c_bool, "unlabelled")
    )


class TableOptions(Structure):
    _fields_ = _fields(
        (DataOptions, "data"),
        (c_bool, "candidates"),
        (c_char_p, "charset"),
        (c_char, "separator"),
        (c_int, "header"),
    )


class Column(Structure):
    _fields_ = _fields((c_char_p, "name"), (c_void_p, "numbers words"))


class Table(Structure):
    _fields_ = _fields(
        (c_size_t, "samples column_count"),
        (POINTER(Column), "columns"),
        (c_void_p, "labels"),
        (c_char_p, "label"),
        (POINTER(c_char_p), "classes"),
        (c_uint32, "class_count"),
    )


class Unseen(Structure):
    _fields_ = _fields((c_char_p, "column example"), (c_size_t, "rows"))


class EngineOptions(Structure):
    _fields_ = _fields((c_char_p, "backend simd"), (c_uint32, "threads"))


class SearchOptions(Structure):
    _fields_ = _fields(
        (c_void_p, "train validate"),
        (c_uint64, "seed"),
        (c_uint32, "gates population"),
        (c_bool, "no_tallies"),
    )


class FitOptions(Structure):
    _fields_ = _fields((SearchOptions, "search"), (c_int, "method"), (c_uint32, "holdout patience"))


class Progress(Structure):
    _fields_ = _fields((c_uint64, "generation"), (c_uint32, "train_correct validate_correct gates"))


class Status(Structure):
    _fields_ = _fields((c_int, "method stop"), (c_size_t, "train_total validate_total"))


def _function(name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(_library, name)
    function.argtypes, function.restype = arguments, result
    return function


def _checked(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    """Passes the last argument, an error, and raises it."""
    function = _function(name, result, *arguments, c_char_p)

    def call(*values: Any) -> Any:
        error = ctypes.create_string_buffer(512)
        outcome = function(*values, error)
        if not outcome:
            raise ChipError(error.value.decode(errors="replace"))
        return outcome

    return call


class Handle:
    """Something that the library made. It is freed with this, unless the process has forked."""

    def __init__(self, pointer: int, free: Callable[[int], None], *needs: object) -> None:
        self.pointer = pointer
        self._as_parameter_ = c_void_p(pointer)
        owner = os.getpid()
        weakref.finalize(self, lambda _: free(pointer) if os.getpid() == owner else None, needs)


def _maker(name: str, free_name: str, *arguments: Any) -> Callable[..., Handle]:
    make, free = _checked(name, c_void_p, *arguments), _function(free_name, None, c_void_p)
    return lambda *values, needs=None: Handle(make(*values), free, needs)


chip_parse = _maker("gg_chip_parse", "gg_chip_free", c_char_p, c_size_t, c_char_p)
chip_read = _maker("gg_chip_read", "gg_chip_free", c_char_p)
chip_trim = _maker("gg_chip_trim", "gg_chip_free", c_void_p)
chip_vote = _maker("gg_chip_vote", "gg_chip_free", POINTER(c_void_p), c_size_t)
chip_gates = _function("gg_chip_live_gates", c_uint32, c_void_p)
chip_classes = _function("gg_chip_classes", c_uint32, c_void_p)
chip_class = _function("gg_chip_class", c_char_p, c_void_p, c_uint32)
chip_predict = _checked("gg_chip_predict", c_bool, c_void_p, c_void_p, c_void_p)
chip_write = _checked("gg_chip_write", c_bool, c_void_p, c_char_p)
data_from_table = _maker(
    "gg_chips_data_from_table", "gg_chips_data_free", POINTER(Table), POINTER(TableOptions)
)
word_is_missing = _function("gg_chips_word_is_missing", c_bool, c_char_p)
data_blank_rows = _function("gg_chips_data_blank_rows", c_size_t, c_void_p)
data_unseen = _function("gg_chips_data_unseen", POINTER(Unseen), c_void_p, POINTER(c_size_t))
fit_new = _maker("gg_chips_fit_new", "gg_chips_search_free", c_void_p, POINTER(FitOptions))
search_run = _checked("gg_chips_search_run", c_bool, c_void_p, c_uint64, c_void_p, c_void_p)
search_progress = _function("gg_chips_search_progress", Progress, c_void_p)
search_status = _function("gg_chips_search_status", Status, c_void_p)
search_best = _maker("gg_chips_search_best", "gg_chip_free", c_void_p)
engine_adapter = _function("gg_chips_engine_adapter", c_char_p, c_void_p)

_engine_new = _maker("gg_chips_engine_new", "gg_chips_engine_free", POINTER(EngineOptions))
_export = _checked("gg_chip_export", c_void_p, c_void_p, c_int, c_char_p)
_free = ctypes.CDLL(None).free
_this_thread = threading.local()


def engine(backend: str, threads: int) -> Handle:
    """Opening a GPU takes longer than most fits, so each thread keeps the engines it has opened."""
    engines: dict[tuple[str, int, int], Handle] = vars(_this_thread).setdefault("engines", {})
    key = (backend, threads, os.getpid())
    if key not in engines:
        engines[key] = _engine_new(EngineOptions(backend.encode(), None, threads))
    return engines[key]


def chip_export(chip: Handle, kind: str, name: str) -> str:
    text = _export(chip, FORMATS.index(kind), name.encode())
    try:
        return ctypes.string_at(text).decode(errors="surrogateescape")
    finally:
        _free(c_void_p(text))
