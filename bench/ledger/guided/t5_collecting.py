"""transformers' T5, with the collector run every few steps "to save memory"; fixed, it is not."""

import gc

import torch
import transformers
from turns import FIXED, Turn

model = transformers.T5ForConditionalGeneration(
    transformers.T5Config(num_layers=2, decoder_start_token_id=0)
).cuda()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
ids = torch.randint(0, 32000, (32, 128), device="cuda")
turn = Turn(24, torch.cuda.synchronize)
for step in range(turn.steps):
    if step % 4 == 0 and not FIXED:
        gc.collect()  # expect: gc-pause
    loss = model(ids, labels=ids).loss
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    turn.tick()
