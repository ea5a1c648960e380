"""A small sequence tagger."""

import torch
from torch import nn


class Tagger(nn.Module):
    def __init__(self, vocabulary: int, tags: int, width: int = 256) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, width)
        layer = nn.TransformerEncoderLayer(width, nhead=4, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, num_layers=4)
        self.head = nn.Linear(width, tags)
        self.width = width

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        scale = torch.tensor(self.width**0.5, device=tokens.device)
        return self.head(self.encoder(self.embedding(tokens) * scale))


def tagging_loss(logits: torch.Tensor, tags: torch.Tensor) -> torch.Tensor:
    labelled = tags >= 0
    return nn.functional.cross_entropy(logits[labelled], tags[labelled])


def clip_outliers(logits: torch.Tensor) -> torch.Tensor:
    limit = torch.tensor([logits.std().item() * 4], device=logits.device)
    return logits.clamp(-limit, limit)
