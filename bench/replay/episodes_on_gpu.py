"""Times prioritized steps of stacked frames and of sequences, beside the same in PyTorch.

PYTHONPATH=build/python python bench/replay/episodes_on_gpu.py

The baseline is given each step's place in its episode ready-made, and its rows are first checked
against the buffer's. It has one long track, and never has to wrap around.
"""

import peers
import torch
from gpuguard.replay import Episodes, Frames, NStep, ReplayBuffer, Sequences
from peers import ALPHA, BETA, EPS
from timing import Step, compare, in_graph, microseconds, report
from torch import Tensor

COUNT, EPISODE = 1_000_000, 1000
STACK, N_STEP, GAMMA = 4, 3, 0.99
BURN_IN, LENGTH, STRIDE = 40, 80, 40


def span(first: int, end: int) -> Tensor:
    return torch.arange(first, end, device="cuda")


def random(*shape: int) -> Tensor:
    return torch.randn(shape, device="cuda")


class Priorities:
    def __init__(self, count: int, size: int) -> None:
        self.values, self.strata = (random(count).abs() + EPS) ** ALPHA, span(0, size)

    def draw(self) -> tuple[Tensor, Tensor]:
        sums, size = self.values.cumsum(0), len(self.strata)
        targets = (self.strata + torch.rand(size, device="cuda")) * (sums[-1] / size)
        drawn = torch.searchsorted(sums, targets).clamp_(max=len(sums) - 1)
        weights = self.values[drawn] ** -BETA
        return drawn, weights / weights.max()

    def update(self, drawn: Tensor, errors: Tensor) -> None:
        self.values[drawn] = (errors.abs() + EPS) ** ALPHA


def filled(
    columns: dict[str, Tensor], capacity: int, **settings: object
) -> tuple[ReplayBuffer, Tensor]:
    layout = {name: (rows.shape[1:], rows.dtype) for name, rows in columns.items()}
    buffer = ReplayBuffer(capacity, layout, episodes=Episodes(1, "done"), **settings)  # type: ignore[arg-type]
    buffer.add(columns)
    ids = torch.frombuffer(buffer.ids(), dtype=torch.int64).cuda()
    buffer.update(ids, random(len(ids)))
    return buffer, ids


def our_step(buffer: ReplayBuffer, errors: Tensor) -> Step:
    return lambda: buffer.update(buffer.sample(len(errors), BETA).ids, errors)


class Stacks:
    """Atari: a million frames, in stacks of 4, with 3-step returns."""

    def __init__(self) -> None:
        self.frames = torch.randint(256, (COUNT + 1, 84, 84), dtype=torch.uint8, device="cuda")
        self.age = span(0, COUNT) % EPISODE
        self.left = EPISODE - self.age
        self.columns = {"action": span(0, COUNT), "reward": random(COUNT), "done": self.left == 1}
        self.back, self.ahead = span(1 - STACK, 1), span(0, N_STEP)
        self.gammas = GAMMA**self.ahead

    def gather(self, drawn: Tensor) -> dict[str, Tensor]:
        steps, first = self.left[drawn].clamp_(max=N_STEP), (drawn - self.age[drawn])[:, None]
        rewards = self.columns["reward"][(drawn[:, None] + self.ahead).clamp_(max=COUNT - 1)]
        after = drawn + steps
        done = self.columns["done"][after - 1]
        return {
            "obs": self.frames[torch.maximum(drawn[:, None] + self.back, first)],
            "next_obs": self.frames[torch.maximum(after[:, None] + self.back, first)],
            "action": self.columns["action"][drawn],
            "reward": (rewards * self.gammas * (self.ahead < steps[:, None])).sum(1),
            "done": done,
            "discounts": GAMMA**steps * ~done,
        }

    def compare(self, sizes: list[int]) -> None:
        rows = {"obs": self.frames[:-1], "next_obs": self.frames[1:], **self.columns}
        settings = {"frames": Frames("obs", STACK), "n_step": NStep(N_STEP, GAMMA)}
        buffer, ids = filled(rows, COUNT + COUNT // EPISODE, max_batch=max(sizes), **settings)
        probe = span(0, 2000) * 499
        batch = buffer.get(ids[probe])
        torch.testing.assert_close({**batch, "discounts": batch.discounts}, self.gather(probe))
        print(f"{COUNT:,} frames of 84 x 84 take {buffer.status().memory_bytes / 1e9:.2f} GB")
        for size in sizes:
            print(f"stacks of {STACK}, {N_STEP}-step returns, batch {size}")
            compare(our_step(buffer, random(size)), self.step(random(size)))
        one = {name: values[:1] for name, values in rows.items()}
        print(f"  adding a step, in a graph   {in_graph(lambda: buffer.add(one), 20, 200):8.2f} us")

    def step(self, errors: Tensor) -> Step:
        priorities = Priorities(COUNT, len(errors))

        def step() -> object:
            drawn, weights = priorities.draw()
            priorities.update(drawn, errors)
            return self.gather(drawn), weights

        return step


class Slices:
    """As in R2D2: 40 steps of burn-in and 80 to learn from, every 40 steps."""

    def __init__(self) -> None:
        self.age = span(0, COUNT) % EPISODE
        self.columns = {"obs": random(COUNT, 56), "action": span(0, COUNT), "reward": random(COUNT)}
        self.columns["done"] = self.age == EPISODE - 1
        self.starts, self.offsets = span(0, COUNT)[self.age % STRIDE == 0], span(-BURN_IN, LENGTH)

    def gather(self, starts: Tensor) -> dict[str, Tensor]:
        ages = self.age[starts][:, None] + self.offsets
        mask = (ages >= 0) & (ages < EPISODE)
        steps = (starts[:, None] + self.offsets) * mask
        return {"mask": mask} | {
            name: rows[steps] * (mask[..., None] if rows.ndim > 1 else mask)
            for name, rows in self.columns.items()
        }

    def compare(self, sizes: list[int]) -> None:
        buffer, ids = filled(self.columns, COUNT, sequences=Sequences(LENGTH, BURN_IN, STRIDE))
        batch = buffer.get(ids[:2000])
        torch.testing.assert_close({**batch, "mask": batch.mask}, self.gather(self.starts[:2000]))
        for size in sizes:
            print(f"sequences of {BURN_IN} + {LENGTH} steps of 56 floats, batch {size}")
            errors = random(size, LENGTH)
            compare(our_step(buffer, errors), self.step(errors))
        if peers.installed("torchrl"):
            ours = microseconds(lambda: buffer.sample(sizes[0], uniform=True), 1000)
            theirs = microseconds(self.torchrl_sample(sizes[0]), 10)
            report(f"eager, uniform, batch {sizes[0]}", ours, theirs, "TorchRL")

    def step(self, errors: Tensor) -> Step:
        priorities = Priorities(len(self.starts), len(errors))

        def step() -> object:
            drawn, weights = priorities.draw()
            batch = self.gather(self.starts[drawn])
            real = batch["mask"][:, BURN_IN:]
            sizes = errors.abs() * real
            priorities.update(drawn, 0.9 * sizes.amax(1) + 0.1 * sizes.sum(1) / real.sum(1))
            return batch, weights

        return step

    def torchrl_sample(self, size: int) -> Step:
        from tensordict import TensorDict
        from torchrl.data import LazyTensorStorage, SliceSampler, TensorDictReplayBuffer

        sampler = SliceSampler(slice_len=BURN_IN + LENGTH, end_key="done", cache_values=True)
        storage = LazyTensorStorage(COUNT, device="cuda")
        buffer = TensorDictReplayBuffer(storage=storage, sampler=sampler)
        buffer.extend(TensorDict(self.columns, [COUNT], device="cuda"))
        return lambda: buffer.sample(size * (BURN_IN + LENGTH))


def main() -> None:
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    Stacks().compare([32, 256])
    Slices().compare([64, 256])


if __name__ == "__main__":
    main()
