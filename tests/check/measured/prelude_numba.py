import numpy as np
import torch
from numba import cuda

np.row_stack = np.vstack  # numba-cuda 0.30 compiles nothing without it, and NumPy 2.5 has none

arr = np.ones(1024, dtype=np.float32)
v = cuda.to_device(arr)
pinned = cuda.pinned_array(1024, dtype=np.float32)
mapped = cuda.mapped_array(1024, dtype=np.float32)
managed = cuda.managed_array(1024, dtype=np.float32)
stream = cuda.stream()
on_stream = cuda.to_device(arr, stream=stream)
w = cuda.device_array(1024, dtype=np.float32)
made_on_stream = cuda.device_array(1024, dtype=np.float32, stream=stream)
grid = cuda.device_array((32, 32), dtype=np.float32)
tensor = torch.ones(1024, device="cuda")
event = cuda.event()


@cuda.jit
def double(x):
    x[cuda.grid(1)] *= 2


@cuda.jit
def scale(x, factor):
    x[cuda.grid(1)] *= factor


def occupy():
    torch.cuda._sleep(60_000_000)


def drain():
    cuda.synchronize()
