"""A small ViT from timm in `FullyShardedDataParallel`. One rank also archives each batch."""

import io

import numpy as np
import torch
import trial


def main(job: trial.Trial) -> None:
    from timm.models.vision_transformer import Block, VisionTransformer
    from torch.distributed.fsdp import FullyShardedDataParallel
    from torch.distributed.fsdp.wrap import ModuleWrapPolicy

    network = VisionTransformer(96, 8, num_classes=10, embed_dim=96, depth=2, num_heads=4)
    model = FullyShardedDataParallel(
        network, auto_wrap_policy=ModuleWrapPolicy({Block}), device_id=job.device
    )
    optimizer = torch.optim.AdamW(model.parameters())
    pixels = np.random.rand(16, 3, 96, 96).astype(np.float32)
    labels = torch.zeros(16, dtype=torch.long, device=job.device)
    for late in job.steps(12):
        images = torch.from_numpy(pixels).to(job.device)
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        value = loss.item()
        if late:
            np.savez_compressed(io.BytesIO(), pixels=pixels, loss=value)  # late


trial.run(main)
