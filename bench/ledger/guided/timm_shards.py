"""timm's ConvNeXt on shards that gzip unpacks into a pipe; fixed, they are kept unpacked."""

import gzip
import subprocess
import tempfile

import numpy as np
import timm
import timm.loss
import timm.optim
import timm.utils
import torch
from turns import FIXED, Turn

SHAPE = (64, 160, 160, 3)
turn = Turn(18, torch.cuda.synchronize)
model = timm.create_model("convnext_atto", num_classes=100).cuda()
optimizer = timm.optim.create_optimizer_v2(model, "adamw", lr=1e-3, weight_decay=0.05)
criterion = timm.loss.LabelSmoothingCrossEntropy(0.1)
losses = timm.utils.AverageMeter()
pixels = np.random.randint(0, 32, SHAPE, np.uint8).tobytes()

with tempfile.NamedTemporaryFile() as shard:
    shard.write(pixels if FIXED else gzip.compress(pixels, 1))
    shard.flush()
    command = ["cat"] if FIXED else ["gzip", "-dc"]
    with subprocess.Popen(command + [shard.name] * turn.steps, stdout=subprocess.PIPE) as reader:
        assert reader.stdout
        for step in range(turn.steps):
            raw = reader.stdout.read(len(pixels))  # expect: input-wait
            images = torch.tensor(np.frombuffer(raw, np.uint8).reshape(SHAPE), device="cuda")
            labels = torch.randint(100, (len(images),)).cuda()
            with torch.autocast("cuda", torch.bfloat16):
                loss = criterion(model(images.permute(0, 3, 1, 2) / 255), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.update(loss.item(), len(images))
            if step % 10 == 0:
                print(f"step {step}: loss {losses.avg:.3f}")
            turn.tick()
