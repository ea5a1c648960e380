"""A Flax autoencoder whose every layer's statistics are logged as floats; fixed, now and then."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.training.train_state import TrainState
from flax.traverse_util import flatten_dict
from turns import FIXED, Turn


class Autoencoder(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for _ in range(8):
            x = nn.gelu(nn.Dense(512)(x))
        return nn.Dense(512)(x)


@jax.jit
def train_step(state: TrainState, rows: jax.Array) -> tuple[TrainState, dict[str, jax.Array]]:
    def loss_of(params: Any) -> jax.Array:
        return optax.l2_loss(state.apply_fn({"params": params}, rows), rows).mean()

    loss, grads = jax.value_and_grad(loss_of)(state.params)
    metrics = {"loss": loss}
    for kind, tree in ("weight", state.params), ("gradient", grads):
        for name, value in flatten_dict(tree, sep="/").items():
            metrics[f"{kind}/{name}/norm"] = jnp.linalg.norm(value)
            metrics[f"{kind}/{name}/max"] = jnp.abs(value).max()
    return state.apply_gradients(grads=grads), metrics


batches = [jnp.asarray(np.random.randn(512, 512), jnp.float32) for _ in range(8)]
model = Autoencoder()
params = model.init(jax.random.key(0), batches[0])["params"]
state = TrainState.create(apply_fn=model.apply, params=params, tx=optax.sgd(1e-2, 0.9))
history = []
turn = Turn(100, lambda: jax.block_until_ready(state))
for step in range(turn.steps):
    state, metrics = train_step(state, batches[step % len(batches)])
    if not FIXED or step % 50 == 0:
        history.append({name: float(value) for name, value in metrics.items()})  # expect: readback
    turn.tick()
print("loss", history[-1]["loss"])
