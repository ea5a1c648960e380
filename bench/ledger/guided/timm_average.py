"""timm's DeiT, with its weights averaged one tensor at a time; fixed, all at once."""

import timm
import timm.utils
import torch
from turns import FIXED, Turn

model = timm.create_model("deit3_small_patch16_224", num_classes=100).cuda()
average = (timm.utils.ModelEmaV3 if FIXED else timm.utils.ModelEmaV2)(model, decay=0.999)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
images, labels = torch.randn(20, 3, 224, 224).pin_memory(), torch.randint(100, (20,)).pin_memory()
losses = timm.utils.AverageMeter()
turn = Turn(40, torch.cuda.synchronize)
for step in range(turn.steps):
    logits = model(images.cuda(non_blocking=True))
    loss = torch.nn.functional.cross_entropy(logits, labels.cuda(non_blocking=True))
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    losses.update(loss.item(), len(images))
    average.update(model)  # expect: launch-bound
    if step % 20 == 0:
        print(f"step {step}: loss {losses.avg:.3f}")
    turn.tick()
