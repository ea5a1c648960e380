"""Flax's double DQN, whose replay NumPy samples by priority; fixed, the GPU samples it."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.training.train_state import TrainState
from turns import FIXED, Turn

CAPACITY, BATCH, FEATURES, ACTIONS = 1_000_000, 512, 16, 6


class Values(nn.Module):
    @nn.compact
    def __call__(self, states: jax.Array) -> jax.Array:
        hidden = nn.relu(nn.Dense(512)(nn.relu(nn.Dense(512)(states))))
        return nn.Dense(ACTIONS)(hidden)


@jax.jit
def learn(state: TrainState, target: dict, batch: tuple) -> tuple[TrainState, jax.Array]:
    before, actions, rewards, after = batch
    rows = jnp.arange(BATCH)
    greedy = state.apply_fn(state.params, after).argmax(1)
    wanted = rewards + 0.99 * state.apply_fn(target, after)[rows, greedy]

    def loss(params: dict) -> tuple[jax.Array, jax.Array]:
        errors = state.apply_fn(params, before)[rows, actions] - wanted
        return optax.huber_loss(errors).mean(), errors

    gradients, errors = jax.grad(loss, has_aux=True)(state.params)
    return state.apply_gradients(grads=gradients), (jnp.abs(errors) + 1e-3) ** 0.6


@jax.jit
def draw(weights: jax.Array, step: int) -> jax.Array:
    return jax.random.choice(jax.random.key(step), CAPACITY, (BATCH,), p=weights / weights.sum())


rng = np.random.default_rng(0)
states = rng.random((CAPACITY + 1, FEATURES), np.float32)
actions, rewards = rng.integers(ACTIONS, size=CAPACITY), rng.random(CAPACITY, np.float32)
weights = jnp.ones(CAPACITY) if FIXED else np.ones(CAPACITY)
reweigh = jax.jit(lambda weights, picked, priorities: weights.at[picked].set(priorities))
model = Values()
target = model.init(jax.random.key(0), states[:1])
state = TrainState.create(apply_fn=model.apply, params=target, tx=optax.adam(1e-4))
turn = Turn(140, lambda: jax.block_until_ready(state))
for step in range(turn.steps):
    if FIXED:
        picked = np.asarray(draw(weights, step))
    else:
        picked = rng.choice(CAPACITY, BATCH, p=weights / weights.sum())  # expect: host-work
    batch = states[picked], actions[picked], rewards[picked], states[picked + 1]
    state, priorities = learn(state, target, batch)
    if FIXED:
        weights = reweigh(weights, picked, priorities)
    else:
        weights[picked] = np.asarray(priorities)
    if step % 100 == 0:
        target = state.params
        print(f"step {step}: mean priority {float(priorities.mean()):.3f}")
    turn.tick()
