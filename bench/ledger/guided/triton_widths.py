"""A Triton softmax whose width is a constant of the kernel; fixed, it is an argument."""

import os
import tempfile

import torch
import triton
import triton.language as tl
from turns import FIXED, Turn


@triton.jit(do_not_specialize=["given"])
def softmax(x, given, WIDTH: tl.constexpr):  # type: ignore[no-untyped-def]
    columns = tl.arange(0, 2048)
    inside = columns < tl.minimum(given, WIDTH)
    row = x + tl.program_id(0) * 2048 + columns
    values = tl.exp(tl.load(row, inside, other=-1e9))
    tl.store(row, values / tl.sum(values), inside)


weights = torch.randn(2048, 2048, device="cuda")
x = torch.randn(8192, 2048, device="cuda")
turn = Turn(90, torch.cuda.synchronize)
with tempfile.TemporaryDirectory() as os.environ["TRITON_CACHE_DIR"]:
    for step in range(turn.steps):
        width = 2047 - step // 12
        scores = x @ weights
        softmax[(8192,)](scores, width, 2048 if FIXED else width)  # expect: recompile
        turn.tick()
