"""A prioritized replay buffer that lives wholly on the GPU. See docs/replay.md."""

from ._library import CheckpointError, EmptyBufferError
from .batch import Batch
from .buffer import ReplayBuffer, Status, capacity_for
from .settings import Episodes, Frames, Hindsight, NStep, Sequences

__all__ = [
    "Batch",
    "CheckpointError",
    "EmptyBufferError",
    "Episodes",
    "Frames",
    "Hindsight",
    "NStep",
    "ReplayBuffer",
    "Sequences",
    "Status",
    "capacity_for",
]
