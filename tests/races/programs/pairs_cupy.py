"""Racy and fixed pairs in CuPy, laid out as in pairs.cu."""

import sys

import cupy as cp
import cupyx

FIXED = "--fixed" in sys.argv
N = 1 << 20
one, two = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)
twice = cp.RawKernel(
    """extern "C" __global__ void twice(float *in, float *out) {
         int i = blockIdx.x * blockDim.x + threadIdx.x;
         out[i] = 2 * in[i];
       }""",
    "twice",
)


def settled(*shape):
    array = cp.ones(shape, cp.float32)
    cp.cuda.Device().synchronize()
    return array


def pair_elementwise_chain():
    x = settled(N)
    with one:
        y = x + x
    if FIXED:
        two.wait_event(one.record())
    with two:
        return y + y  # expect: stream-race


def pair_update_during_reduction():
    x = settled(N)
    with one:
        total = x.sum()
    if FIXED:
        one.synchronize()
    with two:
        x += x  # expect: stream-race
    return total


def pair_upload_without_wait():
    x, host = settled(N), cupyx.zeros_pinned(N, cp.float32)
    x.set(host, stream=one)
    if FIXED:
        two.wait_event(one.record())
    with two:
        return x + x  # expect: stream-race


def pair_download_on_null_stream():
    x = settled(N)
    with one:
        x += x
    return x.get(stream=one if FIXED else None)  # expect: stream-race


def pair_raw_kernels():
    a, b, c = settled(N), settled(N), settled(N)
    with one:
        twice((N // 256,), (256,), (a, b))
    with two:
        twice((N // 256,), (256,), (a if FIXED else b, c))  # expect: stream-race


def pair_matmul_input_rewritten():
    a = settled(512, 512)
    with one:
        product = a @ a
    if FIXED:
        two.wait_event(one.record())
    with two:
        a += a  # expect: stream-race
    return product


def clean_two_readers():
    x = settled(N)
    with one:
        first = x + x, x.sum()
    with two:
        return first, x + x, x.sum()


for name, case in list(globals().items()):
    if name.startswith(("pair_", "clean_")):
        case()
        cp.cuda.Device().synchronize()
