"""A CuPy kernel with its constant written into the source; fixed, it is an argument."""

import time

import cupy as cp
from turns import FIXED, Turn

SOURCE = """extern "C" __global__ void heat(float *x, float given) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int n = 0; n < 400; n++) x[i] = sinf(x[i]) * %s;
}"""
field = cp.ones(1 << 23, dtype=cp.float32)
start = time.time() % 1
turn = Turn(100, cp.cuda.Device().synchronize)
for step in range(turn.steps):
    rate = start + step // 4
    kernel = cp.RawKernel(SOURCE % ("given" if FIXED else f"{rate}f"), "heat")
    kernel((1 << 15,), (256,), (field, cp.float32(rate)))  # expect: recompile
    turn.tick()
