import tempfile

import torch
from accelerate import Accelerator
from lightning_fabric import Fabric
from lightning_fabric.loggers import CSVLogger
from lightning_fabric.plugins.environments import LightningEnvironment

v = torch.rand(1024, device="cuda")
loss = v.mean()
accelerator = Accelerator(log_with="tensorboard", project_dir=tempfile.mkdtemp())
accelerator.init_trackers("run")
fabric = Fabric(devices=1, loggers=CSVLogger(tempfile.mkdtemp()), plugins=LightningEnvironment())


def occupy():
    torch.cuda._sleep(60_000_000)


def drain():
    torch.cuda.synchronize()
