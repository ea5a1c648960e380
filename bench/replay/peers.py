"""The plain step in other replay buffers. Each is left out where it is not installed."""

import importlib.util
from collections.abc import Callable, Mapping
from typing import Any

ALPHA, BETA, EPS = 0.6, 0.4, 1e-6
Step = Callable[[], object]


def installed(name: str) -> bool:
    return importlib.util.find_spec(name) is not None


def torchrl_step(columns: Mapping[str, Any], errors: Any) -> Step:
    """The rows stay on their device. TorchRL keeps its trees on the host."""
    import torch
    from tensordict import TensorDict
    from torchrl.data import LazyTensorStorage, TensorDictPrioritizedReplayBuffer

    errors = torch.as_tensor(errors).abs()
    data = TensorDict(dict(columns), [len(columns["obs"])], device=errors.device)
    storage = LazyTensorStorage(len(data), device=errors.device)
    buffer = TensorDictPrioritizedReplayBuffer(alpha=ALPHA, beta=BETA, eps=EPS, storage=storage)
    buffer.update_priority(buffer.extend(data), torch.randn(len(data)).abs())
    return lambda: buffer.update_priority(buffer.sample(len(errors))["index"], errors)


def cpprb_step(columns: Mapping[str, Any], errors: Any) -> Step:
    """All on the host, from NumPy arrays."""
    import numpy as np
    from cpprb import PrioritizedReplayBuffer

    count, errors = len(columns["obs"]), np.abs(errors)
    layout = {name: {"shape": x.shape[1:], "dtype": x.dtype} for name, x in columns.items()}
    buffer = PrioritizedReplayBuffer(count, layout, alpha=ALPHA, eps=EPS)
    buffer.add(**columns, priorities=np.abs(np.random.standard_normal(count)))
    return lambda: buffer.update_priorities(buffer.sample(len(errors), BETA)["indexes"], errors)
