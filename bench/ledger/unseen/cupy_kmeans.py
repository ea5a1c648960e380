"""k-means in CuPy, with a mask for each cluster; fixed, with one product."""

import cupy as cp
from turns import FIXED, Turn

points = cp.random.rand(200_000, 16, dtype=cp.float32)
centres = points[:24].copy()
turn = Turn(100, cp.cuda.Device().synchronize)
for _ in range(turn.steps):
    nearest = ((centres * centres).sum(1) - 2 * points @ centres.T).argmin(1)
    if FIXED:
        members = (nearest[:, None] == cp.arange(24)).astype(cp.float32)
        centres = members.T @ points / (members.sum(0)[:, None] + 1)
    else:
        centres = cp.stack(
            [points[nearest == k].mean(0) for k in range(24)]
        )  # expect: readback, launch-bound
    turn.tick()
