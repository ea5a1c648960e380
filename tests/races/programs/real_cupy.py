"""CuPy's FFTs and solvers, side by side on two streams. It has no race."""

import cupy

matrix = cupy.random.random((512, 512), dtype=cupy.float32)
positive = matrix @ matrix.T + 512 * cupy.eye(512, dtype=cupy.float32)
cupy.cuda.Device().synchronize()
streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(2)]
for _ in range(3):
    with streams[0]:
        cupy.fft.ifft2(cupy.fft.fft2(matrix))
        cupy.fft.irfft(cupy.fft.rfft(matrix[:, :500]))
    with streams[1]:
        cupy.linalg.solve(positive, matrix)
        cupy.linalg.cholesky(positive)
        cupy.linalg.qr(matrix)
        cupy.linalg.eigh(positive)
        cupy.linalg.svd(matrix[:128, :128])
cupy.cuda.Device().synchronize()
