"""CuPy flattens a tissue's sections with a blur that widens with depth; fixed, in one window."""

import os

import cupy as cp
import numpy as np
from cupyx.scipy import ndimage
from turns import FIXED, Turn

# As on a first run: otherwise one run would find another's kernels on the disk.
os.environ.update(CUPY_CACHE_IN_MEMORY="1", CUDA_CACHE_DISABLE="1")
WIDEST = 48


def stained_share(section: np.ndarray, sigma: float) -> float:
    image = cp.asarray(section).astype(cp.float32)
    reach = WIDEST / sigma if FIXED else 4.0
    background = ndimage.gaussian_filter(image, sigma, truncate=reach)  # expect: recompile
    signal = cp.maximum(image - background, 0)
    return float((signal > 3 * signal.mean()).mean())


sections = np.random.randint(0, 4096, (4, 2048, 2048), np.uint16)
profile = []
turn = Turn(180, cp.cuda.Device().synchronize)
for depth in range(turn.steps):
    profile.append(stained_share(sections[depth % len(sections)], sigma=8 + depth / 240))
    turn.tick()
print("most stained at depth", np.argmax(profile))
