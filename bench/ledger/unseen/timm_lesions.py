"""timm's ReXNet averages over eight views of a photo, one at a time; fixed, as one batch."""

import csv
import io

import numpy as np
import timm
import timm.data
import torch
from turns import FIXED, Turn

model = timm.create_model("rexnet_100", num_classes=7).cuda().eval()
settings = timm.data.resolve_model_data_config(model)
mean, std = (torch.tensor(settings[key]).view(3, 1, 1).cuda() for key in ("mean", "std"))
photos = np.random.randint(0, 256, (16, 224, 224, 3), np.uint8)


@torch.no_grad()
def predict(photo: np.ndarray) -> np.ndarray:
    image = (torch.from_numpy(photo).cuda().permute(2, 0, 1) / 255 - mean) / std
    sides = image, image.flip(2)
    views = [side.rot90(k, (1, 2)).contiguous() for side in sides for k in range(4)]
    if FIXED:
        logits = model(torch.stack(views))
    else:
        logits = torch.cat([model(view[None]) for view in views])  # expect: launch-bound
    return logits.softmax(1).mean(0).cpu().numpy()


submission = csv.writer(io.StringIO())
turn = Turn(40, torch.cuda.synchronize)
for step in range(turn.steps):
    chances = predict(photos[step % len(photos)])
    submission.writerow([f"photo_{step:05}", *chances.round(4)])
    turn.tick()
