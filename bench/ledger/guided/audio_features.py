"""torchaudio's Conformer on spectrograms that the CPU makes; fixed, the GPU makes them."""

import torch
import torchaudio
from turns import FIXED, Turn

where = "cuda" if FIXED else "cpu"
spectrogram = torchaudio.transforms.MelSpectrogram(n_fft=1024, hop_length=160, n_mels=80).to(where)
model = torchaudio.models.Conformer(80, 4, 512, 2, 31).cuda()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
clips = torch.randn(16, 16000 * 6).pin_memory()
lengths = torch.full((16,), 601, device="cuda")
turn = Turn(20, torch.cuda.synchronize)
for _ in range(turn.steps):
    features = spectrogram(clips.to(where, non_blocking=True))  # expect: host-work
    encoded, _ = model(features.cuda().log1p().transpose(1, 2), lengths)
    optimizer.zero_grad()
    encoded.square().mean().backward()
    optimizer.step()
    turn.tick()
