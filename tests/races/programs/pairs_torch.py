"""Racy and fixed pairs in PyTorch; see suite.py."""

import tempfile

import torch
from suite import FIXED, run_cases, settled

N = 1 << 20
main, side = torch.cuda.current_stream(), torch.cuda.Stream()


def pair_prefetch_without_wait():
    batch, host = settled(N), torch.ones(N).pin_memory()
    with torch.cuda.stream(side):
        batch.copy_(host, non_blocking=True)
    if FIXED:
        main.wait_stream(side)
    return batch.mean()  # expect: stream-race


def pair_side_stream_starts_early():
    y = settled(N) * 2
    if FIXED:
        side.wait_stream(main)
    with torch.cuda.stream(side):
        return y + 1  # expect: stream-race


def pair_matmul_on_side_stream():
    a = settled(1024, 1024)
    with torch.cuda.stream(side):
        product = a @ a
    if FIXED:
        main.wait_stream(side)
    return product.relu()  # expect: stream-race


def pair_bfloat16_matmul_on_side_stream():
    a = settled(2048, 2048, dtype=torch.bfloat16)
    with torch.cuda.stream(side):
        product = a @ a
    if FIXED:
        main.wait_stream(side)
    return product.sum()  # expect: stream-race


def pair_convolution_reads_too_early():
    images, weight = settled(8, 32, 56, 56), settled(32, 32, 3, 3)
    torch.conv2d(images, weight)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        images.mul_(0.5)
    if FIXED:
        main.wait_stream(side)
    return torch.conv2d(images, weight)  # expect: stream-race


def pair_bucket_rewritten_during_reduction():
    bucket = settled(N)
    with torch.cuda.stream(side):
        total = bucket.sum()
    if FIXED:
        main.wait_stream(side)
    bucket.zero_()  # expect: stream-race
    return total


def pair_missing_record_stream():
    x = settled(3 * N)
    with torch.cuda.stream(side):
        total = x.sum()
    if FIXED:
        x.record_stream(side)
    del x
    return total, torch.zeros(3 * N, device="cuda")  # expect: stream-race


def pair_offload_too_early():
    x, host = settled(N), torch.empty(N).pin_memory()
    x.add_(1)
    if FIXED:
        side.wait_event(main.record_event())
    with torch.cuda.stream(side):
        host.copy_(x, non_blocking=True)  # expect: stream-race


def pair_staging_tensor_rewritten():
    x, host = settled(N), torch.empty(N).pin_memory()
    for step in range(3):
        host.fill_(step)
        x.copy_(host, non_blocking=True)  # expect: stream-race
        if FIXED:
            main.record_event().synchronize()


def pair_optimizer_and_checkpoint():
    weights, gradients = [settled(N) for _ in range(3)], [settled(N) for _ in range(3)]
    with torch.cuda.stream(side):
        snapshot = weights[1].clone()
    if FIXED:
        main.wait_stream(side)
    torch._foreach_add_(weights, gradients, alpha=-0.1)  # expect: stream-race
    return snapshot


def pair_graph_input_written_elsewhere():
    x, graph = settled(N), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = x * 2
    with torch.cuda.stream(side):
        x.fill_(3)
    if FIXED:
        main.wait_stream(side)
    graph.replay()  # expect: stream-race
    torch.cuda.synchronize()
    return y


def pair_gather_with_late_indices():
    table, indices = settled(4096, 64), settled(512, dtype=torch.int64)
    with torch.cuda.stream(side):
        indices.random_(4096)
    if FIXED:
        side.synchronize()
    return table[indices]  # expect: stream-race


def clean_two_readers():
    a = settled(512, 512)
    with torch.cuda.stream(side):
        first = a @ a, a.sum(), a.softmax(1), a.t().contiguous(), torch.cat([a, a])
    return first, a @ a, a.max(), a * a, a.cumsum(0)


def clean_halves_of_one_tensor():
    x = settled(N)
    with torch.cuda.stream(side):
        x[: N // 2].add_(1)
    x[N // 2 :].add_(2)


def clean_ordered_by_query():
    x = settled(N)
    with torch.cuda.stream(side):
        x.add_(1)
    done = side.record_event()
    while not done.query():
        pass
    return x * 2


def pair_second_slice_of_a_bucket():
    bucket = settled(2 * N)
    bucket[N:].fill_(2)
    if FIXED:
        side.wait_stream(main)
    with torch.cuda.stream(side):
        return bucket * 2  # expect: stream-race


def pair_column_of_a_matrix():
    matrix = settled(512, 768)
    with torch.cuda.stream(side):
        matrix[:, 700].mul_(2)
    if FIXED:
        main.wait_stream(side)
    return matrix[300].sum()  # expect: stream-race


def pair_download_read_before_any_wait():
    result = settled(1024).to("cpu", non_blocking=True)
    if FIXED:
        main.synchronize()
    return float(result[-1])  # expect: stream-race


def clean_columns_of_one_matrix():
    matrix = settled(512, 768)
    with torch.cuda.stream(side):
        matrix[:, :384].add_(1)
    matrix[:, 384:].add_(2)


def clean_even_and_odd_elements():
    x = settled(N)
    with torch.cuda.stream(side):
        x[::2].add_(1)
    x[1::2].add_(2)


def clean_download_written_to_a_file_after_its_event():
    result = settled(N).to("cpu", non_blocking=True)
    main.record_event().synchronize()
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(result.numpy())


run_cases(globals())
