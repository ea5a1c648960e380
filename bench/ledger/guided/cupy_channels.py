"""CuPy's power spectra of an electrode array, one channel at a time; fixed, all at once."""

import cupy as cp
import numpy as np
from turns import FIXED, Turn

CHANNELS, SAMPLES = 96, 2048
recording = np.random.randn(16, CHANNELS, SAMPLES).astype(np.float32)
window = cp.hanning(SAMPLES).astype(cp.float32)
spectra = cp.zeros((CHANNELS, SAMPLES // 2 + 1), cp.float32)
turn = Turn(100, cp.cuda.Device().synchronize)
for step in range(turn.steps):
    block = cp.asarray(recording[step % len(recording)])
    block -= block.mean(axis=1, keepdims=True)
    if FIXED:
        spectra += cp.abs(cp.fft.rfft(block * window)) ** 2
    else:
        for channel in range(CHANNELS):
            spectra[channel] += (
                cp.abs(cp.fft.rfft(block[channel] * window)) ** 2
            )  # expect: launch-bound
    if step % 10 == 0:
        print("loudest channel", int(spectra.sum(axis=1).argmax()))
    turn.tick()
