import os
import resource
import signal
from pathlib import Path

import numpy as np
import pytest
from gpuguard.replay import CheckpointError, Episodes, Frames, NStep, Sequences, capacity_for
from reference import random_rows

COLUMNS = {"obs": ((3,), "float32"), "done": ((), "bool")}


def used(make, count=700, **options):
    rng = np.random.default_rng(count)
    subject = make(500, COLUMNS, **options)
    subject.add(**random_rows(rng, COLUMNS, count))
    subject.update(rng.integers(0, count, 300), rng.lognormal(0, 2, 300))
    subject.set_beta(0.5, 0.01)
    subject.sample(8, scale_by="buffer")
    return subject


def go_on(subject):
    rng = np.random.default_rng(0)
    seen = []
    for scale_by in ("buffer", "batch", "buffer"):
        batch = subject.sample(32, scale_by=scale_by)
        subject.update(batch.ids, rng.random(32))
        subject.add(**random_rows(rng, COLUMNS, 40))
        seen += [batch.ids.tolist(), batch.weights.tolist(), batch.obs.tolist()]
    return seen, len(subject.buffer), subject.status().stale_ids


@pytest.mark.parametrize("count", [100, 700])
@pytest.mark.parametrize(
    "saver, loader", [({}, {}), ({}, {"device": "cpu"}), ({"device": "cpu"}, {})]
)
def test_a_restored_buffer_goes_on_with_the_same_samples(make, tmp_path, count, saver, loader):
    original, restored = used(make, count, seed=1, **saver), used(make, 650, seed=2, **loader)
    original.save(tmp_path / "replay")
    restored.load(tmp_path / "replay")
    assert go_on(restored) == go_on(original)
    assert [path.name for path in tmp_path.iterdir()] == ["replay"]


def test_columns_may_come_in_another_order(make, tmp_path):
    original, restored = used(make), make(500, dict(reversed(COLUMNS.items())))
    original.save(tmp_path / "replay")
    restored.load(tmp_path / "replay")
    assert go_on(restored) == go_on(original)


def test_columns_larger_than_one_chunk(filled, tmp_path):
    original, restored = filled(2_200_000, device="cpu"), filled(2_200_000, 0)
    original.save(tmp_path / "first")
    restored.load(tmp_path / "first")
    restored.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_opens_format_version_1(filled):
    subject = filled(6, 0, alpha=1, eps=0)
    subject.load(Path(__file__).parent / "version1.ggreplay")
    assert list(subject.priorities()) == [1, 2, 3, 4, 5, 6]
    assert list(subject.sample(4).x) == [6, 7, 3, 5]


@pytest.mark.parametrize(
    "capacity, columns, options, message",
    [
        (500, {**COLUMNS, "obs": ((4,), "float32")}, {}, r"'obs' is float32 \(3,\) .* \(4,\)"),
        (500, {**COLUMNS, "obs": ((3, 1), "float32")}, {}, r"'obs' .* \(3, 1\) in this buffer"),
        (500, {**COLUMNS, "done": ((), "uint8")}, {}, r"'done' is bool \(\) .* uint8"),
        (500, {"obs": COLUMNS["obs"]}, {}, "'done' is in the checkpoint but not"),
        (500, {**COLUMNS, "more": ((), "bool")}, {}, "'more' is in this buffer but not"),
        (501, COLUMNS, {}, "capacity is 500 in the checkpoint but 501"),
        (500, COLUMNS, {"alpha": 0.7}, "alpha is 0.6 in the checkpoint but 0.7"),
        (500, COLUMNS, {"episodes": Episodes(2)}, "num_envs is 1"),
        (500, COLUMNS, {"episodes": Episodes(independent=True)}, "only this buffer has indep"),
    ],
)
def test_another_layout_is_named(make, tmp_path, capacity, columns, options, message):
    used(make).save(tmp_path / "replay")
    with pytest.raises(CheckpointError, match=message):
        make(capacity, columns, **options).load(tmp_path / "replay")


def test_a_damaged_file_is_refused_and_changes_nothing(make, tmp_path):
    path = tmp_path / "replay"
    used(make, 600).save(path)
    good, subject = path.read_bytes(), used(make)
    flipped = bytearray(good)
    flipped[-20] ^= 1
    for content, message in [
        (b"", "not a replay checkpoint"),
        (good[:50], "cut short"),
        (good[:-1], "cut short"),
        (good + b"\0", "past its end"),
        (good[:8] + b"\3" + good[9:], "format version 3"),
        (good[:16] + b"\7" + good[17:], "checksum of its header"),
        (flipped, "checksum of its entries"),
    ]:
        path.write_bytes(content)
        with pytest.raises(CheckpointError, match=f"{path}: .*{message}"):
            subject.load(path)
    assert go_on(subject) == go_on(used(make))


def test_a_failed_save_leaves_the_old_file(make, tmp_path):
    path, subject = tmp_path / "replay", used(make)
    path.write_bytes(b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="cannot write"):
            subject.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"


def test_file_errors_are_pythons_own(filled, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        filled(4).load(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match="absent"):
        filled(4).save(tmp_path / "absent" / "replay")
    with pytest.raises(IsADirectoryError):
        filled(4).load(tmp_path)


def test_a_released_checkpoint_of_what_fits_a_budget_goes_on_as_it_did(make):
    """0.1.0 saved 7 rows, x = reward = 0 to 6, of 3 environments: the last round is not whole."""
    columns = {"x": ((), "int64"), "reward": ((), "float32"), "done": ((), "bool")}
    options = {"episodes": Episodes(3, "done"), "n_step": NStep(2, 1.0), "memory_budget": 10**5}
    assert capacity_for(columns, device="cuda", **options) == 2304
    subject = make(None, columns, device="cpu", **options)
    subject.load(Path(__file__).parent / "version1_uneven.ggreplay")
    assert list(subject.sample(7).reward) == [3, 5, 7, 9, 4, 5, 6]

    def rows(count):
        return {
            "x": np.arange(count),
            "reward": np.full(count, 10, "f4"),
            "done": np.zeros(count, bool),
        }

    with pytest.raises(ValueError, match="environments 1 to 2, so add those 2 rows first"):
        subject.add(**rows(3))
    subject.add(**rows(2))
    subject.add(**rows(3))
    assert list(subject.get([4, 5, 6]).reward) == [14, 15, 16]


@pytest.mark.parametrize(
    "options, message",
    [
        ({"frames": Frames("obs", 3)}, "the largest stack is 2 in the checkpoint but 3"),
        ({"sequences": Sequences(4, 1)}, "length of a sequence is 3"),
        ({"sequences": Sequences(3)}, "burn_in is 1"),
        ({"sequences": Sequences(3, 1, 2)}, "stride is 1"),
        ({"sequences": Sequences(3, 1, pad=False)}, "pad is 1"),
        ({"frames": Frames("obs", 2, "after")}, "'obs' has other next frames"),
    ],
)
def test_other_frames_or_sequences_are_named(make, tmp_path, options, message):
    columns = COLUMNS | {"after": COLUMNS["obs"]}
    saved = {
        "episodes": Episodes(1, "done"),
        "frames": Frames("obs", 2),
        "sequences": Sequences(3, 1),
    }
    make(50, columns, **saved).save(tmp_path / "replay")
    with pytest.raises(CheckpointError, match=message):
        make(50, columns, **saved | options).load(tmp_path / "replay")


def test_ids_go_on_after_a_clear_and_a_load(filled, tmp_path):
    original, restored = filled(8, 11), filled(8, 3)
    original.clear()
    original.add(x=np.array([11, 12]))
    original.save(tmp_path / "replay")
    restored.load(tmp_path / "replay")
    batch = restored.sample(2)
    assert list(batch.ids) == list(batch.x) == [11, 12] and len(restored.buffer) == 2


def test_saving_keeps_the_mode_and_the_link(filled, tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to("real")
    filled(4).save(link)
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o600
    assert real.read_bytes().startswith(b"GGREPLAY\1")


def test_a_read_only_file_is_left_alone(filled, tmp_path):
    path = tmp_path / "replay"
    path.write_bytes(b"old")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="replay: cannot write"):
        filled(4).save(path)
    assert path.read_bytes() == b"old"


@pytest.mark.filterwarnings("ignore:.*fork")
def test_what_a_killed_writer_left_is_cleared(filled, tmp_path):
    path, subject = tmp_path / "replay", filled(5000, device="cpu")
    if (child := os.fork()) == 0:  # it is killed as its file passes 1000 bytes
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        subject.save(path)
        os._exit(0)
    assert os.WIFSIGNALED(os.waitpid(child, 0)[1])
    assert len(list(tmp_path.iterdir())) == 1 and not path.exists()
    subject.save(path)
    assert list(tmp_path.iterdir()) == [path]
