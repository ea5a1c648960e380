"""Python loops with stalls, each with a fixed variant. It speaks the protocol of savings.py.

Each function sets a model up and returns its step. The timm and transformers loops follow those
projects' own training and evaluation scripts, with random weights and data.
"""

import sys
import time
from collections.abc import Callable

import torch
from torch import nn

Step = Callable[[bool], None]


def host_work(seconds: float) -> None:
    """Stands for loading and preparing the next batch."""
    until = time.perf_counter() + seconds
    while time.perf_counter() < until:
        pass


def train(optimizer: torch.optim.Optimizer, loss: torch.Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def three_stalls() -> tuple[Step, int]:
    model = nn.Sequential(*[nn.Linear(2048, 2048) for _ in range(6)]).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    x, keep = torch.randn(1024, 2048).cuda(), torch.rand(1024).cuda() > 0.1
    scale, total = torch.tensor([0.5]).cuda(), torch.zeros(()).cuda()

    def step(fixed: bool) -> None:
        host_work(0.002)
        weight = scale if fixed else torch.tensor([0.5], device="cuda")
        errors = model(x * weight).square().mean(1)
        loss = (errors * keep).sum() / keep.sum() if fixed else errors[keep].mean()
        train(optimizer, loss)
        total.add_(loss.detach() if fixed else loss.item())

    return step, 40


def small_mlp() -> tuple[Step, int]:
    model = nn.Sequential(*[nn.Linear(256, 256) for _ in range(8)]).cuda()
    optimizer, x = torch.optim.Adam(model.parameters()), torch.randn(64, 256).cuda()

    def step(fixed: bool) -> None:
        loss = model(x).square().mean()
        train(optimizer, loss)
        if not fixed:
            loss.item()

    return step, 100


def prefetch_stream() -> tuple[Step, int]:
    model = nn.Sequential(*[nn.Linear(1024, 1024) for _ in range(8)]).cuda()
    optimizer, side = torch.optim.SGD(model.parameters(), lr=1e-4), torch.cuda.Stream()
    batches = [torch.randn(1024, 1024).pin_memory() for _ in range(3)]

    def step(fixed: bool) -> None:
        batches.append(batches.pop(0))
        with torch.cuda.stream(side):
            batch = batches[0].cuda(non_blocking=True)
        if fixed:
            torch.cuda.current_stream().wait_stream(side)
        else:
            torch.cuda.synchronize()
        batch.record_stream(torch.cuda.current_stream())
        train(optimizer, model(batch).square().mean())

    return step, 100


def timm_resnet50_training() -> tuple[Step, int]:
    import timm.utils

    model = timm.create_model("resnet50").cuda().to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    images = torch.randn(128, 3, 224, 224).cuda().to(memory_format=torch.channels_last)
    labels, losses = torch.randint(1000, (128,)).cuda(), timm.utils.AverageMeter()

    def step(fixed: bool) -> None:
        host_work(0.010)
        with torch.autocast("cuda", torch.bfloat16):
            loss = nn.functional.cross_entropy(model(images), labels)
        losses.update(loss.detach() if fixed else loss.item(), 128)
        train(optimizer, loss)
        if not fixed:
            torch.cuda.synchronize()

    return step, 8


def timm_vit_validation() -> tuple[Step, int]:
    import timm.utils

    model = timm.create_model("vit_small_patch16_224").cuda().eval().bfloat16()
    images, labels = torch.randn(128, 3, 224, 224).cuda().bfloat16(), torch.arange(128).cuda()
    meters = [timm.utils.AverageMeter() for _ in range(3)]

    @torch.no_grad()
    def step(fixed: bool) -> None:
        host_work(0.003)
        output = model(images)
        loss = nn.functional.cross_entropy(output, labels)
        values = (loss, *timm.utils.accuracy(output, labels, topk=(1, 5)))
        for meter, value in zip(meters, values, strict=True):
            meter.update(value if fixed else value.item(), 128)

    return step, 20


def transformers_bert_training() -> tuple[Step, int]:
    from transformers import BertConfig, BertForSequenceClassification

    model = BertForSequenceClassification(BertConfig(num_hidden_layers=4)).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)
    labels, total = torch.randint(2, (32,)).cuda(), torch.zeros(()).cuda()

    def step(fixed: bool) -> None:
        host_work(0.005)
        tokens = torch.randint(30000, (32, 128), pin_memory=fixed)
        loss = model(tokens.to("cuda", non_blocking=fixed), labels=labels).loss
        train(optimizer, loss)
        total.add_(loss.detach() if fixed else loss.item())

    return step, 12


def transformers_gpt2_scoring() -> tuple[Step, int]:
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config(n_layer=6)).cuda().eval().bfloat16()
    tokens, total = torch.randint(50000, (8, 1024)).cuda(), torch.zeros(()).cuda()

    @torch.no_grad()
    def step(fixed: bool) -> None:
        host_work(0.002)
        loss = model(tokens, labels=tokens).loss
        total.add_(loss if fixed else loss.item())

    return step, 20


def main() -> None:
    torch.set_num_threads(1)
    step, steps = globals()[sys.argv[1]]()
    step(False)
    torch.cuda.synchronize()
    print("ready", flush=True)
    for variant in sys.stdin:
        start = 0.0
        for index in range(-2, steps):
            if index == 0:
                torch.cuda.synchronize()
                start = time.perf_counter()
            step(variant.strip() == "fixed")
        torch.cuda.synchronize()
        print((time.perf_counter() - start) / steps * 1e6, flush=True)


if __name__ == "__main__":
    main()
