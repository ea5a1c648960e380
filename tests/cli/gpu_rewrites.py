"""On a GPU: each rewrite in rewrites.tsv gives the same tensor, and no longer blocks."""

import csv
import math
import sys
from pathlib import Path

try:
    import torch
except ImportError:
    print("skipped: PyTorch is not installed")
    sys.exit(77)

BUSY_CYCLES = 60_000_000


def behind_work(expression, names):
    """Whether the host waited for the work queued before the expression, and what that gave."""
    torch.cuda.synchronize()
    torch.cuda._sleep(BUSY_CYCLES)
    busy_until = torch.cuda.Event()
    busy_until.record()
    made = eval(expression, names)
    waited = busy_until.query()
    # A copy that had not yet taken its source would now find other bytes there.
    litter = [torch.full((size,), 77, dtype=torch.uint8) for size in range(1, 200)]
    del litter
    return waited, describe(made)


def describe(tensor):
    layout = tensor.shape, tensor.stride(), tensor._is_view()
    return tensor.dtype, tensor.device, layout, tensor.requires_grad, tensor.tolist()


def main():
    d = torch.device("cuda")
    x = torch.ones(4, device=d, dtype=torch.half)
    names = {"torch": torch, "math": math, "d": d, "x": x, "host": torch.ones(4), "n": 7}
    names |= {"EPSILON": 1e-3, "SIZES": [1, 2]}
    with (Path(__file__).parent / "rewrites.tsv").open() as table:
        rows = [
            r for r in csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE) if r["after"]
        ]
    failures = 0
    for row in rows:
        for expression in row.values():
            eval(expression, names)  # loading a kernel waits too
        (before, old), (after, new) = (
            behind_work(expression, names) for expression in row.values()
        )
        equal = old == new
        print(f"equal={equal} blocked before={before} after={after}", row["before"], sep="\t")
        failures += not equal or not before or after
    print(f"{len(rows) - failures} of {len(rows)} hold on {torch.cuda.get_device_name()}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
