"""transformers' ESM screens peptides, padded row by row on the GPU; fixed, on the host."""

import heapq

import torch
import transformers
from turns import FIXED, Turn

BATCH, LONGEST, PADDING = 1536, 24, 1
config = transformers.EsmConfig(
    vocab_size=33,
    pad_token_id=PADDING,
    mask_token_id=32,
    hidden_size=256,
    intermediate_size=1024,
    num_hidden_layers=4,
    num_attention_heads=4,
    position_embedding_type="rotary",
    num_labels=2,
)
model = transformers.EsmForSequenceClassification(config).cuda().eval()
library = [torch.randint(4, 24, (8 + i % (LONGEST - 7),)) for i in range(4 * BATCH)]


def pad(peptides: list[torch.Tensor]) -> torch.Tensor:
    if FIXED:
        return torch.nn.utils.rnn.pad_sequence(peptides, True, PADDING).cuda()
    tokens = torch.full((len(peptides), LONGEST), PADDING, device="cuda")
    for row, peptide in enumerate(peptides):
        tokens[row, : len(peptide)] = peptide  # expect: blocking-upload
    return tokens


best: list[tuple[float, int]] = []
turn = Turn(50, torch.cuda.synchronize)
for step in range(turn.steps):
    first = step * BATCH % len(library)
    tokens = pad(library[first : first + BATCH])
    with torch.no_grad(), torch.autocast("cuda", torch.bfloat16):
        logits = model(input_ids=tokens, attention_mask=tokens != PADDING).logits
    binding, rows = logits.float().softmax(-1)[:, 1].topk(20)
    found = zip(binding.tolist(), (rows + first).tolist(), strict=True)
    best = heapq.nlargest(20, [*best, *found])
    turn.tick()
print("best binder", best[0])
