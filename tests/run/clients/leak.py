"""Keeps a mebibyte in each step, and with `forever` goes on until the driver refuses."""

import ctypes
import sys

cuda = ctypes.CDLL("libcuda.so.1")
cuda.cuInit(0)
weights, kept = ctypes.c_uint64(), ctypes.c_uint64()
cuda.cuMemAlloc_v2(ctypes.byref(weights), 20 << 20)
for _ in range(1000 if "forever" in sys.argv else 40):
    if cuda.cuMemAlloc_v2(ctypes.byref(kept), 1 << 20):
        sys.exit(3)
    cuda.cuMemsetD8Async(kept, 0, 8, None)
