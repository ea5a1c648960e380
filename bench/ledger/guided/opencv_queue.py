"""torchvision's ResNet-34 behind one thread that decodes with OpenCV; fixed, there are six."""

import queue
import threading

import cv2
import numpy as np
import torch
import torchvision
from turns import FIXED, Turn

cv2.setNumThreads(0)
noise = np.random.default_rng(0).integers(0, 256, (90, 160, 3), np.uint8)
_, photo = cv2.imencode(".jpg", cv2.resize(noise, (640, 360)))
batches: queue.Queue[torch.Tensor] = queue.Queue(2)


def decode() -> None:
    while True:
        frames = [cv2.resize(cv2.imdecode(photo, cv2.IMREAD_COLOR), (224, 224)) for _ in range(32)]
        batches.put(torch.from_numpy(np.stack(frames)))


model = torchvision.models.resnet34().cuda().eval()
for _ in range(6 if FIXED else 1):
    threading.Thread(target=decode, daemon=True).start()
labels = []
turn = Turn(40, torch.cuda.synchronize)
with torch.inference_mode():
    for _ in range(turn.steps):
        batch = batches.get()  # expect: input-wait
        labels += model(batch.cuda().permute(0, 3, 1, 2) / 255).argmax(1).tolist()
        turn.tick()
