"""CuPy filters frames that NumPy reads from compressed files; fixed, from plain ones."""

import tempfile
from pathlib import Path

import cupy as cp
import cupyx.scipy.ndimage
import numpy as np
from turns import FIXED, Turn

turn = Turn(60, cp.cuda.Device().synchronize)
with tempfile.TemporaryDirectory() as folder:
    files = [Path(folder, f"{number}.npz") for number in range(3)]
    for file in files:
        noise = np.random.default_rng().poisson(30, (1024, 1024)).astype(np.uint16)
        (np.savez if FIXED else np.savez_compressed)(file, frame=noise)
    power = cp.zeros((1024, 513), cp.float32)
    for step in range(turn.steps):
        with np.load(files[step % 3]) as archive:
            frame = archive["frame"]  # expect: host-work
        smooth = cupyx.scipy.ndimage.median_filter(cp.asarray(frame, cp.float32), 5)
        power += abs(cp.fft.rfft2(smooth)) ** 2
        turn.tick()
