# ruff: noqa: F401 - the statements use these
import io
import logging
import pickle
import tempfile

import torch
import torch.distributed as dist
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

dev = torch.device("cuda")
v = torch.rand(1024, device=dev)
loss = v.mean()
image = torch.rand(3, 8, 8, device=dev)
layer = torch.nn.Linear(1024, 8).to(dev)
plain = torch.optim.AdamW(layer.parameters())
fused = torch.optim.AdamW(layer.parameters(), fused=True)
scaler = torch.amp.GradScaler()
disabled = torch.amp.GradScaler(enabled=False)
scaler.scale(layer(v).sum()).backward()
writer = SummaryWriter(tempfile.mkdtemp())
bar = tqdm(total=10, file=io.StringIO())
logger = logging.Logger("training", logging.INFO)
logger.addHandler(logging.StreamHandler(io.StringIO()))
if not dist.is_initialized():
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
gloo = dist.new_group(backend="gloo")


def occupy():
    torch.cuda._sleep(60_000_000)


def drain():
    torch.cuda.synchronize()
