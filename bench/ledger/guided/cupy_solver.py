"""Conjugate gradients in CuPy, with its scalars on the host; fixed, they stay on the device."""

import cupy as cp
from turns import FIXED, Turn

keep = (lambda value: value) if FIXED else float
matrix = cp.random.rand(10000, 10000, dtype=cp.float32) * 1e-3 + cp.eye(10000, dtype=cp.float32)
residual = cp.ones(10000, dtype=cp.float32)
x, direction = cp.zeros_like(residual), residual.copy()
size = keep(residual @ residual)
turn = Turn(2000, cp.cuda.Device().synchronize)
for _ in range(turn.steps):
    image = matrix @ direction
    rate = size / (keep(direction @ image) + 1e-9)  # expect: readback
    x += rate * direction
    residual -= rate * image
    size, before = keep(residual @ residual), size  # expect: readback
    direction = residual + size / (before + 1e-9) * direction
    turn.tick()
