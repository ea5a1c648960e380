"""Times sample + gather + update on the GPU, beside the same step written in PyTorch.

PYTHONPATH=build/python python bench/replay/on_gpu.py
"""

import peers
import torch
from gpuguard.replay import ReplayBuffer
from peers import ALPHA, BETA, EPS
from timing import Step, compare, in_graph, microseconds, report

WIDTHS = {"obs": 56, "next_obs": 56, "action": 1, "reward": 1, "done": 1}


def our_buffer(columns: dict[str, torch.Tensor]) -> ReplayBuffer:
    count = len(next(iter(columns.values())))
    layout = {name: (rows.shape[1:], rows.dtype) for name, rows in columns.items()}
    buffer = ReplayBuffer(count, layout, alpha=ALPHA, eps=EPS)
    buffer.add(columns)
    buffer.update(torch.arange(count, device="cuda"), torch.randn(count, device="cuda"))
    return buffer


def our_step(buffer: ReplayBuffer, errors: torch.Tensor) -> Step:
    size = len(errors)
    return lambda: buffer.update(buffer.sample(size, beta=BETA).ids, errors)


def pytorch_step(columns: dict[str, torch.Tensor], errors: torch.Tensor) -> Step:
    count, size = len(columns["obs"]), len(errors)
    priorities = (torch.randn(count, device="cuda").abs() + EPS) ** ALPHA
    strata = torch.arange(size, device="cuda")

    def step() -> object:
        sums = priorities.cumsum(0)
        targets = (strata + torch.rand(size, device="cuda")) * (sums[-1] / size)
        ids = torch.searchsorted(sums, targets).clamp_(max=count - 1)
        weights = (priorities[ids] * (count / sums[-1])) ** -BETA
        batch = [rows[ids] for rows in columns.values()], weights / weights.max()
        priorities[ids] = (errors.abs() + EPS) ** ALPHA
        return batch

    return step


def compare_steps(count: int, size: int) -> None:
    columns = {name: torch.randn(count, width, device="cuda") for name, width in WIDTHS.items()}
    buffer, errors = our_buffer(columns), torch.randn(size, device="cuda")
    ours, theirs = our_step(buffer, errors), pytorch_step(columns, errors)
    print(f"{count:,} entries, batch {size}")
    compare(ours, theirs)
    beyond = buffer.status().memory_bytes / count - 4 * sum(WIDTHS.values())
    print(f"  memory beyond the columns   {beyond:8.2f} bytes an entry")


def compare_peers(count: int, size: int) -> None:
    columns = {name: torch.randn(count, width, device="cuda") for name, width in WIDTHS.items()}
    errors = torch.randn(size, device="cuda")
    ours = microseconds(our_step(our_buffer(columns), errors), 1000)
    print(f"{count:,} entries, batch {size}, beside other buffers")
    if peers.installed("cpprb"):
        on_host = {name: rows.cpu().numpy() for name, rows in columns.items()}
        theirs = microseconds(peers.cpprb_step(on_host, errors.cpu().numpy()), 100)
        report("eager; cpprb on the host", ours, theirs, "cpprb")
    if peers.installed("torchrl"):
        report("eager", ours, microseconds(peers.torchrl_step(columns, errors), 30), "TorchRL")


def compare_gather(count: int = 100_000, size: int = 1024) -> None:
    """The copy reads a different stretch each time, so that neither finds its rows in the cache."""
    images = torch.randint(256, (count, 4, 84, 84), dtype=torch.uint8, device="cuda")
    buffer, copy = our_buffer({"image": images}), torch.empty_like(images[:size])
    stretches = iter(images.split(size))
    ours = in_graph(lambda: buffer.sample(size, beta=BETA), 20, 400)
    theirs = in_graph(lambda: copy.copy_(next(stretches)), 20, 400)
    print(f"{count:,} images of {images[0].numel():,} bytes, batch {size}")
    print(f"  sample + gather {ours:.2f} us, a plain copy {theirs:.2f} us: {theirs / ours:.0%}")


def show_floor() -> None:
    """What a step of two kernels would take if they did next to nothing."""
    one = torch.zeros(1, device="cuda")
    floor = in_graph(lambda: one.add_(1).add_(1), 1, 1000)
    print(f"a graph of two kernels of one thread each: {floor:.2f} us")


def main() -> None:
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    show_floor()
    compare_steps(1_000_000, 256)
    compare_steps(10_000_000, 1024)
    compare_gather()
    compare_peers(1_000_000, 256)


if __name__ == "__main__":
    main()
