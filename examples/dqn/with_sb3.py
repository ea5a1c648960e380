"""Stable-Baselines3's DQN learns Gymnasium's CartPole from gpuguard's replay buffer.

PYTHONPATH=build/python python examples/dqn/with_sb3.py
"""

import argparse

import gymnasium
from gpuguard.replay.sb3 import PrioritizedDQN, ReplayBuffer
from stable_baselines3 import DQN
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

TASK = "CartPole-v1"


def main() -> None:
    parser = argparse.ArgumentParser(description=f"Trains DQN on {TASK}.")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--steps", type=int, default=16_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--uniform", action="store_true", help="use SB3's own DQN, unchanged")
    options = parser.parse_args()
    model = (DQN if options.uniform else PrioritizedDQN)(
        "MlpPolicy",
        make_vec_env(TASK, n_envs=8, seed=options.seed),
        replay_buffer_class=ReplayBuffer,
        replay_buffer_kwargs={"n_steps": 5, "gamma": 0.99},
        n_steps=5,
        buffer_size=50_000,
        batch_size=128,
        learning_rate=2e-3,
        learning_starts=500,
        train_freq=1,
        target_update_interval=250,
        exploration_fraction=0.3,
        device=options.device,
        seed=options.seed,
    )
    judge = Monitor(gymnasium.make(TASK))
    judge.reset(seed=options.seed)
    print(f"mean return before training: {evaluate_policy(model, judge, 5)[0]:.1f}")
    model.learn(options.steps)
    print(f"mean return after training: {evaluate_policy(model, judge, 5)[0]:.1f}")


if __name__ == "__main__":
    main()
