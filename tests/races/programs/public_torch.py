"""Races from public trackers, rebuilt small; see suite.py."""

import torch
from suite import FIXED, run_cases, settled

main, side = torch.cuda.current_stream(), torch.cuda.Stream()


def pair_output_filled_after_the_wait():
    """deepseek-ai/DeepEP#589: in deterministic mode `empty` fills, after the side's wait."""
    tokens = settled(4096, 512, dtype=torch.bfloat16)
    torch.use_deterministic_algorithms(True, warn_only=True)
    side.wait_stream(main)
    combined = torch.empty_like(tokens)
    torch.use_deterministic_algorithms(False)
    if FIXED:
        side.wait_stream(main)
    with torch.cuda.stream(side):
        torch.add(tokens, tokens, out=combined)  # expect: stream-race


def pair_blas_left_on_the_default_stream():
    """paiml/aprender#2251: a norm is on the trainer's stream, cuBLAS on the default one."""
    hidden, weight = settled(512, 896), settled(896, 896)
    with torch.cuda.stream(side):
        normed = torch.nn.functional.rms_norm(hidden, (896,))
    with torch.cuda.stream(side if FIXED else main):
        return normed @ weight  # expect: stream-race


def pair_overflow_flag_read_at_once():
    """deepspeedai/DeepSpeed#501: a sum is read as soon as its download is queued."""
    gradient, flag = settled(1 << 20), torch.zeros(()).pin_memory()
    flag.copy_(gradient.float().sum(), non_blocking=True)
    if FIXED:
        main.synchronize()
    return float(flag)  # expect: stream-race


run_cases(globals())
