"""A prioritized replay buffer that lives wholly on the GPU. See docs/replay.md."""

from ._library import CheckpointError, EmptyBufferError
from .buffer import Batch, ReplayBuffer, Status, capacity_for
from .settings import Episodes, Hindsight, NStep

__all__ = [
    "Batch",
    "CheckpointError",
    "EmptyBufferError",
    "Episodes",
    "Hindsight",
    "NStep",
    "ReplayBuffer",
    "Status",
    "capacity_for",
]
