"""The `Trainer` of transformers: a small Llama on packed text, with the default arguments.

`--fixed` sets three of the Trainer's own options, and leaves out the mask, which masks nothing.
"""

import tempfile

import torch
from clock import ON_GPU, Clock
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainerCallback, TrainingArguments

BATCH, LENGTH, WIDTH, WORDS = (16, 512, 1024, 8192) if ON_GPU else (2, 16, 32, 64)


class Ticks(TrainerCallback):
    def __init__(self, clock: Clock) -> None:
        self.clock = clock

    def on_step_end(self, *_: object, **__: object) -> None:
        self.clock.tick()


def main() -> None:
    clock = Clock(steps_per_round=12)
    config = LlamaConfig(
        vocab_size=WORDS,
        hidden_size=WIDTH,
        intermediate_size=WIDTH * 11 // 4,
        num_hidden_layers=4,
        num_attention_heads=8,
    )
    model = LlamaForCausalLM(config)
    texts = torch.randint(WORDS, (BATCH * (clock.steps + 2), LENGTH))
    mask = {} if clock.fixed else {"attention_mask": torch.ones(LENGTH, dtype=torch.long)}
    rows = [{"input_ids": text, "labels": text, **mask} for text in texts]
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            max_steps=clock.steps,
            per_device_train_batch_size=BATCH,
            bf16=ON_GPU,
            save_strategy="no",
            report_to="none",
            logging_nan_inf_filter=not clock.fixed,
            accelerator_config={"non_blocking": clock.fixed},
            use_cache=clock.fixed,  # with no mask and no cache, the model reads positions back
        )
        trainer = Trainer(model, arguments, train_dataset=rows, callbacks=[Ticks(clock)])
        outcome = trainer.train()
    clock.finish(model, outcome.training_loss)


if __name__ == "__main__":
    main()
