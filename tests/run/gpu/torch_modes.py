"""One readback a step in each way of running PyTorch: eager, compiled, graph, profiled, workers."""

import sys

import torch

MODE = sys.argv[1]
STEPS = 30
dev = torch.device("cuda")
torch.manual_seed(0)
model = torch.nn.Sequential(*[torch.nn.Linear(256, 256) for _ in range(6)]).to(dev)
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
x = torch.ones(64, 256, device=dev)


def loss_of(batch):
    return model(batch).relu().square().mean()


def train(forward, batch):
    optimizer.zero_grad()
    loss = forward(batch)
    loss.backward()
    optimizer.step()
    return loss


def capture():
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            train(loss_of, x)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = train(loss_of, x)
    return lambda _: (graph.replay(), loss)[1]


def run(step, batches):
    losses = []
    for batch in batches:
        losses.append(step(batch).item())  # expect: readback
    print(f"loss={losses[-1]:.6e}")


if MODE == "graph":
    run(capture(), [x] * STEPS)
elif MODE == "workers":
    data = torch.utils.data.DataLoader(
        torch.ones(8 * STEPS, 256), 8, num_workers=2, pin_memory=True
    )
    run(lambda batch: train(loss_of, batch.to(dev, non_blocking=True)), data)
elif MODE == "profiled":
    with torch.profiler.profile(with_stack=True) as profile:
        run(lambda batch: train(loss_of, batch), [x] * STEPS)
    print("kernels:", sum(e.device_type.name == "CUDA" for e in profile.events()))
else:
    forward = torch.compile(loss_of) if MODE == "compiled" else loss_of
    run(lambda batch: train(forward, batch), [x] * STEPS)
