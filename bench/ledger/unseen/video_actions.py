"""torchvision's R3D-18 in short epochs, whose workers start anew in each; fixed, they persist."""

import functools
import json
import tempfile
from pathlib import Path

import torch
import torchvision
from turns import FIXED, Turn

BATCH, FRAMES, CLASSES = 8, 16, 51


class Clips(torch.utils.data.Dataset):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.film = torch.randint(256, (256, 3, 112, 112), dtype=torch.uint8)

    @functools.cached_property
    def manifest(self) -> list[dict[str, int]]:
        """Read on first use, so that each worker has its own."""
        return [json.loads(line) for line in self.path.read_text().splitlines()]

    def __len__(self) -> int:
        return 10 * BATCH

    def __getitem__(self, _: int) -> tuple[torch.Tensor, int]:
        entry = self.manifest[int(torch.randint(len(self.manifest), ()))]
        return self.film[entry["start"] : entry["start"] + FRAMES], entry["action"]


def train_epoch(loader: torch.utils.data.DataLoader) -> float:
    losses = []
    for clips, actions in loader:  # expect: input-wait
        clips, actions = clips.cuda(non_blocking=True), actions.cuda(non_blocking=True)
        with torch.autocast("cuda", torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(clips.transpose(1, 2) / 255), actions)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        turn.tick()
        if turn.done == turn.steps:
            break
    return sum(losses) / len(losses)


model = torchvision.models.video.r3d_18(num_classes=CLASSES).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9, weight_decay=1e-4)
schedule = torch.optim.lr_scheduler.StepLR(optimizer, 3)
turn = Turn(30, torch.cuda.synchronize)
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "train.jsonl")
    entries = ({"video": i, "start": i % 240, "action": i % CLASSES} for i in range(240000))
    path.write_text("\n".join(map(json.dumps, entries)))
    loader = torch.utils.data.DataLoader(
        Clips(path), BATCH, num_workers=2, pin_memory=True, persistent_workers=FIXED
    )
    while turn.done < turn.steps:
        print(f"epoch {schedule.last_epoch}: loss {train_epoch(loader):.3f}")
        schedule.step()
