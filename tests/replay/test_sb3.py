"""The adapter for Stable-Baselines3, beside SB3's own buffers and inside its algorithms."""

import pickle

import numpy as np
import pytest

sb3 = pytest.importorskip("stable_baselines3")

import gymnasium  # noqa: E402
import torch  # noqa: E402
from gpuguard.replay.sb3 import PrioritizedDQN, ReplayBuffer  # noqa: E402
from gymnasium import spaces  # noqa: E402
from stable_baselines3.common import buffers  # noqa: E402
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize  # noqa: E402

VECTOR, IMAGE = spaces.Box(-9, 9, (3,), np.float64), spaces.Box(0, 255, (8, 8, 1), np.uint8)
MIXED = spaces.Dict(vector=VECTOR, image=IMAGE, kind=spaces.Discrete(4))
ENVS, STEPS = 2, 60


class Noise(gymnasium.Env):
    """Random observations and ends. No two steps have the same action, which tells rows apart."""

    action_space = spaces.Box(-1, 1, (1,), np.float32)

    def __init__(self, space):
        self.observation_space = space

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        reward, terminated, truncated = self.np_random.random(3)
        return self.observation_space.sample(), reward, terminated < 0.1, truncated < 0.1, {}


def collected(space, wrap, target, **options):
    """An algorithm's buffer, and SB3's own, which has seen the same calls."""
    env = wrap(DummyVecEnv([lambda: Noise(space)] * ENVS))
    model = sb3.TD3(
        "MultiInputPolicy" if isinstance(space, spaces.Dict) else "MlpPolicy",
        env,
        buffer_size=400,
        learning_starts=1000,
        replay_buffer_class=ReplayBuffer,
        policy_kwargs={"net_arch": [4], "features_extractor_class": flatten_for(space)},
        device=target,
        seed=0,
        **options,
    )
    steps = options.get("replay_buffer_kwargs", {}).get("n_steps")
    kind = buffers.DictReplayBuffer if isinstance(space, spaces.Dict) else buffers.ReplayBuffer
    kind, extras = (buffers.NStepReplayBuffer, {"n_steps": steps}) if steps else (kind, {})
    own = kind(400, model.observation_space, model.action_space, target, ENVS, **extras)
    add = model.replay_buffer.add
    model.replay_buffer.add = lambda *step: (add(*step), own.add(*step))
    model.learn(ENVS * STEPS)
    del model.replay_buffer.add
    return model, own


def flatten_for(space):
    if not isinstance(space, spaces.Dict):
        return sb3.common.torch_layers.FlattenExtractor

    class Flatten(sb3.common.torch_layers.BaseFeaturesExtractor):
        def __init__(self, space):
            super().__init__(space, 1)

    return Flatten


def rows_of(buffer, env=None):
    samples = [buffer.sample(1000, env)._asdict() for _ in range(3)]
    found = {}
    for sample in samples:
        if sample.get("discounts") is not None:
            sample["discounts"] *= 1 - sample["dones"]
        flat = {}
        for name, value in sample.items():
            parts = value if isinstance(value, dict) else {} if value is None else {"": value}
            flat |= {name + key: part.cpu() for key, part in parts.items()}
        for i, action in enumerate(flat["actions"][:, 0].tolist()):
            if action not in found:
                found[action] = {name: values[i] for name, values in flat.items()}
    assert len(found) == ENVS * STEPS
    return found


def unwrapped(env):
    return env


@pytest.mark.parametrize(
    "space, wrap, options",
    [
        (VECTOR, unwrapped, {}),
        (spaces.Discrete(5), unwrapped, {}),
        (MIXED, unwrapped, {"optimize_memory_usage": True}),
        (VECTOR, unwrapped, {"replay_buffer_kwargs": {"n_steps": 3, "gamma": 0.99}}),
        (VECTOR, VecNormalize, {}),
        (
            spaces.Dict(vector=VECTOR, kind=MIXED["kind"]),
            lambda env: VecNormalize(env, norm_obs_keys=["vector"]),
            {},
        ),
        (
            IMAGE,
            lambda env: VecFrameStack(env, 4),
            {"replay_buffer_kwargs": {"frame_stack": 4, "n_steps": 3, "gamma": 0.99}},
        ),
    ],
)
def test_samples_are_those_of_sb3s_own_buffer(target, space, wrap, options):
    model, own = collected(space, wrap, target, **options)
    env, ours = model.get_vec_normalize_env(), pickle.loads(pickle.dumps(model.replay_buffer))
    expected = rows_of(own, env)
    for action, row in rows_of(ours, env).items():
        torch.testing.assert_close(row, expected[action], check_dtype=False, rtol=1e-5, atol=1e-5)
    assert (ours.size(), ours.full) == (own.size(), own.full)


def test_what_is_no_stack_of_frames_is_refused(target):
    with pytest.raises(ValueError, match="not stacks of 3 frames"):
        collected(VECTOR, unwrapped, target, replay_buffer_kwargs={"frame_stack": 3})


def test_n_steps_without_a_gamma_are_refused(target):
    with pytest.raises(ValueError, match="n_steps=3 needs a gamma"):
        collected(VECTOR, unwrapped, target, gamma=0.5, replay_buffer_kwargs={"n_steps": 3})


@pytest.mark.parametrize("steps", [{"n_steps": 3}, {"replay_buffer_kwargs": {"n_steps": 3}}])
def test_prioritized_dqn_discounts_by_its_own_gamma(target, steps):
    options = {"gamma": 0.5, "buffer_size": 50, "device": target, "seed": 0}
    model = PrioritizedDQN("MlpPolicy", "CartPole-v1", **options, **steps).learn(4)
    first = model.replay_buffer.buffer.get([0])
    assert (first["reward"].item(), first.discounts.item()) == (1.75, 0.125)


def test_returns_stop_where_the_environment_was_reset(target):
    buffer = ReplayBuffer(
        9, spaces.Box(0, 99, (1,)), spaces.Discrete(2), target, n_steps=3, gamma=1
    )
    for obs in (0, 1, 50, 51):
        buffer.add(np.array([[obs]]), np.array([[obs + 1]]), np.array([0]), [1], [False], [{}])
    assert buffer.sample_by_priority(4)[0].rewards[:, 0].tolist() == [2, 1, 2, 1]
    buffer.reset()
    assert buffer.size() == len(buffer.buffer) == 0


@pytest.mark.filterwarnings("ignore:The last trajectory")
@pytest.mark.parametrize(
    "algorithm, task",
    [(sb3.DQN, "CartPole-v1"), (PrioritizedDQN, "CartPole-v1"), (sb3.SAC, "Pendulum-v1")],
)
def test_algorithms_train_save_and_go_on(target, tmp_path, algorithm, task):
    options = {"replay_buffer_class": ReplayBuffer, "optimize_memory_usage": True}
    options |= {"buffer_size": 200, "learning_starts": 30, "batch_size": 8, "device": target}
    model = algorithm("MlpPolicy", task, policy_kwargs={"net_arch": [8]}, seed=0, **options).learn(
        40
    )
    model.save(tmp_path / "model")
    model.save_replay_buffer(tmp_path / "replay")
    model = algorithm.load(tmp_path / "model", gymnasium.make(task), device=target)
    model.load_replay_buffer(tmp_path / "replay")
    buffer = model.learn(40).replay_buffer.buffer
    assert buffer.status().size == 80 and buffer.status().samples > 2
    assert (len(set(buffer.priorities())) > 1) == (algorithm is PrioritizedDQN)


@pytest.mark.parametrize("algorithm", [sb3.DQN, PrioritizedDQN])
def test_a_batch_of_any_size_keeps_the_entries(target, algorithm):
    options = {"replay_buffer_class": ReplayBuffer, "buffer_size": 200, "learning_starts": 30}
    model = algorithm("MlpPolicy", "CartPole-v1", batch_size=1500, device=target, seed=0, **options)
    replay = model.learn(40).replay_buffer
    assert replay.buffer.status().size == 40 and len(replay.sample(3000).actions) == 3000


def test_the_example_learns(example_scores):
    before, after = example_scores("with_sb3.py")
    assert after > max(100, before + 50)
