"""A Flax CNN whose pictures get noise from NumPy on every step; fixed, from the GPU."""

import flax.linen as nn
import jax
import numpy as np
from turns import FIXED, Turn

model = nn.Sequential(
    [nn.Conv(64, (3, 3)), nn.relu, nn.Conv(64, (3, 3)), nn.relu, nn.Conv(3, (3, 3))]
)
pictures = np.zeros((256, 32, 32, 3), np.float32)
resident = jax.device_put(pictures)
weights = model.init(jax.random.key(0), resident)


@jax.jit
def train(weights: dict, x: jax.Array, seed: int) -> dict:
    x = x + jax.random.normal(jax.random.key(seed), x.shape) if FIXED else x
    slopes = jax.grad(lambda w: ((model.apply(w, x) - x) ** 2).mean())(weights)
    return jax.tree.map(lambda weight, slope: weight - 1e-4 * slope, weights, slopes)


random = np.random.default_rng(0)
turn = Turn(100, lambda: jax.block_until_ready(weights))
for step in range(turn.steps):
    x = (
        resident if FIXED else pictures + random.standard_normal(pictures.shape, np.float32)
    )  # expect: host-work
    weights = train(weights, x, step)
    turn.tick()
