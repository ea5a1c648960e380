"""Keeps a mebibyte in each step, and with `forever` goes on until the driver refuses.

With `saves` it then does some more work, and exits with the status that follows.
"""

import ctypes
import sys

cuda = ctypes.CDLL("libcuda.so.1")
cuda.cuInit(0)
weights, kept = ctypes.c_uint64(), ctypes.c_uint64()
cuda.cuMemAlloc_v2(ctypes.byref(weights), 20 << 20)
for _ in range(1000 if "forever" in sys.argv else 40):
    if cuda.cuMemAlloc_v2(ctypes.byref(kept), 1 << 20):
        break
    cuda.cuMemsetD8Async(kept, 0, 8, None)
else:
    sys.exit()
if "saves" not in sys.argv:
    sys.exit(3)
kernel = ctypes.c_void_p()
cuda.cuModuleGetFunction(ctypes.byref(kernel), None, b"gather")
for _ in range(300):
    cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
sys.exit(int(sys.argv[-1]))
