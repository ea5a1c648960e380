"""The buffer. Each method checks its arrays, then makes one call to the library."""

import ctypes
import os
from array import array as host_array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from . import _library
from ._dlpack import Loan
from ._frameworks import FRAMEWORKS, Array, Framework, framework_of, imported_framework
from ._library import check
from .settings import (
    Columns,
    Episodes,
    Hindsight,
    NStep,
    amount,
    make_column,
    make_config,
    real,
    whole,
)

_EXTRAS = {
    name: make_column(name, ((), dtype))
    for name, dtype in {
        "ids": "int64",
        "weights": "float32",
        "discounts": "float32",
        "steps": "int32",
        "goal_ids": "int64",
    }.items()
}
_MAX_CACHED_BATCHES = 64


@dataclass(frozen=True, eq=False)
class Batch(Mapping[str, Any]):
    """Views of the buffer's outputs, by column name. The next sample overwrites them."""

    _columns: dict[str, Any]
    ids: Any
    weights: Any
    discounts: Any = None  # gamma**steps, or 0 if the last step terminated
    steps: Any = None
    goal_ids: Any = None  # -1 where the goal is the stored one

    def __getitem__(self, name: str) -> Any:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


class _KeptBatch:
    """Views are costly to make, so they are used again, unless their user has reshaped one."""

    def __init__(self, batch: Batch) -> None:
        extras = (getattr(batch, name) for name in _EXTRAS)
        self.batch = batch
        self.views = [*batch.values(), *(view for view in extras if view is not None)]
        self.shapes = [view.shape for view in self.views]

    def is_intact(self) -> bool:
        return [view.shape for view in self.views] == self.shapes


@dataclass(frozen=True)
class Status:
    """The fields of gg_replay_status, which gpuguard/replay.h explains."""

    capacity: int
    size: int
    added: int
    samples: int
    empty_samples: int
    stale_ids: int
    invalid_ids: int
    invalid_errors: int
    memory_bytes: int
    beta: float
    highest_priority: float
    priority_step: float
    max_error: float


def capacity_for(
    columns: Columns,
    memory_budget: int | None = None,
    *,
    device: Any = "cuda",
    max_batch: int = 1024,
    episodes: Episodes | None = None,
    n_step: NStep | None = None,
    hindsight: Hindsight | None = None,
) -> int:
    """The most entries that fit `memory_budget` bytes: by default 20% of the card, or 1 GiB."""
    config = make_config(columns, device, memory_budget, max_batch, episodes, n_step, hindsight)
    capacity = ctypes.c_int64()
    check(_library.capacity_for(config, capacity))
    return capacity.value


def _device_name(device: int | str) -> str:
    return device if isinstance(device, str) else "cpu" if device < 0 else f"cuda:{device}"


class ReplayBuffer:
    """A ring of named columns, sampled in proportion to (|error| + eps) ** alpha.

    `columns` maps each name to (shape, dtype). A `capacity` of None takes what fits
    `memory_budget`. Batches are arrays of `framework`; by default, that of the first array added.
    """

    def __init__(
        self,
        capacity: int | None,
        columns: Columns,
        *,
        alpha: float = 0.6,
        eps: float = 1e-6,
        beta: float = 0.4,
        device: Any = "cuda",
        seed: int = 0,
        max_batch: int = 1024,
        memory_budget: int | None = None,
        episodes: Episodes | None = None,
        n_step: NStep | None = None,
        hindsight: Hindsight | None = None,
        framework: str | None = None,
        threads: int | None = None,
    ) -> None:
        config = make_config(columns, device, memory_budget, max_batch, episodes, n_step, hindsight)
        config.capacity = amount("capacity", capacity)
        config.alpha = real("alpha", alpha)
        config.eps = real("eps", eps)
        config.beta = real("beta", beta)
        config.seed = whole("seed", seed, least=0, bits=64)
        config.threads = 0 if threads is None else whole("threads", threads, bits=31)
        place = _library.DEVICES[config.device]
        usable = [name for name, kind in FRAMEWORKS.items() if place in kind.devices]
        if framework is not None and framework not in usable:
            raise ValueError(f"framework must be one of {usable} on {place}, not {framework!r}")

        self._handle = _library.Handle(config)
        self._pointer = self._handle.pointer
        self._device = self._handle.index if place == "cuda" else -1
        self._rows = {name: make_column(name, declared) for name, declared in columns.items()}
        self._expected = [
            (name, f"column {name!r}", tuple(row.shape[: row.ndim]), _library.DTYPES[row.dtype])
            for name, row in self._rows.items()
        ]
        self._addresses = ctypes.c_void_p * len(self._rows)
        self._frameworks: dict[type, Framework] = {}  # by array type, and by their own
        self._framework = self._instance(FRAMEWORKS[framework]) if framework else None
        self._leaders: dict[type, Framework] = {}
        self._batches: dict[int, _KeptBatch] = {}
        self._own_ids: dict[int, Array] = {}  # of those batches, by id(): they need no checks
        self.capacity: int = _library.capacity(self._pointer)
        self.max_batch: int = config.max_batch
        self.device: str = _device_name(self._device)

    def add(self, columns: Mapping[str, Any] | None = None, /, **arrays: Any) -> None:
        """Appends entries: one array a column, each with the same first dimension."""
        if columns is not None:
            arrays = dict(columns, **arrays)
        if arrays.keys() != self._rows.keys():
            self._refuse_names(arrays)
        first, first_label = self._expected[0][:2]
        leader = self._leaders.get(type(arrays[first])) or self._leader(first_label, arrays[first])
        stream = leader.stream()
        count, held = None, []
        for name, label, row_shape, dtype in self._expected:
            array = self._read(label, arrays[name], dtype, leader, stream)
            shape = array[1]
            if not shape or shape[1:] != row_shape:
                wanted = str(("n", *row_shape)).replace("'", "")
                raise ValueError(f"{label} has shape {tuple(shape)}, but must be {wanted}")
            if count is not None and shape[0] != count:
                raise ValueError(f"{label} has {shape[0]} rows, but {first_label} has {count}")
            count = shape[0]
            held.append(array)
        addresses = self._addresses(*[array[0] for array in held])
        check(_library.add(self._pointer, addresses, count, stream))
        if leader.immutable:
            leader.join()
        self._framework = self._framework or leader

    def sample(
        self,
        batch_size: int,
        beta: float | None = None,
        *,
        uniform: bool = False,
        scale_by: str = "batch",
    ) -> Batch:
        """Draws a batch. Weights are divided by the largest in the "batch" or the "buffer".

        A `beta` given here becomes the buffer's, and is a constant in a captured graph.
        """
        if type(batch_size) is not int or not 0 < batch_size <= self.max_batch:
            batch_size = whole("the batch size", batch_size)
        if beta is None:
            beta = _library.KEEP_BETA
        elif (beta if type(beta) is float else real("beta", beta)) < 0:
            raise ValueError(f"beta must be finite and not negative, but is {beta}")
        flags = _library.SCALE_BY.get(scale_by)
        if flags is None:
            raise ValueError(f"scale_by must be 'batch' or 'buffer', not {scale_by!r}")
        if uniform:
            flags |= _library.UNIFORM
        framework = self._framework or self._guess_framework()
        if framework.immutable:
            framework.join()
        check(_library.sample(self._pointer, batch_size, beta, flags, framework.stream()))
        kept = self._batches.get(batch_size)
        return kept.batch if kept and kept.is_intact() else self._make_batch(framework, batch_size)

    def update(self, ids: Any, errors: Any) -> None:
        """Sets priorities from int64 ids and float32 errors. status() counts any skipped."""
        leader = self._leaders.get(type(errors)) or self._leader("errors", errors)
        stream = leader.stream()
        own = self._own_ids.get(id(ids))
        id_array = own or self._read("ids", ids, "int64", leader, stream)
        error_array = self._read("errors", errors, "float32", leader, stream)
        id_shape, error_shape = id_array[1], error_array[1]
        if len(id_shape) != 1:
            raise ValueError(f"ids has shape {tuple(id_shape)}, but must be (n,)")
        if error_shape != id_shape and error_shape != (id_shape[0], 1):
            raise ValueError(
                f"errors has shape {tuple(error_shape)}, but ids has {tuple(id_shape)}"
            )
        check(_library.update(self._pointer, id_array[0], error_array[0], id_shape[0], stream))
        if leader.immutable:
            leader.join()

    def set_beta(self, beta: float, increment: float = 0.0) -> None:
        """Sets beta on the device. It then grows by `increment` after each sample, up to 1."""
        stream = (self._framework or self._guess_framework()).stream()
        beta, increment = real("beta", beta), real("increment", increment)
        check(_library.set_beta(self._pointer, beta, increment, stream))

    def __len__(self) -> int:
        """Waits for the device only once an add has been captured in a graph."""
        size = ctypes.c_int64()
        check(_library.size(self._pointer, size))
        return size.value

    def status(self) -> Status:
        """The device's counters. Waits for it."""
        status = _library.Status()
        check(_library.read_status(self._pointer, status))
        return Status(**{field[0]: getattr(status, field[0]) for field in status._fields_})

    def priorities(self) -> host_array:
        """A host copy of every stored priority, oldest first. Waits for the device."""
        status = self.status()
        values = host_array("d", bytes(8 * status.size))
        first_id, address = status.added - status.size, values.buffer_info()[0]
        check(_library.read_priorities(self._pointer, first_id, status.size, address))
        return values

    def save(self, path: str | os.PathLike) -> None:
        """Writes a checkpoint, replacing `path` atomically."""
        check(_library.save(self._pointer, _encode_path(path)))

    def load(self, path: str | os.PathLike) -> None:
        """Restores a checkpoint of a buffer with this layout. A bad one changes nothing."""
        check(_library.load(self._pointer, _encode_path(path)))

    def __repr__(self) -> str:
        return f"<ReplayBuffer of {self.capacity} on {self.device}: {', '.join(self._rows)}>"

    def _refuse_names(self, arrays: Mapping[str, Any]) -> None:
        problems = [f"column {name!r} is unknown" for name in arrays if name not in self._rows]
        problems += [f"column {name!r} is missing" for name in self._rows if name not in arrays]
        raise ValueError("; ".join(problems))

    def _instance(self, kind: type[Framework]) -> Framework:
        if kind not in self._frameworks:
            self._frameworks[kind] = kind(self._handle)
        return self._frameworks[kind]

    def _guess_framework(self) -> Framework:
        return self._instance(imported_framework(self._handle.device))

    def _learn_type(self, label: str, array: Any) -> Framework:
        kind = framework_of(type(array))
        if kind is None:
            raise TypeError(f"{label} must be an array, but is a {type(array).__name__}")
        self._frameworks[type(array)] = self._instance(kind)
        return self._frameworks[type(array)]

    def _leader(self, label: str, array: Any) -> Framework:
        """The framework on whose stream a call runs."""
        framework = self._frameworks.get(type(array)) or self._learn_type(label, array)
        if self._handle.device in framework.devices:
            self._leaders[type(array)] = framework
            return framework
        if type(framework) is not Framework:
            self._refuse_device(label, framework.read(array, 0)[3])
        return self._framework or self._guess_framework()

    def _refuse_device(self, label: str, device: int | str) -> None:
        raise ValueError(
            f"{label} is on {_device_name(device)}, but the buffer is on {self.device}"
        )

    def _read(self, label: str, value: Any, dtype: str, leader: Framework, stream: int) -> Array:
        framework = self._frameworks.get(type(value)) or self._learn_type(label, value)
        try:
            array = framework.read(value, stream)
        except (BufferError, RuntimeError) as error:
            raise ValueError(f"{label} cannot be read: {error}") from error
        if array[3] != self._device:
            self._refuse_device(label, array[3])
        if array[2] != dtype:
            raise TypeError(f"{label} has type {array[2]}, but must be {dtype}")
        if framework is not leader and framework.on_gpu:
            framework.hand_over(array[4], stream)
        return array

    def _make_batch(self, framework: Framework, size: int) -> Batch:
        def view(address: int | None, row: _library.Column) -> Any:
            return address and framework.view(Loan(self._handle, address, size, row))

        outputs = _library.outputs(self._pointer).contents
        batch = Batch(
            {
                name: view(outputs.columns[i], row)
                for i, (name, row) in enumerate(self._rows.items())
            },
            **{name: view(getattr(outputs, name), row) for name, row in _EXTRAS.items()},
        )
        self._framework = framework
        if len(self._own_ids) == _MAX_CACHED_BATCHES:
            self._batches.clear()
            self._own_ids.clear()
        if not framework.immutable:
            self._batches[size] = _KeptBatch(batch)
            self._own_ids[id(batch.ids)] = (outputs.ids, (size,), "int64", self._device, batch.ids)
        return batch


def _encode_path(path: str | os.PathLike) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError(f"the path {path!r} has a NUL in it")
    return encoded
