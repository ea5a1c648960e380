"""timm's EfficientNet, whose activation maps are saved as PNG in the loop; fixed, by threads."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from turns import FIXED, Turn

BATCH, SIDE = 8, 288


def save(picture: np.ndarray, path: Path) -> None:
    Image.fromarray(picture).save(path)  # expect: host-work


@torch.inference_mode()
def explain(pixels: torch.Tensor) -> tuple[np.ndarray, list[int]]:
    features = model.forward_features(pixels.permute(0, 3, 1, 2).half() / 255)
    classes = model.forward_head(features).argmax(1)
    maps = torch.einsum("bchw,bc->bhw", features, model.get_classifier().weight[classes])
    maps = torch.nn.functional.interpolate(maps[:, None].float().relu(), SIDE, mode="bilinear")
    heat = (maps / maps.amax((2, 3), keepdim=True).clamp(min=1e-6)).permute(0, 2, 3, 1)
    overlays = 0.6 * pixels + 0.4 * heat * torch.tensor([255, 64, 0], device=pixels.device)
    return overlays.byte().cpu().numpy(), classes.tolist()


model = timm.create_model("efficientnet_b0", num_classes=14).cuda().half().eval()
scans = np.random.randint(96, 160, (BATCH, SIDE, SIDE, 3), np.uint8)
turn = Turn(30, torch.cuda.synchronize)
with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(8) as pool:
    for step in range(turn.steps):
        overlays, classes = explain(torch.from_numpy(scans).cuda())
        paths = [Path(folder, f"{step}-{i}-class{found}.png") for i, found in enumerate(classes)]
        if FIXED:
            list(pool.map(save, overlays, paths))
        else:
            for overlay, path in zip(overlays, paths, strict=True):
                save(overlay, path)
        turn.tick()
