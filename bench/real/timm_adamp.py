"""timm's ResNet-18, AdamP, Mixup and weight averaging, in the order of its training script.

AdamP decides on the host whether to project the update of each weight; `--fixed`, on the device.
"""

import numpy
import timm.data
import timm.loss
import timm.optim.adamp
import timm.utils
import torch
from clock import ON_GPU, Clock
from torch import Tensor

BATCH, SIDE = (256, 224) if ON_GPU else (4, 32)
DEVICE = "cuda" if ON_GPU else "cpu"


def project_on_device(
    weight: Tensor, grad: Tensor, update: Tensor, delta: float, ratio: float, eps: float, *_: object
) -> tuple[Tensor, Tensor]:
    """Works out both of AdamP's projections, by layer and by channel; the last to apply wins."""
    chosen, projected = update, []
    for rows in (1, len(weight)):
        w, g, u = (tensor.reshape(rows, -1) for tensor in (weight, grad, update))
        applies = torch.cosine_similarity(g, w, eps=eps).abs().max() < delta / w.shape[1] ** 0.5
        unit = w / (w.norm(dim=1, keepdim=True) + eps)
        tangent = u - unit * (unit * u).sum(dim=1, keepdim=True)
        chosen = torch.where(applies, tangent.view(weight.shape), chosen)
        projected.append(applies)
    one = weight.new_ones((), dtype=torch.float64)  # as precise as the Python number it replaces
    return chosen, torch.where(projected[0] | projected[1], one * ratio, one)


def main() -> None:
    clock = Clock(steps_per_round=10)
    numpy.random.seed(0)
    if clock.fixed:
        timm.optim.adamp.projection = project_on_device
    model = timm.create_model("resnet18").to(DEVICE, memory_format=torch.channels_last)
    optimizer = timm.optim.create_optimizer_v2(model, "adamp", lr=1e-3, weight_decay=0.01)
    average = timm.utils.ModelEmaV3(model)
    mixup = timm.data.Mixup(mixup_alpha=0.2, cutmix_alpha=1.0)
    criterion = timm.loss.SoftTargetCrossEntropy()
    images = torch.randn(BATCH, 3, SIDE, SIDE, device=DEVICE).to(memory_format=torch.channels_last)
    labels = torch.randint(1000, (BATCH,), device=DEVICE)
    for step in range(clock.steps):
        inputs, targets = mixup(images.clone(), labels)
        with torch.autocast(DEVICE, torch.bfloat16, enabled=ON_GPU):
            loss = criterion(model(inputs), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        average.update(model, step=step)
        clock.tick()
    clock.finish(model, loss.detach())


if __name__ == "__main__":
    main()
