"""A buffer's settings, and their translation to C. The library checks the values."""

import ctypes
import numbers
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _library, _nesting

# Each name has (shape, dtype), or a dict or tuple of such.
Columns = Mapping[str, Any]


@dataclass(frozen=True)
class Episodes:
    """Entry `id` belongs to environment `id % num_envs`. The names are of columns of one value.

    `independent` environments may be added to at different times, with add_to().
    """

    num_envs: int = 1
    terminated: str | None = None
    truncated: str | None = None
    episode_id: str | None = None
    independent: bool = False


@dataclass(frozen=True)
class NStep:
    """Sums up to `n` rewards. `next_columns`, by default all named next_*, come from the last."""

    n: int
    gamma: float = 0.99
    reward: str = "reward"
    next_columns: Sequence[str] | None = None


@dataclass(frozen=True)
class Hindsight:
    """Swaps a sample's `goal` for one `achieved` in its episode, and recomputes `reward`."""

    strategy: str = "future"
    goal: str = "goal"
    achieved: str = "achieved"
    probability: float = 0.8
    reward: str | None = "reward"
    tolerance: float = 0.05
    success_reward: float = 0.0
    failure_reward: float = -1.0


@dataclass(frozen=True)
class Frames:
    """Stores each frame of `column` once, and samples the last `stack` of them.

    `next`, by default "next_" + column if there is one, is the frame after the step, and takes no
    memory. Before an episode's start, stacks "repeat" its first frame or hold "zeros".
    """

    column: str = "obs"
    stack: int | None = None
    next: str | None = None
    pad: str = "repeat"


@dataclass(frozen=True)
class Sequences:
    """Samples `burn_in + length` steps of one episode. One begins every `stride` steps.

    Those that an episode's end cuts short are padded, or without `pad` never drawn. Given an error
    for each step, a sequence's is `max_share` of the largest, and the rest from their mean.
    """

    length: int
    burn_in: int = 0
    stride: int = 1
    pad: bool = True
    max_share: float = 0.9


def whole(name: str, value: Any, least: int = 1, bits: int = 63) -> int:
    """ctypes would wrap a number that is too large, without a word."""
    if not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, but is {value!r}")
    if not least <= int(value) < 1 << bits:
        raise ValueError(f"{name} must be at least {least} and below 2**{bits}, but is {value}")
    return int(value)


def amount(name: str, value: Any) -> int:
    """A size that may be None, which is 0 in C, or written like 1e6."""
    if value is None:
        return 0
    return whole(name, int(value) if isinstance(value, float) and value.is_integer() else value)


def real(name: str, value: Any) -> float:
    """Refuses tensors too: reading one would wait for its device."""
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a Python number, but is a {type(value).__name__}")
    return float(value)


def dtype_name(dtype: Any) -> str:
    """The name of a NumPy, PyTorch, CuPy or JAX type."""
    return getattr(dtype, "__name__", str(dtype)).removeprefix("torch.").removesuffix("_")


def _text(name: str | None) -> bytes | None:
    if name is None:
        return None
    if not isinstance(name, str) or "\0" in name:
        raise TypeError(f"a column's name must be a string without NULs, but is {name!r}")
    return name.encode()


def make_column(name: str, declared: Any, is_next: bool = False) -> _library.Column:
    if not isinstance(declared, tuple | list) or len(declared) != 2:
        raise TypeError(f"column {name!r} must be declared as (shape, dtype), not {declared!r}")
    shape, dtype = declared[0], dtype_name(declared[1])
    if dtype not in _library.DTYPES:
        raise TypeError(f"column {name!r} has type {dtype}; use {', '.join(_library.DTYPES)}")
    sizes = shape if isinstance(shape, tuple | list) else [shape]
    sizes = [whole(f"each dimension of column {name!r}", size) for size in sizes]
    kept = tuple(sizes[: _library.MAX_DIMENSIONS])
    return _library.Column(_text(name), _library.DTYPES.index(dtype), len(sizes), kept, is_next)


def _named(role: str, name: str, columns: Columns) -> list[str]:
    found = _nesting.within(name, columns)
    if not found:
        raise ValueError(f"{role} needs a column, but there is none named {name!r}")
    return found


def _make_frames(columns: Columns, frames: Sequence[Frames]) -> ctypes.Array:
    made = []
    for given in frames:
        if given.pad not in ("repeat", "zeros"):
            raise ValueError(f"pad must be 'repeat' or 'zeros', not {given.pad!r}")
        stack = 0 if given.stack is None else whole("stack", given.stack, bits=31)
        following = given.next or f"next_{given.column}"
        has_next = given.next or _nesting.within(following, columns)
        for name in _named("Frames", given.column, columns):
            next_name = following + name.removeprefix(given.column) if has_next else None
            made.append(_library.Frames(_text(name), _text(next_name), stack, given.pad == "zeros"))
    return (_library.Frames * len(made))(*made)


def _make_sequences(sequences: Sequences | None) -> _library.Sequences:
    if sequences is None:
        return _library.Sequences()
    return _library.Sequences(
        whole("length", sequences.length),
        whole("burn_in", sequences.burn_in, least=0),
        whole("stride", sequences.stride),
        real("max_share", sequences.max_share),
        not sequences.pad,
    )


def _make_columns(columns: Columns, n_step: NStep | None) -> ctypes.Array:
    names = n_step.next_columns if n_step else ()
    if names is None:
        names = [name for name in columns if str(name).startswith("next_")]
    names = [names] if isinstance(names, str) else names
    following = [path for name in names for path in _named("next_columns", name, columns)]
    made = [make_column(name, declared, name in following) for name, declared in columns.items()]
    return (_library.Column * len(made))(*made)


def _make_episodes(
    episodes: Episodes, n_step: NStep | None, hindsight: Hindsight | None
) -> _library.Episodes:
    rewards = {part.reward for part in (n_step, hindsight) if part}
    if len(rewards) > 1:
        raise ValueError("n_step and hindsight must name the same reward column")
    return _library.Episodes(
        whole("num_envs", episodes.num_envs),
        *map(_text, (episodes.terminated, episodes.truncated, episodes.episode_id)),
        reward=_text(rewards.pop() if rewards else None),
        n_step=whole("n_step", n_step.n) if n_step else 0,
        gamma=real("gamma", n_step.gamma) if n_step else 1,
    )


def _make_hindsight(hindsight: Hindsight | None) -> _library.Hindsight:
    if hindsight is None:
        return _library.Hindsight()
    if hindsight.strategy not in _library.STRATEGIES[1:]:
        raise ValueError(f"strategy must be final, future or episode, not {hindsight.strategy!r}")
    amounts = ("probability", "tolerance", "success_reward", "failure_reward")
    return _library.Hindsight(
        _library.STRATEGIES.index(hindsight.strategy),
        _text(hindsight.goal),
        _text(hindsight.achieved),
        **{name: real(name, getattr(hindsight, name)) for name in amounts},
    )


def make_config(
    columns: Columns,
    device: Any,
    memory_budget: int | None,
    max_batch: int,
    episodes: Episodes | None,
    n_step: NStep | None,
    hindsight: Hindsight | None,
    frames: Frames | Sequence[Frames] | None,
    sequences: Sequences | None,
) -> _library.Config:
    """All the settings that a buffer's size depends on. `columns` are flat."""
    all_frames: Any = frames if isinstance(frames, list | tuple) else [frames] if frames else []
    parts = [(episodes, Episodes), (n_step, NStep), (hindsight, Hindsight), (sequences, Sequences)]
    for value, kind in parts + [(given, Frames) for given in all_frames]:
        if value is not None and not isinstance(value, kind):
            raise TypeError(f"expected gpuguard.replay.{kind.__name__}(...), but got {value!r}")
    place = re.fullmatch(r"(cuda|cpu)(?::(\d{1,6}))?", str(device))
    if not place:
        raise ValueError(f"device must be 'cuda', 'cuda:N' or 'cpu', but is {device!r}")
    made, made_frames = _make_columns(columns, n_step), _make_frames(columns, all_frames)
    return _library.Config(
        struct_size=ctypes.sizeof(_library.Config),
        columns=made,
        column_count=len(made),
        memory_budget=amount("memory_budget", memory_budget),
        max_batch=whole("max_batch", max_batch),
        device=_library.DEVICES.index(place[1]),
        device_index=int(place[2] or 0),
        episodes=_make_episodes(episodes or Episodes(), n_step, hindsight),
        hindsight=_make_hindsight(hindsight),
        independent_envs=bool(episodes and episodes.independent),
        frames=made_frames,
        frames_count=len(made_frames),
        sequences=_make_sequences(sequences),
    )
