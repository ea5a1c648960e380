"""CuPy finds cells in micrographs, and SciPy closes their outlines; fixed, CuPy does that too."""

import cupy as cp
import cupyx.scipy.ndimage
import numpy as np
import scipy.ndimage
from turns import FIXED, Turn

plates = np.random.randint(0, 4096, (8, 1024, 1024), np.uint16)
disk = np.hypot(*np.mgrid[-3:4, -3:4]) <= 3
footprint = cp.asarray(disk)
coverage = []
turn = Turn(20, cp.cuda.Device().synchronize)
for step in range(turn.steps):
    plate = cp.asarray(plates[step % len(plates)]).astype(cp.float32)
    smooth = cupyx.scipy.ndimage.gaussian_filter(plate, 3)
    bright = smooth > cupyx.scipy.ndimage.uniform_filter(smooth, 41) + 20
    if FIXED:
        cells = cupyx.scipy.ndimage.binary_closing(bright, footprint)
    else:
        mask = bright.get()
        closed = scipy.ndimage.binary_closing(mask, disk)  # expect: host-work
        cells = cp.asarray(closed)
    coverage.append((float(cells.mean()), float((plate * cells).sum())))
    turn.tick()
print("covered", np.mean(coverage, axis=0))
