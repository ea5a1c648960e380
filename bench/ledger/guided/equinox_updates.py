"""An Equinox MLP whose Optax update is outside `jit`; fixed, it is inside."""

import equinox as eqx
import jax
import optax
from turns import FIXED, Turn

model = eqx.nn.MLP(512, 512, 512, depth=5, key=jax.random.key(0))
x = jax.random.normal(jax.random.key(1), (4096, 512))
adam = optax.adam(1e-4)
state = adam.init(eqx.filter(model, eqx.is_array))
update = eqx.filter_jit(adam.update) if FIXED else adam.update
apply = eqx.filter_jit(eqx.apply_updates)


@eqx.filter_jit
@eqx.filter_grad
def slopes_of(model: eqx.nn.MLP, x: jax.Array) -> jax.Array:
    return ((jax.vmap(model)(x) - x) ** 2).mean()


turn = Turn(80, lambda: jax.block_until_ready(model))
for _ in range(turn.steps):
    slopes = slopes_of(model, x)
    changes, state = update(slopes, state)  # expect: launch-bound
    model = apply(model, changes)
    turn.tick()
