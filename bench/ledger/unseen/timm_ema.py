"""timm's ConvNeXt with a moving average kept on the CPU; fixed, it is on the GPU."""

import timm
import torch
from turns import FIXED, Turn

model = timm.create_model("convnext_atto").cuda()
average = timm.utils.ModelEmaV2(model, device=None if FIXED else "cpu")
optimizer = torch.optim.SGD(model.parameters(), lr=1e-5)
images = torch.randn(128, 3, 224, 224, device="cuda")
turn = Turn(30, torch.cuda.synchronize)
for _ in range(turn.steps):
    loss = model(images).square().mean()
    average.update(model)  # expect: readback
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    turn.tick()
