"""Greedy decoding with transformers' GPT-2, a few tokens a call."""

import torch
import transformers
from turns import Turn

model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=6)).cuda().eval()
prompt = torch.randint(0, 50000, (1, 16), device="cuda")
turn = Turn(16, torch.cuda.synchronize)
for _ in range(turn.steps):
    model.generate(
        prompt, max_new_tokens=16, min_new_tokens=16, do_sample=False, pad_token_id=0
    )  # expect: launch-bound
    turn.tick()
