"""transformers' DistilBERT tags words, and each tag is read by itself; fixed, as one list."""

import collections

import torch
import transformers
from turns import FIXED, Turn

NAMES = ["O", "B-PER", "I-PER", "B-ORG", "I-ORG", "B-LOC", "I-LOC"]
config = transformers.DistilBertConfig(vocab_size=8000, id2label=dict(enumerate(NAMES)))
model = transformers.DistilBertForTokenClassification(config).cuda().eval()
found: collections.Counter[str] = collections.Counter()
turn = Turn(40, torch.cuda.synchronize)
for _ in range(turn.steps):
    lengths = torch.randint(32, 65, (32,))
    mask = (torch.arange(64) < lengths[:, None]).long()
    tokens = torch.randint(1, 8000, (32, 64)) * mask
    with torch.no_grad():
        predictions = model(tokens.cuda(), attention_mask=mask.cuda()).logits.argmax(-1)
    for row, length in zip(predictions.cpu() if FIXED else predictions, lengths, strict=True):
        if FIXED:
            tags = [NAMES[tag] for tag in row[:length].tolist()]
        else:
            tags = [NAMES[tag.item()] for tag in row[:length]]  # expect: readback
        found.update(tags)
    turn.tick()
print(found.most_common())
