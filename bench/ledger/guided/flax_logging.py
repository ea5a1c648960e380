"""A Flax MLP whose loss is read on every step; fixed, it stays on the device."""

import flax.linen as nn
import jax
import optax
from turns import FIXED, Turn

model = nn.Sequential([nn.Dense(1024), nn.relu, nn.Dense(1024), nn.relu, nn.Dense(1024)])
x = jax.numpy.ones((2048, 1024))
weights = model.init(jax.random.key(0), x)
adam = optax.adam(1e-4)
state = adam.init(weights)


@jax.jit
def train(weights: dict, state: tuple, x: jax.Array) -> tuple:
    loss, slopes = jax.value_and_grad(lambda w: ((model.apply(w, x) - x) ** 2).mean())(weights)
    changes, state = adam.update(slopes, state)
    return optax.apply_updates(weights, changes), state, loss


losses = []
turn = Turn(1000, lambda: jax.block_until_ready(weights))
for _ in range(turn.steps):
    weights, state, loss = train(weights, state, x)
    losses.append(loss if FIXED else float(loss))  # expect: readback
    turn.tick()
