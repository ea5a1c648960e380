import torch
from tokenizers import Tokenizer, models
from transformers import PreTrainedTokenizerFast

v = torch.zeros(8, dtype=torch.long, device="cuda")
host = torch.zeros(8, dtype=torch.long)
tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.WordLevel({"a": 0}, "a")))


def occupy():
    torch.cuda._sleep(60_000_000)


def drain():
    torch.cuda.synchronize()
