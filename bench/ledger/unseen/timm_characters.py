"""A prototypical network from timm, whose episodes are uploaded by the drawing; fixed, whole."""

import numpy as np
import timm
import torch
from torch.nn import functional
from turns import FIXED, Turn

WAYS, SHOTS, DRAWINGS = 60, 5, 20
rng = np.random.default_rng(0)
characters = rng.random((400, DRAWINGS, 1, 28, 28), np.float32)


def sample_episode() -> torch.Tensor:
    chosen = rng.choice(len(characters), WAYS, replace=False)
    drawings = [characters[one, i] for one in chosen for i in rng.permutation(DRAWINGS)]
    if FIXED:
        return torch.from_numpy(np.stack(drawings)).cuda()
    return torch.stack([torch.from_numpy(d).cuda() for d in drawings])  # expect: blocking-upload


encoder = timm.create_model("resnet10t", in_chans=1, num_classes=0).cuda()
optimizer = torch.optim.Adam(encoder.parameters(), lr=1e-3)
accuracies = []
turn = Turn(60, torch.cuda.synchronize)
for episode in range(turn.steps):
    embedded = functional.normalize(encoder(sample_episode())).view(WAYS, DRAWINGS, -1)
    prototypes, queries = embedded[:, :SHOTS].mean(1), embedded[:, SHOTS:].flatten(0, 1)
    labels = torch.arange(WAYS).repeat_interleave(DRAWINGS - SHOTS).cuda()
    logits = 10 * queries @ prototypes.T
    optimizer.zero_grad()
    functional.cross_entropy(logits, labels).backward()
    optimizer.step()
    accuracies.append((logits.argmax(1) == labels).float().mean().item())
    if episode % 20 == 0:
        print(f"episode {episode}: accuracy {np.mean(accuracies[-20:]):.3f}")
    turn.tick()
