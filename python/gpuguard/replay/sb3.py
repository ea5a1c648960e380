"""For Stable-Baselines3, as its replay_buffer_class. See docs/replay-trainers.md."""

from typing import Any

import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common import buffers
from stable_baselines3.common.type_aliases import DictReplayBufferSamples, ReplayBufferSamples
from stable_baselines3.common.utils import get_device

from . import _adapters, _library, buffer
from .batch import Batch
from .settings import Episodes, Frames, whole

_WHOLE = "all"  # the one part of an observation that is no dict


def _stored_type(space: Any) -> str:
    """Policies work in float32 at most."""
    name = np.dtype(space.dtype).name
    return "float32" if name == "float64" else name if name in _library.DTYPES else "int64"


class ReplayBuffer(buffers.ReplayBuffer):
    """Stands in for SB3's ReplayBuffer, DictReplayBuffer and NStepReplayBuffer.

    `frame_stack` is the number of frames along each observation's first axis; each is then stored
    once. Other `settings`, such as `alpha` and `max_batch`, go to gpuguard's ReplayBuffer.
    """

    def __init__(
        self,
        buffer_size: int,
        observation_space: Any,
        action_space: Any,
        device: Any = "auto",
        n_envs: int = 1,
        optimize_memory_usage: bool = False,
        handle_timeout_termination: bool = True,
        *,
        n_steps: int = 1,
        gamma: float | None = None,
        frame_stack: int | None = None,
        pad: str = "zeros",
        **settings: Any,
    ) -> None:
        # The class between would allocate its arrays on the host.
        buffers.BaseBuffer.__init__(
            self, buffer_size, observation_space, action_space, device, n_envs
        )
        self.pos: int = 0
        self.buffer_size = max(buffer_size // n_envs, 1)
        self.optimize_memory_usage = optimize_memory_usage
        self.handle_timeout_termination = handle_timeout_termination
        self.dones: Any = {}  # SB3 marks a reset here; we see it in the next observation
        self._stack = whole("frame_stack", frame_stack) if frame_stack else None
        self._pad = pad
        self._is_dict = isinstance(self.obs_shape, dict)
        self._shapes = self._parts(self.obs_shape)
        self._last: dict[str, Any] | None = None  # each environment's latest next observation
        self._ended = np.ones(n_envs, bool)
        self._episode = np.zeros(n_envs, np.int32)
        shares_frames = optimize_memory_usage or frame_stack
        self._settings = {
            "capacity": self.buffer_size * n_envs,
            "columns": self._columns(),
            "episodes": Episodes(n_envs, "terminated", episode_id="episode"),
            "n_step": _adapters.n_step_for(n_steps, gamma),
            "frames": Frames("obs", self._stack, pad=pad) if shares_frames else None,
            "framework": "torch",
            "seed": np.random.randint(2**31),  # SB3 seeds NumPy
            **settings,
        }
        self.buffer = self._open()

    def _open(self) -> buffer.ReplayBuffer:
        return buffer.ReplayBuffer(device=_adapters.place_for(self.device), **self._settings)

    def _with_room_for(self, batch_size: int) -> buffer.ReplayBuffer:
        if batch_size > self.buffer.max_batch:
            self._settings["max_batch"] = batch_size
            self.buffer = _adapters.moved(self.buffer, self._open())
        return self.buffer

    def _parts(self, observation: Any) -> dict[str, Any]:
        return dict(observation.items()) if self._is_dict else {_WHOLE: observation}

    def _columns(self) -> dict[str, Any]:
        obs = {}
        for key, space in self._parts(self.observation_space).items():
            shape = self._shapes[key]
            if self._stack and (not shape or shape[0] % self._stack):
                raise ValueError(f"observations of shape {shape} are not {self._stack} frames")
            shape = (shape[0] // self._stack, *shape[1:]) if self._stack else shape
            obs[key] = (shape, _stored_type(space))
        return {
            "obs": obs,
            "next_obs": obs,
            "action": ((self.action_dim,), _stored_type(self.action_space)),
            "reward": ((1,), "float32"),
            "terminated": ((1,), "float32"),
            "episode": ((), "int32"),
        }

    def _rows(self, observation: Any) -> dict[str, Any]:
        """With an axis for the stack, if there is one."""
        rows = {}
        for key, values in self._parts(observation).items():
            shape = self._settings["columns"]["obs"][key][0]
            rows[key] = np.reshape(values, (self.n_envs, self._stack or 1, *shape))
        return rows

    def _starts(self, obs: dict[str, Any]) -> Any:
        """Which environments begin an episode, as they also do when learn() resets them."""
        starts = self._ended.copy()
        for key, last in (self._last or {}).items():
            starts |= (obs[key] != last).reshape(self.n_envs, -1).any(1)
        return starts

    def _check_stacks(self, obs: dict[str, Any], after: dict[str, Any], starts: Any) -> None:
        for key, stacks in obs.items():
            padding = 0 if self._pad == "zeros" else stacks[starts, -1:]
            padded = (stacks[starts, :-1] == padding).all()
            if not padded or not np.array_equal(stacks[:, 1:], after[key][:, :-1]):
                raise ValueError(
                    f"the observations are not stacks of {self._stack} frames along their first "
                    f"axis, with pad={self._pad!r} at an episode's start"
                )

    def add(
        self, obs: Any, next_obs: Any, action: Any, reward: Any, done: Any, infos: list[dict]
    ) -> None:
        obs, next_obs, done = self._rows(obs), self._rows(next_obs), np.array(done, bool)
        starts = self._starts(obs)
        if self._stack:
            self._check_stacks(obs, next_obs, starts)
        terminated = done.reshape(self.n_envs).copy()
        if self.handle_timeout_termination:
            terminated &= [not info.get("TimeLimit.truncated", False) for info in infos]
        self.buffer.add(
            obs={key: stacks[:, -1] for key, stacks in obs.items()},
            next_obs={key: stacks[:, -1] for key, stacks in next_obs.items()},
            action=np.reshape(action, (self.n_envs, self.action_dim)),
            reward=np.reshape(reward, (self.n_envs, 1)),
            terminated=terminated[:, None],
            episode=self._episode + starts,
        )
        self._episode += starts
        self._ended = done.reshape(self.n_envs)
        self._last = {key: stacks.copy() for key, stacks in next_obs.items()}
        self.pos = (self.pos + 1) % self.buffer_size
        self.full |= self.pos == 0

    def reset(self) -> None:
        super().reset()
        self.buffer.clear()

    def sample(self, batch_size: int, env: Any = None) -> Any:
        """Uniformly, as SB3's algorithms have no importance weights."""
        return self._samples(self._with_room_for(batch_size).sample(batch_size, uniform=True), env)

    def sample_by_priority(
        self, batch_size: int, beta: float | None = None, env: Any = None
    ) -> tuple[Any, Any, Any]:
        """The samples, their ids for update_priorities(), and their weights, of shape (n, 1)."""
        batch = self._with_room_for(batch_size).sample(batch_size, beta)
        return self._samples(batch, env), batch.ids.clone(), self._own(batch.weights[:, None])

    def update_priorities(self, ids: Any, errors: Any) -> None:
        self.buffer.update(ids, errors.detach().to(self.buffer.device))

    def _own(self, view: Any) -> Any:
        return view.to(self.device, copy=True)

    def _samples(self, batch: Batch, env: Any) -> Any:
        rewards = self._own(batch["reward"])
        if env is not None and env.norm_reward:
            limit = env.clip_reward * (
                1 if batch.steps is None else self._own(batch.steps[:, None])
            )
            rewards = (rewards / float(np.sqrt(env.ret_rms.var + env.epsilon))).clamp(-limit, limit)
        extras = {} if batch.steps is None else {"discounts": self._own(batch.discounts[:, None])}
        kind: Any = DictReplayBufferSamples if self._is_dict else ReplayBufferSamples
        return kind(
            self._observations(batch["obs"], env),
            self._own(batch["action"]),
            self._observations(batch["next_obs"], env),
            self._own(batch["terminated"]),
            rewards,
            **extras,
        )

    def _observations(self, views: dict[str, Any], env: Any) -> Any:
        """VecNormalize's own code would bring them to the host."""
        parts = {key: self._own(x).reshape(len(x), *self._shapes[key]) for key, x in views.items()}
        for key, moments in self._parts(env.obs_rms).items() if env and env.norm_obs else ():
            both = np.array([moments.mean, np.sqrt(moments.var + env.epsilon)], np.float32)
            mean, deviation = torch.from_numpy(both).to(self.device, non_blocking=True)
            parts[key] = ((parts[key] - mean) / deviation).clamp(-env.clip_obs, env.clip_obs)
        return parts if self._is_dict else parts[_WHOLE]

    def __getstate__(self) -> dict[str, Any]:
        """For save_replay_buffer()."""
        return vars(self) | {"buffer": _adapters.checkpoint_of(self.buffer)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, device=get_device(state["device"]))
        self.buffer = self._open()
        _adapters.restore(self.buffer, state["buffer"])


class PrioritizedDQN(DQN):
    """SB3's DQN with prioritized replay. `beta` grows to 1 over the course of learn()."""

    def __init__(self, *arguments: Any, beta: float = 0.4, **options: Any) -> None:
        self.beta = beta
        super().__init__(*arguments, **options)

    def _setup_model(self) -> None:
        self.replay_buffer_class: Any = self.replay_buffer_class or ReplayBuffer
        given: dict[str, Any] = self.replay_buffer_kwargs
        n_steps = getattr(self, "n_steps", 1)
        if n_steps == 1:
            n_steps = given.get("n_steps", 1)
        steps = {"n_steps": n_steps, "gamma": self.gamma}
        self.replay_buffer_kwargs: dict[str, Any] = given | steps
        super()._setup_model()
        self.replay_buffer_kwargs = given  # or a saved model would keep these past a change

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        beta = 1 - (1 - self.beta) * max(self._current_progress_remaining, 0)
        for _ in range(gradient_steps):
            self._learn_from(
                *self.replay_buffer.sample_by_priority(batch_size, beta, self._vec_normalize_env)
            )
        self._n_updates += gradient_steps
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")

    def _learn_from(self, samples: Any, ids: Any, weights: Any) -> None:
        discounts = getattr(samples, "discounts", None)
        if discounts is None:
            discounts = self.gamma * (1 - samples.dones)
        with torch.no_grad():
            best = self.q_net_target(samples.next_observations).amax(1, keepdim=True)
        values = self.q_net(samples.observations).gather(1, samples.actions.long())
        targets = samples.rewards + discounts * best
        self.replay_buffer.update_priorities(ids, targets - values)
        losses = torch.nn.functional.smooth_l1_loss(values, targets, reduction="none")
        self.policy.optimizer.zero_grad()
        (weights * losses).mean().backward()
        torch.nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
        self.policy.optimizer.step()
