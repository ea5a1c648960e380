"""An ensemble of Lorenz-96 models by Runge-Kutta, in CuPy's rolls; fixed, a slope is one kernel."""

import cupy as cp
import numpy as np
from turns import FIXED, Turn

MEMBERS, SITES, FORCING, DT = 128, 400, 8.0, 0.01
fused_slope = cp.ElementwiseKernel(
    "float64 here, raw float64 x, int32 sites, float64 forcing",
    "float64 slope",
    """
    const ptrdiff_t site = i % sites + sites, row = i - i % sites;
    const double ahead = x[row + (site + 1) % sites], behind = x[row + (site - 1) % sites];
    slope = (ahead - x[row + (site - 2) % sites]) * behind - here + forcing;
    """,
    "lorenz_slope",
)


def slope(x: cp.ndarray) -> cp.ndarray:
    if FIXED:
        return fused_slope(x, x, SITES, FORCING)
    advection = (cp.roll(x, -1, 1) - cp.roll(x, 2, 1)) * cp.roll(x, 1, 1)  # expect: launch-bound
    return advection - x + FORCING


def advance(x: cp.ndarray) -> cp.ndarray:
    k1 = slope(x)
    k2 = slope(x + DT / 2 * k1)
    k3 = slope(x + DT / 2 * k2)
    k4 = slope(x + DT * k3)
    return x + DT / 6 * (k1 + 2 * (k2 + k3) + k4)


ensemble = cp.asarray(FORCING + 0.01 * np.random.randn(MEMBERS, SITES))
means, spreads = [], []
turn = Turn(2500, cp.cuda.Device().synchronize)
for step in range(turn.steps):
    ensemble = advance(ensemble)
    if step % 25 == 0:
        means.append(cp.asnumpy(ensemble.mean(axis=0)))
        spreads.append(float(ensemble.std(axis=0).mean()))
    turn.tick()
print(f"climate {np.mean(means):.2f}, spread {spreads[-1]:.2f}")
