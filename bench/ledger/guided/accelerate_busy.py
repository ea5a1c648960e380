"""accelerate trains transformers' Qwen2 with activation checkpoints: the GPU is busy."""

import accelerate
import torch
import transformers
from turns import Turn

config = transformers.Qwen2Config(
    vocab_size=4096,
    hidden_size=1024,
    intermediate_size=2816,
    num_hidden_layers=4,
    num_attention_heads=8,
    num_key_value_heads=8,
    use_cache=False,
)
model = transformers.Qwen2ForCausalLM(config)
model.gradient_checkpointing_enable()
turn = Turn(20, torch.cuda.synchronize)
loader = torch.utils.data.DataLoader(torch.randint(4096, (10 * turn.steps, 512)), 10, shuffle=True)
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
schedule = transformers.get_cosine_schedule_with_warmup(optimizer, 5, turn.steps)
accelerator = accelerate.Accelerator()
model, optimizer, loader, schedule = accelerator.prepare(model, optimizer, loader, schedule)
model.train()
for step, tokens in enumerate(loader):
    loss = model(input_ids=tokens, labels=tokens).loss
    accelerator.backward(loss)
    accelerator.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    schedule.step()
    optimizer.zero_grad()
    if step % 10 == 0:
        accelerator.print(f"step {step}: loss {loss.item():.3f}")
    turn.tick()
