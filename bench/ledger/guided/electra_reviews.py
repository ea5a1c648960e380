"""transformers' ELECTRA on long reviews, tokenized in the loop; fixed, once before it."""

import os
import random
import string

import tokenizers
import torch
import transformers
from turns import FIXED, Turn

os.environ["TOKENIZERS_PARALLELISM"] = "false"
words = ["".join(random.choices(string.ascii_lowercase, k=6)) for _ in range(3000)]
batches = [[" ".join(random.choices(words, k=600)) for _ in range(32)] for _ in range(4)]
pieces = tokenizers.BertWordPieceTokenizer()
pieces.train_from_iterator(words * 2, vocab_size=4000, show_progress=False)
tokenizer = transformers.PreTrainedTokenizerFast(
    tokenizer_object=tokenizers.Tokenizer.from_str(pieces.to_str()),
    pad_token="[PAD]",
    model_max_length=192,
)
config = transformers.ElectraConfig(vocab_size=len(tokenizer), num_hidden_layers=4)
model = transformers.ElectraForSequenceClassification(config).cuda()
turn = Turn(18, torch.cuda.synchronize)
optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5)
schedule = transformers.get_linear_schedule_with_warmup(optimizer, 5, turn.steps)
if FIXED:
    encoded = [tokenizer(texts, truncation=True, return_tensors="pt") for texts in batches]

total = 0.0
for step in range(turn.steps):
    texts = batches[step % len(batches)]
    if FIXED:
        inputs = encoded[step % len(batches)]
    else:
        inputs = tokenizer(texts, truncation=True, return_tensors="pt")  # expect: host-work
    labels = torch.tensor([text < "n" for text in texts]).long().cuda()
    loss = model(**{name: value.cuda() for name, value in inputs.items()}, labels=labels).loss
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    schedule.step()
    optimizer.zero_grad()
    total += loss.item()
    turn.tick()
print("mean loss", total / turn.steps)
