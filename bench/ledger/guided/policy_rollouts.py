"""A policy gradient: sixteen moves in a simulator that NumPy steps, then an update."""

import numpy as np
import torch
from turns import Turn

random = np.random.default_rng(0)
dynamics = random.standard_normal((64, 64)) / 8


def simulate(state: np.ndarray, actions: np.ndarray) -> np.ndarray:
    for _ in range(10):
        state = np.sin(state @ dynamics + actions[:, None])  # expect: host-work
    return state


policy = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.Tanh(), torch.nn.Linear(256, 4))
optimizer = torch.optim.Adam(policy.cuda().parameters(), lr=3e-4)
state = random.standard_normal((128, 64))
turn = Turn(20, torch.cuda.synchronize)
for _ in range(turn.steps):
    chances, rewards = [], []
    for _ in range(16):
        seen = torch.as_tensor(state, dtype=torch.float32, device="cuda")
        choice = torch.distributions.Categorical(logits=policy(seen), validate_args=False)
        actions = choice.sample()
        chances.append(choice.log_prob(actions))
        state = simulate(state, actions.cpu().numpy())
        rewards.append(state[:, 0])
    returns = torch.tensor(np.cumsum(rewards[::-1], 0)[::-1].copy(), device="cuda")
    optimizer.zero_grad()
    (-torch.stack(chances) * returns).mean().backward()
    optimizer.step()
    turn.tick()
