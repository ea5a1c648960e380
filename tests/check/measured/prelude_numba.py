import numpy as np
import torch
from numba import cuda

arr = np.ones(1024, dtype=np.float32)
v = cuda.to_device(arr)
pinned = cuda.pinned_array(1024, dtype=np.float32)
stream = cuda.stream()


@cuda.jit
def double(x):
    x[cuda.grid(1)] *= 2


def occupy():
    torch.cuda._sleep(60_000_000)


def drain():
    cuda.synchronize()
