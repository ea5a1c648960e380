"""transformers' OPT fills in records, matching its vocabulary for each token; fixed, once."""

import functools
import random
import re
import string

import torch
import transformers
from turns import FIXED, Turn

FIELDS = [r" ?[A-Z][a-z]+", r" ?\d{1,4}", r"[a-z]+\.[a-z]*", r" ?[A-Z]{2,3}"]
config = transformers.OPTConfig(num_hidden_layers=4)
alphabet = string.ascii_letters + string.digits + " ."
pieces = ["".join(random.choices(alphabet, k=2 + i % 6)) for i in range(config.vocab_size)]


def allowed_tokens(field: str) -> torch.Tensor:
    pattern = re.compile(field)
    fitting = [i for i, piece in enumerate(pieces) if pattern.fullmatch(piece)]  # expect: host-work
    return torch.tensor(fitting, device="cuda")


allowed = functools.cache(allowed_tokens) if FIXED else allowed_tokens
with torch.device("cuda"):
    model = transformers.OPTForCausalLM(config).eval()
tokens = torch.randint(4, config.vocab_size, (4, 48)).cuda()
records: list[list[str]] = [[] for _ in tokens]
cache = None
turn = Turn(60, torch.cuda.synchronize)
with torch.no_grad():
    for position in range(turn.steps):
        output = model(input_ids=tokens, past_key_values=cache, use_cache=True)
        logits, cache = output.logits[:, -1], output.past_key_values
        penalties = torch.full_like(logits, -torch.inf)
        for row in range(len(records)):
            penalties[row, allowed(FIELDS[(row + position) % len(FIELDS)])] = 0
        tokens = torch.multinomial(((logits + penalties) / 0.8).softmax(-1), 1)
        for record, token in zip(records, tokens[:, 0].tolist(), strict=True):
            record.append(pieces[token])
        turn.tick()
print(records[0][: len(FIELDS)])
