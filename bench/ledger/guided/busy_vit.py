"""timm's ViT-B in bf16, with nothing to wait for: the GPU is busy."""

import timm
import torch
from turns import Turn

model = timm.create_model("vit_base_patch16_224").cuda().bfloat16()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)
images = torch.randn(128, 3, 224, 224, device="cuda", dtype=torch.bfloat16)
turn = Turn(25, torch.cuda.synchronize)
for _ in range(turn.steps):
    model(images).float().square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    turn.tick()
