"""A race from a public tracker, rebuilt small on two ranks; see suite.py."""

import torch
import torch.distributed as dist
from suite import FIXED, join_ranks, run_cases, settled

join_ranks()


def pair_gradients_written_while_sent():
    """karpathy/llm.c#593: two buffers take turns, and one is refilled while NCCL still reads it."""
    buffers, shards, sending = settled(2, 1 << 18), settled(4, 1 << 17), []
    for layer in range(4):
        if FIXED and layer >= 2:
            sending[layer - 2].wait()
        torch.full((1 << 18,), layer + 1.0, out=buffers[layer % 2])  # expect: stream-race
        sending.append(dist.reduce_scatter_tensor(shards[layer], buffers[layer % 2], async_op=True))


run_cases(globals())
dist.destroy_process_group()
