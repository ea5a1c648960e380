"""Correct training in JAX, which has streams of its own for copies. It has no race."""

import os

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
import numpy as np  # noqa: E402


def loss(weights, batch):
    for weight in weights:
        batch = jnp.tanh(batch @ weight)
    return jnp.mean(batch**2)


@jax.jit
def step(weights, batch):
    value, gradients = jax.value_and_grad(loss)(weights, batch)
    return [w - 0.1 * g for w, g in zip(weights, gradients, strict=True)], value


random = np.random.default_rng(0)
weights = [jnp.asarray(random.random((256, 256), np.float32) / 256) for _ in range(3)]
for index in range(30):
    weights, value = step(weights, jnp.asarray(random.random((128, 256), np.float32)))
    if index % 5 == 0:
        float(value)
jax.block_until_ready(weights)
