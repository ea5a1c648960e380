"""DDP and both kinds of FSDP over real NCCL, on two ranks. It has no race."""

import torch
import torch.distributed as dist
from suite import join_ranks
from torch import nn
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.distributed.fsdp.wrap import ModuleWrapPolicy

join_ranks()


def transformer():
    layers = (nn.TransformerEncoderLayer(256, 4, 512, batch_first=True) for _ in range(3))
    return nn.Sequential(*layers).cuda()


def train(model, *shape):
    optimizer = torch.optim.AdamW(model.parameters())
    for step in range(4):
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, enabled=step >= 2):
            loss = model(torch.randn(shape, device="cuda")).float().square().mean()
        loss.backward()
        optimizer.step()


parallel = nn.parallel.DistributedDataParallel
train(parallel(transformer(), bucket_cap_mb=1), 8, 32, 256)
train(parallel(transformer(), bucket_cap_mb=1, gradient_as_bucket_view=True), 8, 32, 256)
convolutions = nn.Sequential(nn.Conv2d(3, 32, 3), nn.SyncBatchNorm(32), nn.Conv2d(32, 32, 3))
train(parallel(convolutions.cuda()), 8, 3, 32, 32)
policy = ModuleWrapPolicy([nn.TransformerEncoderLayer])
train(FullyShardedDataParallel(transformer(), auto_wrap_policy=policy), 8, 32, 256)
sharded = transformer()
for layer in sharded:
    fully_shard(layer)
train(fully_shard(sharded), 8, 32, 256)
dist.destroy_process_group()
