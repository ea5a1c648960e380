"""Flax classifies documents in order of length, each batch at its own; fixed, all are padded."""

import flax.linen as nn
import jax
import numpy as np
from turns import FIXED, Turn

LONGEST = 512


class Classifier(nn.Module):
    @nn.compact
    def __call__(self, tokens: jax.Array) -> jax.Array:
        words = nn.LayerNorm()(nn.Embed(20000, 512)(tokens))
        pooled = nn.gelu(words).mean(axis=1, where=(tokens > 0)[..., None])
        return nn.Dense(16)(pooled).argmax(-1)


model = Classifier()
variables = model.init(jax.random.key(0), np.ones((256, 8), np.int32))
predict = jax.jit(model.apply)
documents = np.random.randint(1, 20000, (256, LONGEST), np.int32)
topics = np.random.randint(16, size=256)
correct = 0
turn = Turn(120, jax.effects_barrier)
for step in range(turn.steps):
    length = 400 + 4 * ((step + 10) // 20)
    tokens = documents[:, :length]
    if FIXED:
        tokens = np.pad(tokens, ((0, 0), (0, LONGEST - length)))
    predicted = predict(variables, tokens)  # expect: recompile
    correct += (np.asarray(predicted) == topics).sum()
    turn.tick()
print("accuracy", correct / turn.steps / len(topics))
