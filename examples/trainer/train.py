"""Trains the tagger on random data, with the stalls that such scripts usually have."""

import torch
from model import Tagger, clip_outliers, tagging_loss
from torch.utils.data import DataLoader, TensorDataset

VOCABULARY, TAGS = 1000, 12


def main() -> None:
    device = torch.device("cuda")
    data = TensorDataset(torch.randint(VOCABULARY, (8192, 64)), torch.randint(-1, TAGS, (8192, 64)))
    loader = DataLoader(data, batch_size=32, pin_memory=True)
    model = Tagger(VOCABULARY, TAGS).to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    total = 0.0
    for step, (tokens, tags) in enumerate(loader):
        tokens = tokens.to(device)
        tags = tags.to(device, non_blocking=True)
        loss = tagging_loss(clip_outliers(model(tokens)), tags)
        if torch.isnan(loss):
            continue
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
        if step % 100 == 0:
            print(f"step {step}: loss {loss.item():.3f}")
    print(f"mean loss {total / len(loader):.3f}")


if __name__ == "__main__":
    main()
