"""transformers' BERT, with the text split into tokens in the loop; fixed, beforehand."""

import random

import tokenizers
import torch
import transformers
from turns import FIXED, Turn

random.seed(0)
texts = [" ".join("".join(random.choices("abcdefgh", k=6)) for _ in range(1500)) for _ in range(32)]
pieces = tokenizers.BertWordPieceTokenizer()
pieces.train_from_iterator(texts[:4], vocab_size=2000, show_progress=False)
tokenizer = transformers.PreTrainedTokenizerFast(
    tokenizer_object=tokenizers.Tokenizer.from_str(pieces.to_str()), pad_token="[PAD]"
)
model = (
    transformers.BertModel(transformers.BertConfig(num_hidden_layers=4))
    .cuda()
    .eval()
    .requires_grad_(False)
)
options = {"truncation": True, "max_length": 256, "padding": True, "return_tensors": "pt"}
ready = tokenizer(texts, **options)
turn = Turn(20, torch.cuda.synchronize)
for _ in range(turn.steps):
    batch = ready if FIXED else tokenizer(texts, **options)  # expect: host-work
    model(batch["input_ids"].pin_memory().cuda(non_blocking=True))
    turn.tick()
