"""Random sequences of operations, against the reference and against the CPU back end."""

import numpy as np
import pytest
from reference import Reference, philox, random_rows

LAYOUTS = [
    {"obs": ((56,), "float32"), "action": ((), "int64"), "done": ((), "bool")},
    {"a": ((3,), "uint8"), "b": ((5,), "float16"), "c": ((3, 3), "int32"), "d": ((71,), "int64")},
    {"image": ((3, 50, 64), "uint8"), "odd": ((1031,), "uint8"), "reward": ((), "float32")},
]


def test_the_reference_gives_philoxs_published_answers():
    assert philox((0, 0), (0, 0, 0, 0)) == (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)
    pi = philox((0xA4093822, 0x299F31D0), (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344))
    assert pi == (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1)


def random_update(rng, added, capacity):
    count = rng.choice([1, 7, 64, 65, 300, 1500])
    ids = rng.integers(max(added - 2 * capacity, -2), added + 2, count)
    errors = (rng.standard_normal(count) * 10.0 ** rng.integers(-3, 3)).astype(np.float32)
    errors[rng.random(count) < 0.1] = rng.choice([np.nan, np.inf, -np.inf, 0])
    return ids, errors


def check_sample(rng, subject, reference):
    count, beta = int(rng.choice([1, 5, 33, 100])), rng.random()
    uniform, scale_by = rng.random() < 0.2, rng.choice(["batch", "buffer"])
    priorities, step = subject.priorities(), subject.status().priority_step
    if not priorities.any():
        return
    batch = subject.sample(count, beta, uniform=uniform, scale_by=scale_by)
    assert list(batch.ids) == reference.draw(count, [int(p / step) for p in priorities], uniform)
    for name in reference.rows[0]:
        assert np.array_equal(getattr(batch, name), [reference.rows[i][name] for i in batch.ids])
    drawn = priorities[batch.ids - reference.stored[0]]
    lowest = drawn.min() if scale_by == "batch" else priorities[priorities > 0].min()
    expected = np.ones(count) if uniform else (drawn / lowest) ** -beta
    np.testing.assert_allclose(batch.weights, expected, rtol=1e-6)


@pytest.mark.parametrize("capacity", [1, 2, 8, 31, 64, 65, 100, 257, 513, 4097])
def test_random_operations_match_the_reference(make, capacity):
    rng = np.random.default_rng(capacity)
    columns = LAYOUTS[capacity % len(LAYOUTS)]
    settings = {"alpha": rng.choice([0.3, 0.6, 1.0]), "eps": rng.choice([0, 1e-6, 0.01])}
    settings["seed"] = int(rng.integers(2**63))
    subject, reference = make(capacity, columns, **settings), Reference(capacity, **settings)
    for _ in range(60):
        action = rng.choice(["add", "update", "sample"]) if reference.rows else "add"
        if action == "add":
            count = rng.integers(0, rng.choice([4, capacity // 2 + 2, 2 * capacity + 2]))
            rows = random_rows(rng, columns, count)
            subject.add(**rows), reference.add(**rows)
        elif action == "update":
            update = random_update(rng, len(reference.rows), capacity)
            subject.update(*update), reference.update(*update)
        else:
            check_sample(rng, subject, reference)
        status = subject.status()
        expected = reference.priorities[reference.stored.start :]
        np.testing.assert_allclose(subject.priorities(), expected, 1e-10, status.priority_step)
        assert len(subject.buffer) == status.size == len(reference.stored)
        for counter in ("samples", "stale_ids", "invalid_ids", "invalid_errors"):
            assert getattr(status, counter) == getattr(reference, counter)


@pytest.mark.parametrize("columns, capacity", list(zip(LAYOUTS, [300_000, 5000, 700], strict=True)))
def test_gives_the_same_bits_as_one_cpu_thread(make, columns, capacity):
    rng = np.random.default_rng(1)
    pair = [
        make(capacity, columns, seed=5, max_batch=2500, threads=4),
        make(capacity, columns, seed=5, max_batch=2500, threads=1, device="cpu"),
    ]
    for count in (2500, 1024, 3):
        rows = random_rows(rng, columns, capacity // 2)
        ids, errors = rng.integers(0, 2 * capacity, 20_000), rng.lognormal(0, 3, 20_000)
        for subject in pair:
            subject.add(**rows)
            subject.update(ids, errors)
        first, second = (vars(subject.sample(count, 0.7)) for subject in pair)
        for name in first:
            assert np.array_equal(first[name], second[name]), name
        assert np.array_equal(*(subject.priorities() for subject in pair))
