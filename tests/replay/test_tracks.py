"""Independent environments, frames and sequences: random work against lists of episodes."""

import numpy as np
import pytest
from gpuguard.replay import Episodes, Frames, NStep, Sequences, capacity_for
from track_reference import TrackReference

FRAME_TYPES = [((3,), "uint8"), ((2, 5), "float32"), ((2080,), "uint8"), ((), "int16")]
FRAMES = [None, (None, "next_obs"), (3, "next_obs"), (4, "next_obs"), (2, None)]


def random_settings(rng, seed):
    frames, sequences, n_step = FRAMES[seed % 5], None, None
    if seed % 3 == 0:
        length = int(rng.choice([1, 2, 5, 40]))
        stride = int(rng.integers(1, length // 2 + 2)) if rng.random() < 0.6 else 1
        sequences = Sequences(length, int(rng.choice([0, 1, 3])), stride, rng.random() < 0.7)
    elif seed % 3 == 1:
        n_step = NStep(int(rng.integers(1, 6)), 0.5)
    num_envs, by_id = int(rng.choice([1, 2, 5])), rng.choice([None, "episode"])
    least = 9 + (sequences.length + sequences.stride if sequences else 0)
    return {
        "capacity": num_envs * (least + int(rng.choice([0, 7, 60]))) + seed % 2,
        "episodes": Episodes(num_envs, "terminated", "truncated", by_id, independent=True),
        "frames": frames and Frames("obs", *frames, rng.choice(["repeat", "zeros"])),
        "sequences": sequences,
        "n_step": n_step,
    }


class World:
    """Environments that sometimes end, and sometimes jump to another state or id unannounced."""

    def __init__(self, rng, settings):
        self.rng, self.frame = rng, FRAME_TYPES[rng.integers(len(FRAME_TYPES))]
        self.end_rate = rng.choice([0.005, 0.03, 0.2])
        self.states = [self.new_frame() for _ in range(settings["episodes"].num_envs)]
        self.episodes = [2**60] * len(self.states)
        self.columns = {
            "reward": ((), "float32"),
            "next_obs": self.frame,
            "terminated": ((), "bool"),
            "obs": self.frame,
            "truncated": ((), "float32"),
            "episode": ((), "int64"),
        }
        if settings["frames"] and not settings["frames"].next:
            del self.columns["next_obs"]
            self.columns["other"] = self.frame
            settings["n_step"] = None

    def new_frame(self):
        return self.rng.integers(1, 200, self.frame[0]).astype(self.frame[1])

    def step(self, env):
        terminated, truncated, jumps, renamed = self.rng.random(4) < self.end_rate / 2
        row = {"obs": self.states[env], "next_obs": self.new_frame(), "other": self.new_frame()}
        row |= {"reward": np.float32(self.rng.integers(-9, 9)), "terminated": terminated}
        row |= {"truncated": np.float32(truncated), "episode": np.int64(self.episodes[env])}
        self.states[env] = np.array(self.new_frame() if terminated else row["next_obs"])
        self.states[env].flat[-1] += jumps
        self.episodes[env] += int(renamed)
        return {name: row[name] for name in self.columns}


def random_add(rng, world, subjects, reference):
    way, rounds = rng.choice(["all", "some", "mask"]), rng.choice([1, 1, 1, 3, 25, 300])
    members = chosen = list(range(reference.envs))
    if way != "all":
        chosen = list(rng.permutation(members)[: rng.integers(1, len(members) + 1)])
        members = chosen if way == "some" else members
    rows = [(env, world.step(env if env in chosen else 0)) for env in members * rounds]
    columns = {name: np.stack([row[name] for _, row in rows]) for name in world.columns}
    envs = np.isin(members, chosen) if way == "mask" else np.array(chosen)
    for subject in subjects:
        subject.add(**columns) if way == "all" else subject.add_to(envs, **columns)
    for env, row in rows:
        if env in chosen:
            reference.add(env, row)


def random_update(rng, subjects, reference):
    ids = list(reference.readable()) or [0]
    ids = rng.choice(ids, 70) + rng.choice([0, 0, 0, -reference.envs, 1, -1000], 70)
    shape, sequences = (70,), reference.sequences
    if sequences and sequences.length > 1 and rng.random() < 0.7:
        shape = (70, sequences.length + rng.choice([0, sequences.burn_in]))
    errors = rng.standard_normal(shape).astype(np.float32)
    for subject in (*subjects, reference):
        subject.update(ids, errors)


def check_rows(batch, reference, steps):
    for i, entry in enumerate(batch.ids):
        for name, value in reference.sample_of(steps[entry]).items():
            assert np.array_equal(getattr(batch, name)[i], value), (entry, name)


def check_sample(rng, subjects, reference):
    drawable = reference.drawable()
    options = {"uniform": rng.random() < 0.3, "scale_by": rng.choice(["batch", "buffer"])}
    count = int(rng.choice([1, 9]))
    batch, on_cpu = (subject.sample(count, 0.5, **options) for subject in subjects)
    assert all(np.array_equal(value, getattr(on_cpu, name)) for name, value in vars(batch).items())
    if not drawable:
        assert (batch.ids == -1).all() and not batch.weights.any() and not batch.obs.any()
        return
    check_rows(batch, reference, drawable)
    drawn = np.array([drawable[entry].priority for entry in batch.ids])
    among = drawn if options["scale_by"] == "batch" else [x.priority for x in drawable.values()]
    expected = 1 if options["uniform"] else (drawn / min(among)) ** -0.5
    np.testing.assert_allclose(batch.weights, expected, rtol=1e-3)


def check_get(rng, subject, reference):
    readable = reference.readable()
    first, last = min(readable, default=0), max(readable, default=0)
    ids = [*rng.integers(first - 9, first + 9, 4), *rng.integers(last - 9, last + 9, 4)]
    assert list(subject.get(ids).ids) == [entry if entry in readable else -1 for entry in ids]
    check_rows(subject.get([entry for entry in ids if entry in readable]), reference, readable)


@pytest.mark.parametrize("seed", range(30))
def test_random_work_matches_the_reference_and_the_cpu(make, tmp_path, seed):
    rng = np.random.default_rng(seed)
    settings = random_settings(rng, seed)
    world = World(rng, settings)
    options = {"columns": world.columns, "alpha": 1, "eps": 0, "max_batch": 32, **settings}
    subjects = [make(**options), make(**options, device="cpu", threads=1)]
    reference = TrackReference(**settings)
    for turn in range(16):
        if turn == 11 and seed % 2:
            for subject in (*subjects, reference):
                subject.clear()
        if turn in (6, 13):
            subjects[1].save(tmp_path / "replay")
            subjects[0] = make(**options, seed=1)
            subjects[0].load(tmp_path / "replay")
        random_add(rng, world, subjects, reference)
        random_update(rng, subjects, reference)
        drawable = reference.drawable()
        assert list(subjects[0].ids()) == list(drawable)
        expected = [step.priority for step in drawable.values()]
        np.testing.assert_allclose(subjects[0].priorities(), expected, 1e-6, 1e-8)
        assert np.array_equal(*(subject.priorities() for subject in subjects))
        added = sum(map(len, reference.steps))
        assert len(subjects[0].buffer) == min(added, subjects[0].capacity)
        check_sample(rng, subjects, reference)
        check_get(rng, subjects[0], reference)


@pytest.fixture
def uneven(make):
    """Three environments with 1, 10 and no entries."""
    subject = make(30, {"x": ((), "int64")}, alpha=1, episodes=Episodes(3, independent=True))
    subject.add_to(np.array([0]), x=np.array([0]))
    subject.add_to(np.array([1]), x=np.arange(1, 40, 3))
    return subject


@pytest.mark.parametrize("uniform", [True, False])
def test_entries_are_drawn_evenly_however_uneven_their_environments(uneven, uniform):
    batch = uneven.sample(990, uniform=uniform)
    found, counts = np.unique(batch.ids, return_counts=True)
    assert list(found) == [0, *range(10, 40, 3)] and np.array_equal(batch.x, batch.ids)
    assert np.abs(counts - 90).max() < (35 if uniform else 2)


def test_bad_environments_are_refused_or_on_a_gpu_counted(uneven):
    for envs in ([2, 2, 0], [2, 3, 0], [2, -1, 0]):
        if uneven.device == "cpu":
            with pytest.raises(ValueError, match="distinct, and from 0 to 2"):
                uneven.add_to(np.array(envs), x=np.arange(3))
        else:
            uneven.add_to(np.array(envs), x=np.arange(3))
    added = 0 if uneven.device == "cpu" else 3
    assert (uneven.status().invalid_ids, uneven.status().size) == (added, 11 + 2 * added)
    with pytest.raises(ValueError, match="3 rows: that is not a multiple of the 2 environments"):
        uneven.add_to(np.array([0, 1]), x=np.arange(3))
    with pytest.raises(ValueError, match=r"envs has shape \(2,\), but must be \(3,\)"):
        uneven.add_to(np.array([True, False]), x=np.arange(3))


def test_one_plain_ring_cannot_be_added_to_in_part(filled):
    with pytest.raises(ValueError, match="make them independent"):
        filled(8, episodes=Episodes(2)).add_to(np.array([0]), x=np.arange(1))


def test_only_errors_of_real_steps_count(make):
    options = {"episodes": Episodes(1, "done"), "sequences": Sequences(3, 1, 3, max_share=0.5)}
    subject = make(20, {"done": ((), "bool")}, alpha=1, eps=0, **options)
    subject.add(done=np.arange(8) == 7)
    subject.update([0, 3, 6], [[np.nan, 1, -2, 6], [0, 1, np.nan, 1], [50, 2, 4, np.nan]])
    assert list(subject.priorities()) == [4.5, 1, 3.5] and subject.status().invalid_errors == 1
    with pytest.raises(ValueError, match="errors has 2 steps, but a sequence has 3, or 4"):
        subject.update([0], [[1, 1]])


def test_a_million_atari_frames_fit_in_about_seven_gigabytes():
    frame = ((84, 84), "uint8")
    columns = {"obs": frame, "next_obs": frame, "action": ((), "int64"), "reward": ((), "float32")}
    columns |= {"terminated": ((), "bool"), "truncated": ((), "bool")}
    options = {"episodes": Episodes(8, "terminated", "truncated"), "frames": Frames("obs", 4)}
    assert capacity_for(columns, 7.2e9, n_step=NStep(3), **options) >= 10**6
