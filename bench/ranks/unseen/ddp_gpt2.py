"""A small GPT-2 from transformers in DDP. One rank runs Python's collector in every step."""

import gc

import torch
import trial


def main(job: trial.Trial) -> None:
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(vocab_size=1000, n_positions=64, n_embd=96, n_layer=3, n_head=4)
    model = torch.nn.parallel.DistributedDataParallel(GPT2LMHeadModel(config).to(job.device))
    optimizer = torch.optim.AdamW(model.parameters())
    tokens = torch.randint(1000, (8, 64), device=job.device)
    for late in job.steps(12):
        loss = model(tokens, labels=tokens).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        job.read(loss)
        if late:
            gc.collect()  # late


trial.run(main)
