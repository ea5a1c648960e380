"""Flax samples a diffusion model by `scan` over a new closure each time; fixed, under `jit`."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from turns import FIXED, Turn

SHAPE = (4096, 64)


class Denoiser(nn.Module):
    @nn.compact
    def __call__(self, latents: jax.Array, level: jax.Array) -> jax.Array:
        hidden = nn.Dense(1024)(latents) + jnp.sin(level * jnp.arange(1024))
        return nn.Dense(SHAPE[1])(nn.silu(nn.LayerNorm()(hidden)))


def sample(variables: dict, noise: jax.Array, levels: jax.Array) -> jax.Array:
    def denoise(latents: jax.Array, pair: jax.Array) -> tuple[jax.Array, None]:
        return latents + (pair[1] - pair[0]) * model.apply(variables, latents, pair[0]), None

    latents, _ = jax.lax.scan(denoise, noise, levels)  # expect: recompile
    return latents.clip(-3, 3)


model = Denoiser()
key = jax.random.key(0)
variables = model.init(key, jnp.zeros(SHAPE), jnp.ones(()))
schedule = np.linspace(1, 0, 101, dtype=np.float32)
levels = jnp.asarray(np.stack([schedule[:-1], schedule[1:]], axis=1))
generate = jax.jit(sample) if FIXED else sample
samples = []
turn = Turn(7, jax.effects_barrier)
for _ in range(turn.steps):
    key, fresh = jax.random.split(key)
    samples.append(np.asarray(generate(variables, jax.random.normal(fresh, SHAPE), levels)))
    turn.tick()
print("spread", samples[-1].std())
