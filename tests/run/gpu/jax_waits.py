"""JAX's waits, none of which is a driver call."""

import jax
import jax.numpy as jnp

x = jnp.ones((4096, 4096))
step = jax.jit(lambda x: jnp.tanh(x @ x))
for _ in range(30):
    x = step(x)
    x.block_until_ready()  # expect: sync
for _ in range(30):
    x = step(x)
    jax.block_until_ready([x, step(x)])  # expect: sync
for _ in range(30):
    x = step(x)
x.block_until_ready()
