"""The buffer. Each method checks its arrays, then makes one call to the library."""

import ctypes
import math
import os
from array import array as host_array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _casts, _library, _nesting
from ._frameworks import FRAMEWORKS, device_name
from ._intake import Input, Intake
from ._library import check
from ._rows import Rows
from .batch import Batch, Batches
from .settings import (
    Columns,
    Episodes,
    Frames,
    Hindsight,
    NStep,
    Sequences,
    amount,
    dtype_name,
    make_config,
    real,
    whole,
)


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
    frames: Frames | Sequence[Frames] | None = None,
    sequences: Sequences | None = None,
) -> int:
    """The most entries that fit `memory_budget` bytes: by default 20% of the card, or 1 GiB."""
    flat = _nesting.declare(columns)[1]
    config = make_config(
        flat, device, memory_budget, max_batch, episodes, n_step, hindsight, frames, sequences
    )
    capacity = ctypes.c_int64()
    check(_library.capacity_for(config, capacity))
    return capacity.value


class ReplayBuffer:
    """A ring of named columns, sampled in proportion to (|error| + eps) ** alpha.

    `columns` maps each name to (shape, dtype), or to a dict or tuple of such. A `capacity` of None
    takes what fits `memory_budget`. Batches are arrays of `framework`; by default, that of the
    first array added.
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
        frames: Frames | Sequence[Frames] | None = None,
        sequences: Sequences | None = None,
    ) -> None:
        self._nest, flat = _nesting.declare(columns)
        config = make_config(
            flat, device, memory_budget, max_batch, episodes, n_step, hindsight, frames, sequences
        )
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
        self._intake = Intake(self._handle, FRAMEWORKS[framework] if framework else None)
        self._rows = Rows(self._nest, flat, self._intake)
        self._batches = Batches(self._handle, self._nest, list(flat), sequences)
        self._addresses = ctypes.c_void_p * len(flat)
        self._num_envs: int = config.episodes.num_envs
        self._sequences = sequences
        self.capacity: int = _library.capacity(self._pointer)
        self.max_batch: int = config.max_batch
        self.device: str = device_name(self._intake.device)

    def add(self, columns: Mapping[str, Any] | None = None, /, **arrays: Any) -> None:
        """Appends entries: for each column, an array of rows, or one row."""
        self._add(None, arrays if columns is None else dict(columns, **arrays))

    def add_to(self, envs: Any, columns: Mapping[str, Any] | None = None, /, **arrays: Any) -> None:
        """Appends entries for some environments, given by an index, distinct indices or a mask.

        Rows go to the indices in turn. With a mask, they go to all environments in turn, and are
        dropped where it is false.
        """
        if envs is None:
            raise TypeError("envs must be an index, indices or a mask, but is None")
        self._add(envs, arrays if columns is None else dict(columns, **arrays))

    def _add(self, envs: Any, arrays: dict[str, Any]) -> None:
        intake, pointer = self._intake, self._pointer
        values = self._rows.flatten(arrays)
        leader = intake.leader(values)
        stream = leader.stream()
        count, inputs = self._rows.take(values, stream)
        sizes = [count * size for size in self._rows.row_bytes]
        is_mask = False
        if envs is not None:
            chosen, is_mask = self._take_envs(envs, stream)
            inputs.append(chosen)
            sizes.append(math.prod(chosen[1]) * (1 if is_mask else 8))
        if intake.on_gpu and not all([entry[3] for entry in inputs]):
            intake.upload(inputs, sizes, leader, stream)
        rows = self._addresses(*[entry[0] for entry in inputs[: len(values)]])

        def call() -> int:
            if envs is None:
                return _library.add(pointer, rows, count, stream)
            address, shape = inputs[-1][:2]
            if is_mask:
                return _library.add_where(pointer, address, rows, count, stream)
            return _library.add_to(pointer, address, math.prod(shape), rows, count, stream)

        intake.run(call, inputs, leader, stream)
        intake.chosen = intake.chosen or leader

    def _take_envs(self, envs: Any, stream: int) -> tuple[Input, bool]:
        if not hasattr(envs, "__dlpack__"):
            envs = _casts.as_numbers("envs", envs)
        is_mask = dtype_name(getattr(envs, "dtype", None)) == "bool"
        chosen = self._intake.take("envs", envs, "bool" if is_mask else "int64", stream)
        address, shape = chosen[0], tuple(chosen[1])
        if len(shape) > 1 or (is_mask and shape != (self._num_envs,)):
            wanted = self._num_envs if is_mask else "n"
            raise ValueError(f"envs has shape {shape}, but must be ({wanted},)")
        if not is_mask and not (self._intake.on_gpu and chosen[3]) and math.prod(shape):
            indices = (ctypes.c_int64 * math.prod(shape)).from_address(address)[:]
            in_range = min(indices) >= 0 and max(indices) < self._num_envs
            if not in_range or len(set(indices)) < len(indices):
                raise ValueError(f"envs must be distinct, and from 0 to {self._num_envs - 1}")
        return chosen, is_mask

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
        intake = self._intake
        framework = intake.chosen or intake.framework()
        if framework.immutable:
            framework.join()
        stream = framework.stream()
        check(_library.sample(self._pointer, batch_size, beta, flags, stream))
        intake.chosen = framework
        if intake.held:
            intake.let_go(stream)
        return self._batches.views(framework, batch_size)

    def get(self, ids: Any) -> Batch:
        """The entries with these ids, as a sample would give them, in arrays of their own.

        Weights are 1 and no goal is replaced. An id that is not stored comes back as -1.
        """
        intake = self._intake
        leader = intake.chosen or intake.leader([ids])
        stream = leader.stream()
        inputs = [self._take_ids(ids, stream)]
        count = inputs[0][1][0]
        if intake.on_gpu and not inputs[0][3]:
            intake.upload(inputs, [8 * count], leader, stream)
        arrays, outputs, written = self._batches.new(leader, count, stream)
        intake.run(
            lambda: _library.get(self._pointer, inputs[0][0], count, outputs, stream),
            inputs + written,
            leader,
            stream,
        )
        return self._batches.assemble([leader.written(array) for array in arrays])

    def update(self, ids: Any, errors: Any) -> None:
        """Sets priorities from an error for each id, or for each step of its sequence.

        status() counts any that are skipped.
        """
        intake, pointer = self._intake, self._pointer
        leader = intake.leader((errors, ids))
        stream = leader.stream()
        own = self._batches.own_ids.get(id(ids))
        taken = [
            own or self._take_ids(ids, stream),
            intake.take("errors", errors, "float32", stream),
        ]
        (count,), shape = taken[0][1], taken[1][1]
        width = 1 if shape == (count,) else self._steps_of(tuple(shape), count)
        if intake.on_gpu and not (taken[0][3] and taken[1][3]):
            intake.upload(taken, [8 * count, 4 * count * width], leader, stream)

        def call() -> int:
            if width == 1:
                return _library.update(pointer, taken[0][0], taken[1][0], count, stream)
            return _library.update_steps(pointer, taken[0][0], taken[1][0], count, width, stream)

        intake.run(call, taken[1:] if own else taken, leader, stream)

    def _take_ids(self, ids: Any, stream: int) -> Input:
        taken = self._intake.take("ids", ids, "int64", stream)
        if len(taken[1]) != 1:
            raise ValueError(f"ids has shape {tuple(taken[1])}, but must be (n,)")
        return taken

    def _steps_of(self, shape: tuple[int, ...], count: int) -> int:
        """How many errors an array of this shape has for each id."""
        if shape == (count, 1):
            return 1
        if self._sequences and shape[:1] == (count,) and shape[2:] in ((), (1,)):
            return shape[1]
        raise ValueError(f"errors has shape {shape}, but ids has {(count,)}")

    def clear(self) -> None:
        """Drops every entry. Ids go on counting, so a late update is skipped as stale."""
        check(_library.clear(self._pointer, self._intake.leader(()).stream()))

    def set_beta(self, beta: float, increment: float = 0.0) -> None:
        """Sets beta on the device. It then grows by `increment` after each sample, up to 1."""
        stream = self._intake.framework().stream()
        beta, increment = real("beta", beta), real("increment", increment)
        check(_library.set_beta(self._pointer, beta, increment, stream))

    def __len__(self) -> int:
        """The rows added, up to the capacity. Waits if a graph or a mask hides how many."""
        size = ctypes.c_int64()
        check(_library.size(self._pointer, size))
        return size.value

    def status(self) -> Status:
        """The device's counters. Waits for it."""
        status = _library.Status()
        check(_library.read_status(self._pointer, status))
        return Status(**{field[0]: getattr(status, field[0]) for field in status._fields_})

    def ids(self) -> host_array:
        """On the host, the id of every entry that can be drawn, in order. Waits for the device."""
        ids = host_array("q", bytes(8 * self.status().size))
        check(_library.read_entries(self._pointer, len(ids), ids.buffer_info()[0], None))
        return ids

    def priorities(self) -> host_array:
        """On the host, the priority of each of ids(). Waits for the device."""
        values = host_array("d", bytes(8 * self.status().size))
        check(_library.read_entries(self._pointer, len(values), None, values.buffer_info()[0]))
        return values

    def save(self, path: str | os.PathLike) -> None:
        """Writes a checkpoint, replacing `path` atomically."""
        check(_library.save(self._pointer, _encode_path(path)))

    def load(self, path: str | os.PathLike) -> None:
        """Restores a checkpoint of a buffer with this layout. A bad one changes nothing."""
        check(_library.load(self._pointer, _encode_path(path)))

    def __repr__(self) -> str:
        return f"<ReplayBuffer of {self.capacity} on {self.device}: {', '.join(self._nest)}>"


def _encode_path(path: str | os.PathLike) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError(f"the path {path!r} has a NUL in it")
    return encoded
