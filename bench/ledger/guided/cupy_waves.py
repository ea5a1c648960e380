"""The wave equation on a small grid, in CuPy's slices; fixed, a time step is a CUDA graph."""

import cupy as cp
from turns import FIXED, Turn


def advance(u: cp.ndarray, v: cp.ndarray) -> None:
    v[1:-1, 1:-1] += 0.1 * (
        u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
    )  # expect: launch-bound
    u += 0.1 * v


with cp.cuda.Stream(non_blocking=True) as stream:
    height, speed = cp.zeros((2, 256, 256), cp.float32)
    height[128, 128] = 1
    if FIXED:
        advance(height, speed)
        stream.begin_capture()
        advance(height, speed)
        graph = stream.end_capture()
    turn = Turn(4000, stream.synchronize)
    for step in range(turn.steps):
        graph.launch() if FIXED else advance(height, speed)
        if step % 500 == 499:
            print("energy", float((speed * speed).sum()))
        turn.tick()
