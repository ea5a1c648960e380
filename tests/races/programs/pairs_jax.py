"""JAX's memory in another library's hands. JAX queues a host function after each step."""

import os
import sys
import time

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import cupy  # noqa: E402
import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402

FIXED = "--fixed" in sys.argv
N = 1 << 16
side, step = cupy.cuda.Stream(non_blocking=True), jax.jit(lambda x: jnp.tanh(x) + 1)


def pair_read_by_its_address():
    state, kept = jnp.zeros(N), cupy.empty(N, cupy.float32)
    state = step(state)
    address = cupy.from_dlpack(state).data  # which orders only the current stream
    time.sleep(0.5)  # the step's host function has run
    if FIXED:
        cupy.cuda.Device().synchronize()
    kept.data.copy_from_device_async(address, 4 * N, side)  # expect: stream-race
    side.synchronize()


def clean_handed_over_with_its_stream():
    state = jnp.zeros(N)
    for _ in range(20):
        state = step(state)
        with side:
            total = cupy.from_dlpack(state).sum()
        side.synchronize()
    return total


pair_read_by_its_address()
clean_handed_over_with_its_stream()
