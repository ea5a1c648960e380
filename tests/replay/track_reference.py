"""Environments, frames and sequences as lists of episodes, which keep every row whole."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(eq=False)
class Step:
    row: dict
    episode: list = field(repr=False)
    index: int  # in its episode
    place: int  # in its environment's ring, were that endless
    priority: float | None = None  # from when it can be drawn


class TrackReference:
    """Its columns are obs, next_obs, reward, terminated, truncated and any others."""

    def __init__(self, capacity, episodes, frames, sequences, n_step):
        self.envs, self.frames, self.sequences = episodes.num_envs, frames, sequences
        self.n_step, self.by_id = n_step, episodes.episode_id
        self.room = capacity // self.envs
        self.shares_frames = bool(frames and frames.next)
        self.history = (frames and frames.stack or 1) - 1 + (sequences.burn_in if sequences else 0)
        self.steps, self.first_id, self.highest = [[] for _ in range(self.envs)], 0, 1.0

    def clear(self):
        self.first_id += 2 * self.envs * sum(map(len, self.steps))
        self.steps, self.highest = [[] for _ in range(self.envs)], 1.0

    def follows(self, last, row):
        if last["terminated"] or last["truncated"]:
            return False
        if self.shares_frames and not np.array_equal(last["next_obs"], row["obs"]):
            return False
        return not self.by_id or last[self.by_id] == row[self.by_id]

    def add(self, env, row):
        last = self.steps[env][-1] if self.steps[env] else None
        goes_on = last and self.follows(last.row, row)
        episode = last.episode if goes_on else []
        place = last.place + (2 if self.shares_frames and not goes_on else 1) if last else 0
        episode.append(Step(row, episode, len(episode), place))
        self.steps[env].append(episode[-1])

    def readable(self):
        found = {}
        for env, steps in enumerate(self.steps):
            for step in steps[-self.room :]:
                needed = step.episode[max(step.index - self.history, 0)]
                if steps[-1].place + self.shares_frames - needed.place < self.room:
                    found[self.first_id + step.place * self.envs + env] = step
        return found

    def starts_a_sequence(self, step, latest):
        if step.index % self.sequences.stride:
            return False
        last = step.episode[-1]
        ended = last is not latest or last.row["terminated"] or last.row["truncated"]
        whole = step.index + self.sequences.length <= len(step.episode)
        return whole or (ended and self.sequences.pad)

    def drawable(self):
        """By id, in order. Call it after each add."""
        found = {
            entry: step
            for entry, step in sorted(self.readable().items())
            if not self.sequences or self.starts_a_sequence(step, self.steps[entry % self.envs][-1])
        }
        for step in found.values():
            step.priority = self.highest if step.priority is None else step.priority
        return found

    def update(self, ids, errors):
        drawable = self.drawable()
        for entry, error in zip(ids, np.abs(errors), strict=True):
            if step := drawable.get(entry):
                if np.ndim(error):
                    real = error[-self.sequences.length :][: len(step.episode) - step.index]
                    error = 0.9 * real.max() + 0.1 * real.mean()
                step.priority = float(error)
                self.highest = max(self.highest, step.priority)

    def value(self, step, name):
        if not self.frames or not self.frames.stack or name not in ("obs", self.frames.next):
            return step.row[name]
        seen = [earlier.row["obs"] for earlier in step.episode[: step.index + 1]]
        seen += [step.row[name]] if name != "obs" else []
        padding = seen[0] * (self.frames.pad == "repeat")
        return np.stack(([padding] * self.frames.stack + seen)[-self.frames.stack :])

    def sample_of(self, step):
        if self.sequences:
            span = range(step.index - self.sequences.burn_in, step.index + self.sequences.length)
            steps = [step.episode[i] if 0 <= i < len(step.episode) else None for i in span]
            sample = {
                name: [self.value(x or step, name) * bool(x) for x in steps] for name in step.row
            }
            return sample | {"mask": [bool(x) for x in steps]}
        sample = {name: self.value(step, name) for name in step.row}
        if self.n_step:
            steps = step.episode[step.index : step.index + self.n_step.n]
            for name in ("next_obs", "terminated", "truncated"):
                sample[name] = self.value(steps[-1], name)
            sample["reward"] = sum(x.row["reward"] * 0.5**i for i, x in enumerate(steps))
            sample["discounts"] = 0 if sample["terminated"] else 0.5 ** len(steps)
            sample["steps"] = len(steps)
        return sample
