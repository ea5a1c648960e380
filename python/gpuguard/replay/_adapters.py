"""What the adapters for trainers share. Both are for PyTorch."""

import tempfile
from pathlib import Path
from typing import Any

import torch

from .buffer import ReplayBuffer
from .settings import NStep


def place_for(device: Any) -> str:
    """Where to keep the buffer of a trainer on this device."""
    device = torch.device(device)
    if device.type != "cuda":
        return "cpu"
    return f"cuda:{torch.cuda.current_device() if device.index is None else device.index}"


def n_step_for(n_steps: int, gamma: float | None, *columns: Any) -> NStep | None:
    """A buffer cannot see its trainer's gamma, and any other would give wrong returns."""
    if n_steps == 1:
        return None
    if gamma is None:
        raise ValueError(f"n_steps={n_steps} needs a gamma beside it: give the one you train with")
    return NStep(n_steps, gamma, *columns)


def checkpoint_of(buffer: ReplayBuffer) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        buffer.save(Path(folder, "replay"))
        return Path(folder, "replay").read_bytes()


def restore(buffer: ReplayBuffer, checkpoint: bytes) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "replay").write_bytes(checkpoint)
        buffer.load(Path(folder, "replay"))


def moved(buffer: ReplayBuffer, into: ReplayBuffer) -> ReplayBuffer:
    """A trainer names its batch size only when it samples, so the outputs may be too small."""
    restore(into, checkpoint_of(buffer))
    return into
