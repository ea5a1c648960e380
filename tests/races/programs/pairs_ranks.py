"""Racy and fixed pairs around NCCL's collectives, on two ranks; see suite.py."""

import torch
import torch.distributed as dist
from suite import FIXED, join_ranks, run_cases, settled

N = 1 << 18
join_ranks()
rank = dist.get_rank()


def pair_slice_read_during_all_reduce():
    bucket = settled(N)
    work = dist.all_reduce(bucket, async_op=True)
    if FIXED:
        work.wait()
    return bucket[N // 2 :] * 2  # expect: stream-race


def pair_last_shard_read_during_all_gather():
    shard, whole = settled(N), settled(2 * N)
    work = dist.all_gather_into_tensor(whole, shard, async_op=True)
    if FIXED:
        work.wait()
    return whole[-1:].clone()  # expect: stream-race


def pair_sent_buffer_cleared():
    mine, theirs = settled(N), settled(N)
    both = [dist.P2POp(dist.isend, mine, 1 - rank), dist.P2POp(dist.irecv, theirs, 1 - rank)]
    for work in dist.batch_isend_irecv(both):
        if FIXED:
            work.wait()
    mine[7:].zero_()  # expect: stream-race


def pair_slice_read_during_a_graphs_all_reduce():
    bucket, graph, side = settled(N), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        dist.all_reduce(bucket[: N // 2])
    torch.cuda.synchronize()
    graph.replay()
    with torch.cuda.stream(side):
        (bucket[N // 2 :] if FIXED else bucket[N // 4 :]).add_(1)  # expect: stream-race
    torch.cuda.synchronize()


def clean_neighbour_of_a_reduced_slice():
    bucket = settled(2 * N)
    dist.all_reduce(bucket[:N], async_op=True)
    bucket[N:].add_(1)


def clean_own_shard_read_during_all_gather_in_place():
    whole = settled(2, N)
    dist.all_gather_into_tensor(whole, whole[rank], async_op=True)
    return whole[rank].sum()


def clean_root_reads_what_it_broadcasts():
    weights = settled(N)
    dist.broadcast(weights, 0, async_op=True)
    return weights.sum() if rank == 0 else None


run_cases(globals())
dist.destroy_process_group()
