"""A small Llama from transformers under `fully_shard`. One rank's store answers slowly."""

import time
from concurrent.futures import ThreadPoolExecutor

import torch
import trial


def fetch(seconds: float) -> torch.Tensor:
    time.sleep(seconds)
    return torch.randint(1000, (4, 64))


def main(job: trial.Trial) -> None:
    from torch.distributed.fsdp import fully_shard
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 96, "intermediate_size": 256, "num_attention_heads": 4}
    config = LlamaConfig(vocab_size=1000, num_hidden_layers=2, use_cache=False, **sizes)
    model = LlamaForCausalLM(config).to(job.device)
    for part in (*model.model.layers, model):
        fully_shard(part)
    optimizer = torch.optim.AdamW(model.parameters())
    store = ThreadPoolExecutor(1)
    for late in job.steps(12):
        batch = store.submit(fetch, 0.07 if late else 0.002).result()  # late
        tokens = batch.to(job.device)
        loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        job.read(loss)


trial.run(main)
