"""transformers' Whisper encoder, which cleans up after every file; fixed, it does not."""

import gc

import torch
import transformers
from turns import FIXED, Turn

config = transformers.WhisperConfig(encoder_layers=4, decoder_layers=1, vocab_size=51865)
with torch.device("cuda"):
    encoder = transformers.WhisperModel(config).get_encoder().eval()


def free_memory() -> None:
    gc.collect()  # expect: gc-pause
    torch.cuda.empty_cache()


turn = Turn(5, torch.cuda.synchronize)
for _ in range(turn.steps):
    for _ in range(4):
        with torch.no_grad():
            states = encoder(torch.randn(8, 80, 3000, device="cuda")).last_hidden_state
    summary = states.mean(1).cpu()
    del states
    if not FIXED:
        free_memory()
    turn.tick()
