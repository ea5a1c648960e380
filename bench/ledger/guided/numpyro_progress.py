"""NumPyro's variational inference, whose loss is kept as a float; fixed, it stays on the device."""

import jax
import numpyro
import numpyro.distributions as dist
from numpyro.infer import SVI, Trace_ELBO, autoguide
from turns import FIXED, Turn

rows = jax.random.normal(jax.random.key(0), (200_000, 512))
outcomes = (rows[:, 0] > 0).astype(float)


def model(rows: jax.Array, outcomes: jax.Array) -> None:
    weights = numpyro.sample("weights", dist.Normal().expand([512]).to_event(1))
    numpyro.sample("outcomes", dist.Bernoulli(logits=rows @ weights), obs=outcomes)


inference = SVI(model, autoguide.AutoNormal(model), numpyro.optim.Adam(0.01), Trace_ELBO())
state = inference.init(jax.random.key(1), rows, outcomes)
update = jax.jit(inference.update)
losses = []
turn = Turn(1000, lambda: jax.block_until_ready(state))
for _ in range(turn.steps):
    state, loss = update(state, rows, outcomes)
    losses.append(loss if FIXED else loss.item())  # expect: readback
    turn.tick()
