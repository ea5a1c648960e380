"""Correct multi-stream training, on cuBLAS, cuDNN and CUDA graphs.

`gpuguard run` must find no race here.
"""

import os

import torch
import torchvision
from torch import nn

os.environ["NCCL_SOCKET_IFNAME"] = "lo"
STEPS = 8
main = torch.cuda.current_stream()


def train_step(model, optimizer, inputs, dtype=torch.bfloat16):
    optimizer.zero_grad()
    with torch.autocast("cuda", dtype, enabled=dtype != torch.float32, cache_enabled=False):
        loss = model(inputs).float().square().mean()
    loss.backward()
    optimizer.step()
    return loss.detach()


def convolutions_with_prefetch_and_offload():
    model = torchvision.models.resnet18().cuda().to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    upload, download = torch.cuda.Stream(), torch.cuda.Stream()
    losses = torch.empty(STEPS).pin_memory()

    def prefetch():
        with torch.cuda.stream(upload):
            return torch.randn(16, 3, 64, 64).pin_memory().cuda(non_blocking=True).mul_(0.5)

    upcoming = prefetch()
    for step in range(STEPS):
        main.wait_stream(upload)
        batch, upcoming = upcoming, prefetch()
        batch.record_stream(main)
        loss = train_step(model, optimizer, batch)
        download.wait_stream(main)
        with torch.cuda.stream(download):
            losses[step].copy_(loss, non_blocking=True)
        loss.record_stream(download)


def models_side_by_side():
    inputs = torch.randn(32, 64, 256, device="cuda")
    models = [
        nn.TransformerEncoderLayer(256, 4, batch_first=True).cuda(),
        nn.Sequential(nn.Linear(256, 1024), nn.GELU(), nn.Linear(1024, 256)).cuda(),
        nn.Sequential(nn.Conv1d(64, 64, 3), nn.BatchNorm1d(64)).cuda(),
    ]
    optimizers = [torch.optim.AdamW(model.parameters()) for model in models]
    streams = [torch.cuda.Stream() for _ in models]
    torch.cuda.synchronize()
    for step in range(STEPS):
        for model, optimizer, stream in zip(models, optimizers, streams, strict=True):
            with torch.cuda.stream(stream):
                train_step(model, optimizer, inputs, (torch.float32, torch.bfloat16)[step % 2])


def recurrent_layers_on_cudnn_streams():
    model = nn.LSTM(128, 128, num_layers=3, bidirectional=True).cuda()
    inputs = torch.randn(12, 16, 128, device="cuda")
    for _ in range(3):
        model(inputs)[0].sum().backward()


def whole_step_in_a_graph():
    model = nn.Sequential(nn.Linear(512, 512), nn.Dropout(), nn.Linear(512, 8)).cuda()
    optimizer = torch.optim.Adam(model.parameters(), capturable=True)
    inputs, side = torch.randn(64, 512, device="cuda"), torch.cuda.Stream()
    side.wait_stream(main)
    with torch.cuda.stream(side):
        train_step(model, optimizer, inputs)
    main.wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        train_step(model, optimizer, inputs)
    for _ in range(STEPS):
        side.wait_stream(main)
        with torch.cuda.stream(side):
            inputs.normal_()
        main.wait_stream(side)
        graph.replay()


def data_parallel_with_a_pinning_loader():
    torch.distributed.init_process_group(
        "nccl", store=torch.distributed.HashStore(), rank=0, world_size=1
    )
    layers = nn.Sequential(nn.Linear(512, 2048), nn.ReLU(), nn.Linear(2048, 512)).cuda()
    model = nn.parallel.DistributedDataParallel(layers, bucket_cap_mb=1)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    data = torch.randn(64 * STEPS, 512)
    for batch in torch.utils.data.DataLoader(data, 64, pin_memory=True, num_workers=1):
        train_step(model, optimizer, batch.cuda(non_blocking=True))
    torch.distributed.destroy_process_group()


for program in (
    convolutions_with_prefetch_and_offload,
    models_side_by_side,
    recurrent_layers_on_cudnn_streams,
    whole_step_in_a_graph,
    data_parallel_with_a_pinning_loader,
):
    program()
    torch.cuda.synchronize()
