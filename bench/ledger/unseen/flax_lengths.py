"""Flax attention over sequences that grow now and then; fixed, they are padded to one length."""

import flax.linen as nn
import jax
import numpy as np
from turns import FIXED, Turn

model = nn.MultiHeadDotProductAttention(8)
result = None
turn = Turn(60, lambda: jax.block_until_ready(result))
batches = [
    jax.device_put(np.ones((64, 512 if FIXED else 512 - 8 * n, 256), np.float32))
    for n in range(turn.steps // 20 + 1)
]
weights = model.init(jax.random.key(0), batches[0])
attend = jax.jit(model.apply)
for step in range(turn.steps):
    result = attend(weights, batches[step // 20])  # expect: recompile
    turn.tick()
