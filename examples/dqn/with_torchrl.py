"""TorchRL's collector and DQN loss learn Gymnasium's CartPole from gpuguard's replay buffer.

PYTHONPATH=build/python python examples/dqn/with_torchrl.py
"""

import argparse

import torch
from gpuguard.replay.torchrl import TensorDictPrioritizedReplayBuffer
from tensordict.nn import TensorDictSequential
from torchrl.collectors import Collector
from torchrl.data import LazyTensorStorage
from torchrl.envs import GymEnv
from torchrl.modules import MLP, EGreedyModule, QValueActor
from torchrl.objectives import DQNLoss, SoftUpdate

TASK = "CartPole-v1"


@torch.no_grad()
def score(policy: QValueActor, device: str, seed: int) -> float:
    env = GymEnv(TASK, device=device)
    env.set_seed(seed)
    return sum(len(env.rollout(500, policy)) for _ in range(5)) / 5


def main() -> None:
    parser = argparse.ArgumentParser(description=f"Trains DQN on {TASK}.")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--steps", type=int, default=8000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    env = GymEnv(TASK, device=options.device)
    env.set_seed(options.seed)
    network = MLP(4, 2, num_cells=[64, 64], activation_class=torch.nn.ReLU, device=options.device)
    policy = QValueActor(network, spec=env.action_spec)
    explorer = EGreedyModule(env.action_spec, eps_end=0.05, annealing_num_steps=options.steps // 3)
    loss = DQNLoss(policy, loss_function="smooth_l1", double_dqn=True)
    loss.make_value_estimator(gamma=0.99)
    target, optimizer = SoftUpdate(loss, tau=0.03), torch.optim.Adam(loss.parameters(), 2e-3)
    buffer = TensorDictPrioritizedReplayBuffer(
        storage=LazyTensorStorage(50_000, device=options.device),
        alpha=0.6,
        beta=0.4,
        batch_size=128,
        n_steps=5,
        gamma=0.99,
    )
    print(f"mean return before training: {score(policy, options.device, options.seed):.1f}")
    acting = TensorDictSequential(policy, explorer.to(options.device))
    for steps in Collector(env, acting, frames_per_batch=100, total_frames=options.steps):
        buffer.extend(steps)
        explorer.step(len(steps))
        for _ in range(20):
            batch = buffer.sample()
            optimizer.zero_grad()
            loss(batch)["loss"].backward()
            optimizer.step()
            buffer.update_tensordict_priority(batch)
            target.step()
    print(f"mean return after training: {score(policy, options.device, options.seed):.1f}")


if __name__ == "__main__":
    main()
