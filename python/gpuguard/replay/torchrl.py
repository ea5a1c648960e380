"""For TorchRL: its two TensorDict replay buffers, under their own names and arguments.

Only the tensordict package is needed. See docs/replay-trainers.md.
"""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from tensordict import TensorDict, is_tensor_collection
from tensordict.utils import is_non_tensor

from . import _adapters
from ._library import EmptyBufferError
from .batch import Batch
from .buffer import ReplayBuffer
from .settings import Episodes, Sequences, dtype_name

_GIVEN_BY_SAMPLES = ("index", "priority_weight")
_REDUCTIONS = {"max": torch.amax, "min": torch.amin, "mean": torch.mean}


def _columns_of(data: Any, dimensions: int) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for key, value in data.items():
        if isinstance(value, torch.Tensor):
            columns[key] = (tuple(value.shape[dimensions:]), dtype_name(value.dtype))
        elif not is_tensor_collection(value) or is_non_tensor(value):
            raise TypeError(f"entry {key!r} is no tensor, so it cannot be stored: exclude it")
        elif inner := _columns_of(value, dimensions):
            columns[key] = inner
    return columns


def _map(function: Callable[[Any], Any], nest: Any) -> Any:
    if isinstance(nest, torch.Tensor):
        return function(nest)
    mapped = {key: _map(function, value) for key, value in nest.items()}
    return {key: x for key, x in mapped.items() if isinstance(x, torch.Tensor) or x}


def _places(index: Any, size: int) -> Any:
    """The rows that an index picks of a tensor with `size` of them."""
    if index is Ellipsis:
        index = slice(None)
    if isinstance(index, slice):
        picked = range(size)[index]
        return picked.start + picked.step * torch.arange(len(picked))
    index = torch.as_tensor(index)
    if index.dtype in (torch.bool, torch.uint8):
        if index.shape != (size,):
            raise IndexError(f"the mask has shape {tuple(index.shape)}, but must be ({size},)")
        return index.nonzero()[:, 0]
    if index.is_floating_point() and index.numel():
        raise IndexError(f"indices must be integers or a mask, not {index.dtype}")
    index = index.long()
    outside = index[(index < -size) | (index >= size)]
    if len(outside):
        raise IndexError(f"index {int(outside[0])} is out of range for {size} steps")
    return index % max(size, 1)


class TensorDictReplayBuffer:
    """Samples uniformly. The first data that it is given decide its columns.

    `storage` is a capacity, or a TorchRL storage, which gives only its size and device. Data of
    shape (environments, time) keep their environments apart, for `n_steps` and `sequences`. Other
    `settings`, such as `seed` and `max_batch`, go to gpuguard's ReplayBuffer.
    """

    shared = False  # with other processes
    _prioritized = False

    def __init__(
        self,
        *,
        storage: Any,
        sampler: Any = None,
        batch_size: int | None = None,
        device: Any = None,
        transform: Any = None,
        priority_key: Any = "td_error",
        prefetch: int | None = None,  # nothing here is slow enough for these two to help
        pin_memory: bool = False,
        n_steps: int = 1,
        gamma: float | None = None,
        sequences: Sequences | None = None,
        **settings: Any,
    ) -> None:
        if sampler is not None and type(sampler).__name__ != "RandomSampler":
            raise TypeError(
                f"a {type(sampler).__name__} cannot be used: for priorities, take "
                "TensorDictPrioritizedReplayBuffer, and for slices, pass sequences="
            )
        if settings.get("frames"):
            raise TypeError("frames cannot be used: their entries have no TorchRL index")
        self.capacity: int = getattr(storage, "max_size", storage)
        self.batch_size, self.priority_key, self.write_count = batch_size, priority_key, 0
        self.buffer: ReplayBuffer | None = None
        self._device = device or getattr(storage, "device", "auto")
        self._transforms = [] if transform is None else [transform]
        self._n_step = _adapters.n_step_for(n_steps, gamma, "next.reward", ["next"])
        self._sequences = sequences
        self._settings = {"max_batch": max(batch_size or 0, 1024), **settings}
        self._layout: dict[str, Any] = {}  # what state_dict() must keep to make the buffer again

    def _open(self, layout: dict[str, Any]) -> ReplayBuffer:
        columns = layout["columns"]

        def named(group: str, key: str) -> str | None:
            return f"{group}.{key}" if key in columns.get(group, ()) else None

        ends = [named("next", "terminated") or named("next", "done"), named("next", "done")]
        episodes = Episodes(layout["num_envs"], ends[0], ends[1], named("collector", "traj_ids"))
        return ReplayBuffer(
            self.capacity,
            columns,
            device=_adapters.place_for(
                layout["device"] if self._device == "auto" else self._device
            ),
            framework="torch",
            episodes=episodes if self._follows_episodes() else None,
            n_step=self._n_step,
            sequences=self._sequences,
            **{"seed": torch.initial_seed(), **self._settings},
        )

    def _follows_episodes(self) -> bool:
        return bool(self._n_step or self._sequences)

    def _opened(self) -> ReplayBuffer:
        if self.buffer is None:
            raise EmptyBufferError("the buffer is empty")
        return self.buffer

    def _ids_at(self, places: Any) -> Any:
        """An index is a place in the ring, as in TorchRL. One that holds no step gives -1."""
        capacity, newest = self._opened().capacity, self.write_count - 1
        stored = (places >= 0) & (places < min(capacity, self.write_count))
        return torch.where(stored, newest - (newest - places) % capacity, -1)

    def add(self, data: Any) -> int:
        """Appends one step, and gives its index."""
        if data.ndim:
            raise ValueError(f"add takes one step, not {tuple(data.shape)} of them: use extend")
        self.extend(data.unsqueeze(0))
        return (self.write_count - 1) % self._opened().capacity

    def extend(self, data: Any, *, update_priority: bool | None = None) -> Any:
        """Appends steps, with time as their last dimension, and gives their indices."""
        if not is_tensor_collection(data) or not data.ndim:
            raise TypeError("extend takes a TensorDict with a batch dimension")
        for transform in reversed(self._transforms):
            data = transform.inv(data) if hasattr(transform, "inv") else data
        shape, errors = data.shape, data.get(self.priority_key, None)
        rows = data.exclude(*_GIVEN_BY_SAMPLES, self.priority_key)
        num_envs = shape[:-1].numel()
        if self.buffer is None:
            device = data.device or next(iter(rows.values(True, True))).device
            layout = {"columns": _columns_of(rows, len(shape)), "num_envs": num_envs}
            layout["device"] = str(device)
            self.buffer, self._layout = self._open(layout), layout
        if self._follows_episodes() and num_envs != self._layout["num_envs"]:
            raise ValueError(
                f"the data have {num_envs} environments, not {self._layout['num_envs']}"
            )
        buffer = self.buffer

        def by_time(values: Any) -> Any:
            values = values.cpu() if buffer.device == "cpu" else values
            return values.movedim(len(shape) - 1, 0).flatten(0, len(shape) - 1)

        buffer.add(_map(by_time, rows))
        first, self.write_count = self.write_count, self.write_count + shape.numel()
        index = torch.arange(first, self.write_count, device=buffer.device) % buffer.capacity
        if errors is not None and update_priority is not False and not self._sequences:
            self.update_priority(index, by_time(errors))
        return index.reshape(shape[-1], *shape[:-1]).movedim(0, -1)

    def sample(self, batch_size: int | None = None, return_info: bool = False) -> Any:
        size = batch_size or self.batch_size
        if size is None:
            raise ValueError("give a batch_size, here or when making the buffer")
        if size > self._opened().max_batch:
            self._settings["max_batch"] = size
            self.buffer = _adapters.moved(self._opened(), self._open(self._layout))
        batch = self._opened().sample(size, uniform=not self._prioritized, scale_by="buffer")
        data, info = self._data(batch, torch.clone)
        return (data, info) if return_info else data

    def _data(self, batch: Batch, own: Callable[[Any], Any]) -> tuple[Any, dict[str, Any]]:
        shape = (batch.ids if batch.mask is None else batch.mask).shape
        data = TensorDict(_map(own, batch), shape, device=batch.ids.device)
        if batch.steps is not None:
            data["steps_to_next_obs"] = batch.steps.long()
        if batch.mask is not None:
            data["collector", "mask"] = own(batch.mask)
        for transform in self._transforms:
            data = transform(data)
        info = {"index": batch.ids.fmod(self._opened().capacity)}  # -1 stays -1
        if self._prioritized:
            info["priority_weight"] = own(batch.weights)
        for key, values in info.items():
            data[key] = values if batch.mask is None else values[:, None].expand(shape)
        return data, info

    def update_priority(self, index: Any, priority: Any) -> None:
        """Does nothing, as in TorchRL: samples are uniform."""

    def update_tensordict_priority(self, data: Any) -> None:
        if self._prioritized and (errors := data.get(self.priority_key, None)) is not None:
            index = data["index"]
            self.update_priority(index[:, 0] if self._sequences else index, errors)

    def append_transform(self, transform: Any) -> "TensorDictReplayBuffer":
        self._transforms.append(transform)
        return self

    def empty(self) -> None:
        self.buffer, self.write_count, self._layout = None, 0, {}

    def __len__(self) -> int:
        return 0 if self.buffer is None else len(self.buffer)

    def __iter__(self) -> Iterator[Any]:
        while True:
            yield self.sample()

    def __getitem__(self, index: Any) -> Any:
        """As a TensorDict of the stored steps would, each at its place in the ring."""
        if isinstance(index, str | tuple):
            return self[:][index]
        buffer = self._opened()
        places = _places(index, len(self))
        batch = buffer.get(self._ids_at(places.reshape(-1).to(buffer.device)))
        data = self._data(batch, lambda values: values)[0]
        return data.reshape((*places.shape, *data.shape[1:]))

    def state_dict(self) -> dict[str, Any]:
        """Of tensors and plain values, so that torch.load takes it."""
        saved = bytearray(b"\0" if self.buffer is None else _adapters.checkpoint_of(self.buffer))
        checkpoint = torch.frombuffer(saved, dtype=torch.uint8)
        return {"layout": self._layout, "write_count": self.write_count, "checkpoint": checkpoint}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        buffer = self._open(state["layout"]) if state["layout"] else None
        if buffer is not None:
            _adapters.restore(buffer, state["checkpoint"].cpu().numpy().tobytes())
        self.buffer, self._layout, self.write_count = buffer, state["layout"], state["write_count"]

    def dumps(self, path: str | os.PathLike) -> None:
        """Into a folder."""
        buffer = self._opened()
        Path(path).mkdir(parents=True, exist_ok=True)
        buffer.save(Path(path, "entries.ggreplay"))
        torch.save(self._layout, Path(path, "layout.pt"))

    def loads(self, path: str | os.PathLike) -> None:
        layout = torch.load(Path(path, "layout.pt"), weights_only=True)
        buffer = self._open(layout)
        buffer.load(Path(path, "entries.ggreplay"))
        self.buffer, self._layout, self.write_count = buffer, layout, buffer.status().added


class TensorDictPrioritizedReplayBuffer(TensorDictReplayBuffer):
    """Samples by priority. An entry's several errors are joined by `reduction`."""

    _prioritized = True

    def __init__(
        self,
        *,
        alpha: float,
        beta: float,
        eps: float = 1e-8,
        reduction: str = "max",
        **options: Any,
    ) -> None:
        if reduction not in _REDUCTIONS:
            raise ValueError(f"reduction must be one of {list(_REDUCTIONS)}, not {reduction!r}")
        self._reduce = _REDUCTIONS[reduction]
        super().__init__(alpha=alpha, beta=beta, eps=eps, **options)

    def update_priority(self, index: Any, priority: Any) -> None:
        buffer = self._opened()
        index, priority = torch.as_tensor(index), torch.as_tensor(priority).detach()
        if index.dtype in (torch.bool, torch.uint8) or index.is_floating_point():
            index = _places(index, len(self))
        if buffer.device == "cpu":
            index, priority = index.cpu(), priority.cpu()
        priority = priority.float().expand(index.shape) if not priority.ndim else priority.float()
        steps = priority.shape[index.ndim :][:1] if self._sequences else ()
        errors = self._reduce(priority.reshape(index.numel(), *steps, -1), -1)
        buffer.update(self._ids_at(index.reshape(-1).long()), errors)
