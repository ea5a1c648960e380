"""Starts a rank under torchrun. Ranks may share a card, if NCCL takes them for different hosts."""

import os

import torch
import torch.distributed as dist


def join() -> int:
    rank = int(os.environ["RANK"])
    os.environ.update(NCCL_HOSTID=f"node{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    torch.cuda.set_device(0)
    dist.init_process_group("nccl")
    return rank
