"""Makes the profiles of a large job from those of a small one."""

import json
import random
import shutil
from pathlib import Path


def multiply(profiles: list[Path], folder: Path, size: int, late: dict[int, int]) -> list[Path]:
    """A folder for each eight ranks. `late` says which profile a rank takes, if not the first."""
    saved = [path.read_text() for path in profiles]
    noise = random.Random(size)
    for rank in range(size):
        document = json.loads(saved[late.get(rank, 0)])
        result = document["result"]
        result["pid"] = 1000 + rank % 8
        result["place"][0].update(rank=rank, size=size, host=f"node{rank // 8:03}")
        for loop in result["loops"]:
            for kind in loop.get("peers", {}).get("collectives", []):
                kind["us"] *= noise.uniform(1, 1.02)
        path = folder / f"node{rank // 8:03}" / f"{rank}.ggprofile"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(document))
        steps = profiles[late.get(rank, 0)].with_suffix(".ggsteps")
        if steps.exists():
            shutil.copy(steps, path.with_suffix(".ggsteps"))
    return sorted(folder.iterdir())
