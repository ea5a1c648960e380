import numpy as np
import torch
from numba import cuda, guvectorize, vectorize

np.row_stack = np.vstack  # numba-cuda 0.30 compiles nothing without it, and NumPy 2.5 has none

arr = np.ones(1024, dtype=np.float32)
v = cuda.to_device(arr)
w = cuda.device_array(1024, dtype=np.float32)
grid = cuda.device_array((32, 32), dtype=np.float32)
stream = cuda.stream()


@cuda.reduce
def total(a, b):
    return a + b


@vectorize(["float32(float32)"], target="cuda")
def square(x):
    return x * x


@guvectorize(["void(float32[:], float32[:])"], "(n)->()", target="cuda")
def first(row, result):
    result[0] = row[0]


def occupy():
    torch.cuda._sleep(60_000_000)


def drain():
    cuda.synchronize()
