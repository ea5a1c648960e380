"""n-step returns and hindsight, against each environment's list of episodes."""

import numpy as np
import pytest
from gpuguard.replay import Episodes, Hindsight, NStep


def play(rng, count, num_envs, end_rate, flag="bool", width=2, goal="float32"):
    """Interleaved transitions. `id` and `next_id` tell which entry a sampled row came from."""
    terminated, truncated = rng.random((2, count)) < end_rate / 2
    episode = 2**60 + np.arange(count) % num_envs * 2**32
    for i in range(num_envs, count):
        episode[i] = episode[i - num_envs] + (terminated | truncated)[i - num_envs]
    return {
        "id": np.arange(count),
        "next_id": np.arange(count),
        "reward": rng.standard_normal(count).astype(np.float32),
        "terminated": terminated.astype(flag),
        "truncated": truncated.astype(flag),
        "episode": episode,
        "achieved": rng.integers(0, 2, (count, width)).astype(goal),
        "goal": rng.integers(5, 9, (count, width)).astype(goal),
    }


def store(make, rows, capacity, **options):
    columns = {name: (values.shape[1:], values.dtype) for name, values in rows.items()}
    subject = make(capacity, columns, **options)
    count = 13 * options["episodes"].num_envs
    for start in range(0, len(rows["id"]), count):
        subject.add(**{name: values[start : start + count] for name, values in rows.items()})
    return subject


def stored_episode(rows, capacity, entry):
    same = np.flatnonzero(rows["episode"] == rows["episode"][entry])
    return list(same[same >= len(rows["id"]) - capacity])


ENDS = [
    {"terminated": "terminated", "truncated": "truncated"},
    {"terminated": "terminated", "episode_id": "episode"},
]


@pytest.mark.parametrize("ends", ENDS)
@pytest.mark.parametrize(
    "num_envs, n, count, end_rate, flag",
    [
        (1, 3, 150, 0.2, "bool"),
        (4, 5, 776, 0.1, "float32"),
        (3, 40, 501, 0.01, "float16"),
        (7, 1, 301, 0.3, "int32"),
        (300, 3, 300, 0.1, "uint8"),
    ],
)
def test_n_step(make, ends, num_envs, n, count, end_rate, flag):
    rows = play(np.random.default_rng(n), count, num_envs, end_rate, flag)
    subject = store(make, rows, 200, episodes=Episodes(num_envs, **ends), n_step=NStep(n, 0.9))
    batch = subject.sample(len(subject.buffer))  # equal priorities: each entry once
    assert np.array_equal(batch.id, batch.ids)
    for i, entry in enumerate(batch.ids):
        steps = [step for step in stored_episode(rows, 200, entry) if step >= entry][:n]
        total = sum(0.9**k * float(rows["reward"][step]) for k, step in enumerate(steps))
        ended = rows["terminated"][steps[-1]]
        assert (batch.steps[i], batch.next_id[i]) == (len(steps), steps[-1])
        assert batch.terminated[i] == ended
        assert batch.reward[i] == pytest.approx(total, abs=1e-5)
        assert batch.discounts[i] == pytest.approx(0 if ended else 0.9 ** len(steps), rel=1e-5)


@pytest.mark.parametrize("strategy", ["final", "future", "episode"])
@pytest.mark.parametrize(
    "num_envs, n, end_rate, width, goal, ends",
    [
        (1, 1, 0.01, 2, "float32", ENDS[0]),
        (5, 3, 0.1, 3, "uint8", ENDS[1]),
        (2, 1, 0.1, 131, "float16", ENDS[0]),
    ],
)
def test_hindsight(make, strategy, num_envs, n, end_rate, width, goal, ends):
    rows = play(np.random.default_rng(width), 700, num_envs, end_rate, width=width, goal=goal)
    options = {
        "episodes": Episodes(num_envs, **ends),
        "n_step": NStep(n, 0.5) if n > 1 else None,
        "hindsight": Hindsight(strategy, probability=0.75, tolerance=1.0, success_reward=2),
    }
    batch = store(make, rows, 400, **options).sample(400)
    assert 260 < (batch.goal_ids >= 0).sum() < 340
    for i, (entry, source) in enumerate(zip(batch.ids, batch.goal_ids, strict=True)):
        episode = stored_episode(rows, 400, entry)
        ahead = episode[episode.index(entry) :]
        goal, rewards = rows["goal"][entry], rows["reward"][ahead[:n]]
        if source >= 0:
            assert source in {"final": episode[-1:], "future": ahead, "episode": episode}[strategy]
            goal = rows["achieved"][source]
            distances = np.linalg.norm(rows["achieved"][ahead[:n]] - goal.astype(float), axis=1)
            rewards = np.where(distances <= 1, 2, -1)
        assert np.array_equal(batch.goal[i], goal)
        assert batch.reward[i] == pytest.approx(rewards @ 0.5 ** np.arange(len(rewards)), abs=1e-5)
    on_cpu = store(make, rows, 400, device="cpu", **options).sample(400)
    assert all(np.array_equal(value, getattr(on_cpu, name)) for name, value in vars(batch).items())


@pytest.mark.parametrize("strategy, choices", [("future", [4, 6, 8]), ("episode", [0, 2, 4, 6, 8])])
def test_goals_are_chosen_evenly(make, strategy, choices):
    rows = play(np.random.default_rng(0), 10, 2, 0)
    hindsight = Hindsight(strategy, probability=1, reward=None)
    subject = store(make, rows, 16, eps=0, episodes=Episodes(2, "terminated"), hindsight=hindsight)
    subject.update(range(10), np.arange(10) == 4)
    batch = subject.sample(1000)
    found, counts = np.unique(batch.goal_ids, return_counts=True)
    assert list(found) == choices
    assert np.abs(counts - 1000 / len(choices)).max() < 60
    assert set(batch.reward) == {rows["reward"][4]}


@pytest.mark.parametrize("count", [1, 3, 6, 101])
def test_an_add_that_would_mix_environments_is_refused(make, count):
    rows = play(np.random.default_rng(0), 120, 4, 0)
    options = {"episodes": Episodes(4, "terminated"), "n_step": NStep(2, 1.0)}
    subject = store(make, {name: values[:8] for name, values in rows.items()}, 100, **options)
    with pytest.raises(ValueError, match=rf"{count} rows: .* not a multiple of num_envs \(4\)"):
        subject.add(**{name: values[:count] for name, values in rows.items()})
    subject.add(**{name: values[8:12] for name, values in rows.items()})
    assert list(subject.sample(12).next_id) == [4, 5, 6, 7, 8, 9, 10, 11, 8, 9, 10, 11]


@pytest.mark.parametrize("independent", [False, True])
def test_reading_by_id_gives_what_a_sample_gives(make, independent):
    rows = play(np.random.default_rng(0), 300, 3, 0.1, width=700)
    subject = store(
        make,
        rows,
        120,
        episodes=Episodes(3, **ENDS[0], independent=independent),
        n_step=NStep(4),
        hindsight=Hindsight(probability=0.5),
        max_batch=120,
    )
    drawn = subject.sample(120)
    read = subject.get([*drawn.ids, 179, 300, -1, 2**63 - 1, -(2**63)])
    kept = np.flatnonzero(drawn.goal_ids < 0)
    assert 30 < len(kept) < 90
    for name, values in vars(read).items():
        if values is not None:
            assert np.array_equal(values[kept], getattr(drawn, name)[kept]), name
            assert (values[120:] == (-1 if name.endswith("ids") else 0)).all(), name
    assert np.array_equal(read.goal[:120], rows["goal"][drawn.ids])


def test_independent_environments_in_step_are_the_plain_ring(make):
    rows = play(np.random.default_rng(0), 700, 5, 0.1)
    batches = []
    for independent in (False, True):
        episodes = Episodes(5, **ENDS[1], independent=independent)
        options = {"episodes": episodes, "n_step": NStep(3), "hindsight": Hindsight("episode")}
        subject = store(make, rows, 400, **options)
        subject.update(range(700), rows["reward"])
        batches.append(vars(subject.sample(200, scale_by="buffer")))
    assert all(np.array_equal(value, batches[1][name]) for name, value in batches[0].items())
