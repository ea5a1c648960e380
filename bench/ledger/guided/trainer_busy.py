"""transformers' Trainer on a wide GPT-NeoX, with gradient accumulation: the GPU is busy."""

import tempfile

import torch
import transformers
from turns import Turn

turn = Turn(8, torch.cuda.synchronize)


class Ticks(transformers.TrainerCallback):
    def on_step_end(self, *_: object, **__: object) -> None:
        turn.tick()


config = transformers.GPTNeoXConfig(
    vocab_size=4096,
    hidden_size=2048,
    intermediate_size=8192,
    num_hidden_layers=2,
    num_attention_heads=16,
)
with torch.device("cuda"):
    model = transformers.GPTNeoXForCausalLM(config)
rows = [{"input_ids": ids, "labels": ids} for ids in torch.randint(0, 4096, (512, 512))]
with tempfile.TemporaryDirectory() as folder:
    options = transformers.TrainingArguments(
        folder,
        max_steps=turn.steps,
        per_device_train_batch_size=8,
        gradient_accumulation_steps=2,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    transformers.Trainer(model, options, train_dataset=rows, callbacks=[Ticks()]).train()
