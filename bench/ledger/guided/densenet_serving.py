"""torchvision's DenseNet-121 answers one picture at a time; fixed, it is a CUDA graph."""

import torch
import torchvision
from torchvision.transforms import v2
from turns import FIXED, Turn

model = torchvision.models.densenet121().cuda().eval()
prepare = v2.Compose(
    [
        v2.CenterCrop(224),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    ]
)
requests = torch.randint(256, (16, 1, 3, 256, 256), dtype=torch.uint8)
answers = []
with torch.inference_mode():
    if FIXED:
        slot = prepare(requests[0].cuda())
        model(slot)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            logits = model(slot)
    turn = Turn(70, torch.cuda.synchronize)
    for step in range(turn.steps):
        picture = prepare(requests[step % len(requests)].cuda())
        if FIXED:
            slot.copy_(picture)
            graph.replay()
        else:
            logits = model(picture)  # expect: launch-bound
        scores, classes = logits[0].softmax(0).topk(5)
        answers.append(dict(zip(classes.tolist(), scores.tolist(), strict=True)))
        turn.tick()
