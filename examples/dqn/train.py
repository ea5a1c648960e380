"""Double DQN balances a pole on a cart, with nothing leaving the GPU until the final score.

    PYTHONPATH=build/python build/gpuguard run -- python examples/dqn/train.py

The carts, the replay buffer and the network all live on the device, so one step of acting and
learning can be captured in a CUDA graph and replayed.
"""

import argparse
import copy
from collections.abc import Callable

import torch
from gpuguard.replay import Episodes, NStep, ReplayBuffer
from torch import Tensor, nn

CARTS = 64
TIME_LIMIT = 200
WARM_UP_STEPS = 3
COLUMNS = {
    "obs": ((4,), "float32"),
    "action": ((), "int64"),
    "reward": ((), "float32"),
    "next_obs": ((4,), "float32"),
    "fell": ((), "bool"),
    "timed_out": ((), "bool"),
}


def starting_states(device: str) -> Tensor:
    return torch.empty(CARTS, 4, device=device).uniform_(-0.05, 0.05)


def push(state: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
    """The cart-pole of Barto, Sutton and Anderson (1983), 20 ms on, and whether it has failed."""
    _, speed, angle, spin = state.unbind(1)
    sin, cos = angle.sin(), angle.cos()
    drive = (20.0 * action - 10 + 0.05 * spin**2 * sin) / 1.1
    spin_rate = (9.8 * sin - cos * drive) / (0.5 * (4 / 3 - 0.1 * cos**2 / 1.1))
    acceleration = drive - 0.05 * spin_rate * cos / 1.1
    state = state + 0.02 * torch.stack([speed, acceleration, spin, spin_rate], 1)
    return state, (state[:, 0].abs() > 2.4) | (state[:, 2].abs() > 0.21)


class Trainer:
    def __init__(self, device: str, steps: int, seed: int) -> None:
        self.device = device
        self.network = nn.Sequential(
            nn.Linear(4, 128, device=device),
            nn.ReLU(),
            nn.Linear(128, 128, device=device),
            nn.ReLU(),
            nn.Linear(128, 2, device=device),
        )
        self.target = copy.deepcopy(self.network).requires_grad_(False)
        self.optimizer = torch.optim.Adam(
            self.network.parameters(), 1e-3, fused=True, capturable=device != "cpu"
        )
        self.buffer = ReplayBuffer(
            100_000,
            COLUMNS,
            device=device,
            seed=seed,
            episodes=Episodes(CARTS, terminated="fell", truncated="timed_out"),
            n_step=NStep(5, gamma=0.99),
        )
        self.buffer.set_beta(0.4, increment=0.6 / steps)
        self.state = starting_states(device)
        self.age = torch.zeros(CARTS, device=device)
        self.reward = torch.full((CARTS,), 0.1, device=device)
        self.exploration = torch.linspace(0, 0.6, CARTS, device=device)

    @torch.no_grad()
    def act(self) -> None:
        explores = torch.rand_like(self.exploration) < self.exploration
        greedy = self.network(self.state).argmax(1)
        action = torch.where(explores, torch.randint_like(greedy, 2), greedy)
        after, fell = push(self.state, action)
        timed_out = self.age.add_(1) >= TIME_LIMIT
        self.buffer.add(
            obs=self.state,
            action=action,
            reward=self.reward,
            next_obs=after,
            fell=fell,
            timed_out=timed_out,
        )
        ended = fell | timed_out
        self.state.copy_(torch.where(ended[:, None], starting_states(self.device), after))
        self.age.masked_fill_(ended, 0)

    def learn(self) -> None:
        batch = self.buffer.sample(256)
        with torch.no_grad():
            best = self.network(batch["next_obs"]).argmax(1, keepdim=True)
            future = self.target(batch["next_obs"]).gather(1, best)[:, 0]
        value = self.network(batch["obs"]).gather(1, batch["action"][:, None])[:, 0]
        errors = batch["reward"] + batch.discounts * future - value
        self.buffer.update(batch.ids, errors)
        self.optimizer.zero_grad()
        (batch.weights * errors**2).mean().backward()
        self.optimizer.step()
        for slow, fast in zip(self.target.parameters(), self.network.parameters(), strict=True):
            slow.lerp_(fast.detach(), 0.02)

    def step(self) -> None:
        self.act()
        self.learn()

    @torch.no_grad()
    def score(self) -> Tensor:
        """For how many steps the greedy policy keeps a pole up, on average."""
        state = starting_states(self.device)
        standing, steps = torch.ones_like(self.age), torch.zeros_like(self.age)
        for _ in range(TIME_LIMIT):
            state, fell = push(state, self.network(state).argmax(1))
            steps += standing.masked_fill_(fell, 0)
        return steps.mean()


def captured(step: Callable[[], None]) -> Callable[[], None]:
    for _ in range(WARM_UP_STEPS):
        step()
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.graph(graph, stream=stream):
        step()
    # PyTorch sets up the graph's random state on that stream, and each replay writes it again.
    torch.cuda.current_stream().wait_stream(stream)
    return graph.replay


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains DQN on a cart-pole.")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--eager", action="store_true", help="don't capture a CUDA graph")
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    trainer = Trainer(options.device, options.steps, options.seed)
    untrained = trainer.score()
    step = trainer.step if options.eager or options.device == "cpu" else captured(trainer.step)
    for _ in range(options.steps):
        step()
    before, after = torch.stack([untrained, trainer.score()]).tolist()
    print(f"steps balanced, of {TIME_LIMIT}, before training: {before:.1f}")
    print(f"steps balanced, of {TIME_LIMIT}, after training: {after:.1f}")


if __name__ == "__main__":
    main()
