"""timm's DeiT, scored one prediction at a time; fixed, the count stays on the device."""

import timm
import torch
from turns import FIXED, Turn

model = timm.create_model("deit_small_patch16_224").cuda().half().eval().requires_grad_(False)
images = torch.randn(256, 3, 224, 224, device="cuda", dtype=torch.half)
labels = [index % 1000 for index in range(256)]
on_device, right = torch.tensor(labels, device="cuda"), 0
turn = Turn(50, torch.cuda.synchronize)
for _ in range(turn.steps):
    guesses = model(images).argmax(1)
    if FIXED:
        right += (guesses == on_device).sum()
    else:
        right += sum(
            guesses[n].item() == label for n, label in enumerate(labels)
        )  # expect: readback
    turn.tick()
