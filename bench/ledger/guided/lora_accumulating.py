"""peft's LoRA on a small Mistral, with two short batches to an optimizer step."""

import peft
import torch
import transformers
from turns import Turn

config = transformers.MistralConfig(
    vocab_size=8000,
    hidden_size=256,
    intermediate_size=512,
    num_hidden_layers=4,
    num_attention_heads=4,
    num_key_value_heads=2,
)
adapters = peft.LoraConfig(r=8, target_modules=["q_proj", "v_proj"], lora_dropout=0.05)
model = peft.get_peft_model(transformers.MistralForCausalLM(config), adapters).cuda()
trained = [weight for weight in model.parameters() if weight.requires_grad]
optimizer = torch.optim.AdamW(trained, lr=1e-4)
schedule = transformers.get_linear_schedule_with_warmup(optimizer, 10, 1000)
turn = Turn(24, torch.cuda.synchronize)
batches = torch.randint(0, 8000, (turn.steps * 2, 2, 64), device="cuda")
for index, ids in enumerate(batches):
    (model(input_ids=ids, labels=ids).loss / 2).backward()  # expect: launch-bound
    if (index + 1) % 2 == 0:
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        turn.tick()
