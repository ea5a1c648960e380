"""What the PyTorch programs of the suite share; they are laid out as in suite.cuh."""

import os
import sys

import torch

FIXED = "--fixed" in sys.argv


def settled(*shape, dtype=torch.float32):
    tensor = torch.ones(shape, device="cuda", dtype=dtype)
    torch.cuda.synchronize()
    return tensor


def join_ranks():
    """Real NCCL between ranks that share one card, since each claims to be another host."""
    os.environ.update(
        NCCL_HOSTID="host" + os.environ["RANK"], NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1"
    )
    torch.cuda.set_device(0)
    torch.distributed.init_process_group("nccl")


def run_cases(functions):
    """Under TORCH_CUDA_SANITIZER=1, prints the functions in which that sanitizer saw a race."""
    for name, case in list(functions.items()):
        if name.startswith(("pair_", "clean_")):
            try:
                case()
            except Exception as error:
                if type(error).__name__ != "CUDASanitizerErrors":
                    raise
                print("sanitizer:", name)
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
