"""Sampling from transformers' Qwen2, a few tokens a call."""

import torch
import transformers
from turns import Turn

config = transformers.Qwen2Config(
    vocab_size=32000,
    hidden_size=512,
    intermediate_size=1536,
    num_hidden_layers=6,
    num_attention_heads=8,
    num_key_value_heads=2,
)
model = transformers.Qwen2ForCausalLM(config).cuda().eval()
prompts = torch.randint(0, 32000, (4, 24), device="cuda")
turn = Turn(12, torch.cuda.synchronize)
for _ in range(turn.steps):
    model.generate(
        prompts, max_new_tokens=12, do_sample=True, top_p=0.9, pad_token_id=0
    )  # expect: launch-bound
    turn.tick()
