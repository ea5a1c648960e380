"""transformers' Trainer on a small Llama."""

import tempfile

import torch
import transformers
from turns import Turn

turn = Turn(40, torch.cuda.synchronize)


class Ticks(transformers.TrainerCallback):
    def on_step_end(self, *_: object, **__: object) -> None:
        turn.tick()


config = transformers.LlamaConfig(
    vocab_size=4096,
    hidden_size=512,
    intermediate_size=1024,
    num_hidden_layers=4,
    num_attention_heads=8,
)
rows = [{"input_ids": ids, "labels": ids} for ids in torch.randint(0, 4096, (2048, 128))]
options = transformers.TrainingArguments(
    tempfile.mkdtemp(),
    max_steps=turn.steps,
    save_strategy="no",
    report_to=[],
    disable_tqdm=True,
    logging_steps=10,
)
model = transformers.LlamaForCausalLM(config)
transformers.Trainer(
    model, options, train_dataset=rows, callbacks=[Ticks()]
).train()  # expect: launch-bound
