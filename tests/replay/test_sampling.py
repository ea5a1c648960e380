"""The distribution, the weights, and a test for each fault that other buffers have shipped."""

import numpy as np
import pytest
from gpuguard.replay import EmptyBufferError


def draws(subject, batches, size=1024, **options):
    return np.concatenate([subject.sample(size, **options).ids for _ in range(batches)])


def chi_square_deviation(ids, probabilities):
    """How many standard deviations chi-square lies above its mean."""
    expected = probabilities * len(ids)
    statistic = ((np.bincount(ids, minlength=len(expected)) - expected) ** 2 / expected).sum()
    return (statistic - (len(expected) - 1)) / np.sqrt(2 * (len(expected) - 1))


def ks_statistic(ids, probabilities):
    seen = np.bincount(ids, minlength=len(probabilities)).cumsum() / len(ids)
    return np.abs(seen - probabilities.cumsum()).max() * np.sqrt(len(ids))


@pytest.mark.parametrize("size, batches", [(1, 4000), (256, 80)])
@pytest.mark.parametrize("uniform", [False, True])
def test_distribution(filled, size, batches, uniform):
    errors = np.linspace(0.1, 5, 100)
    subject = filled(130, 100, alpha=0.6, eps=0.01)
    subject.update(range(100), errors)
    ids = draws(subject, batches, size, uniform=uniform)

    def probabilities(alpha):
        return (errors + 0.01) ** alpha / ((errors + 0.01) ** alpha).sum()

    right, wrong = probabilities(0 if uniform else 0.6), probabilities(0.36)
    assert chi_square_deviation(ids, right) < 4 < chi_square_deviation(ids, wrong)
    assert ks_statistic(ids, right) < 1.95 < ks_statistic(ids, wrong)  # p = 0.001


def test_each_stratum_gets_one_draw(filled):
    assert np.array_equal(filled(1000).sample(100).ids // 10, np.arange(100))


def test_seeds_and_batches_differ(filled):
    first, again, other = (draws(filled(5000, seed=seed), 2, 64) for seed in (1, 1, 2**32 + 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert not np.array_equal(first[:64], first[64:])


def test_weights(filled):
    subject = filled(4, alpha=1, eps=0)
    subject.update(range(4), [1e-4, 100, 200, 400])
    for beta in (0, 0.5, 1):
        batch = subject.sample(14, beta)
        priorities = np.array([1e-4, 100, 200, 400])[batch.ids]
        np.testing.assert_allclose(batch.weights, (100 / priorities) ** beta, 1e-6)
        assert batch.weights.max() == 1
        batch = subject.sample(14, beta, scale_by="buffer")
        np.testing.assert_allclose(batch.weights, (1e-4 / priorities) ** beta, 1e-4)


def test_the_buffers_largest_weight_follows_updates_and_overwrites(filled):
    subject = filled(600, alpha=1, eps=0)
    subject.update([0, 599], [2**-20, 2**-10])
    assert subject.sample(1, 1, scale_by="buffer").weights[0] == 2**-20
    subject.add(x=np.array([600]))
    assert subject.sample(1, 1, scale_by="buffer").weights[0] == 2**-10
    subject.update([599], [0])
    assert subject.sample(1, 1, scale_by="buffer").weights[0] == 1


def test_beta_is_kept_and_annealed_on_the_device(filled):
    subject = filled(2, alpha=1, eps=0, beta=0.25)
    subject.update([1], [16])
    assert subject.sample(64).weights.min() == 0.5
    subject.sample(1, beta=0.5)
    assert subject.sample(64).weights.min() == 0.25
    subject.set_beta(0.5, increment=0.25)
    assert [subject.sample(64).weights.min() for _ in range(4)] == [1 / 4, 1 / 8, 1 / 16, 1 / 16]


def test_new_entries_get_the_highest_priority_so_far(filled):
    subject = filled(8, 2, alpha=0.5, eps=0)
    subject.update([0], [81])
    subject.update([0], [4])
    subject.add(x=np.array([2]))
    assert list(subject.priorities()) == [2, 1, 9]  # and not 3: the exponent is applied once


def test_sums_do_not_drift_onto_empty_or_zero_priority_slots(filled):
    rng = np.random.default_rng(0)
    subject = filled(5000, 700, alpha=1, eps=0)
    for _ in range(200):
        subject.update(rng.integers(0, 700, 500), 10.0 ** rng.uniform(-7, 6, 500))
    subject.update(range(700), np.where(np.arange(700) == 345, 1e-30, 0))
    assert set(draws(subject, 2)) == {345}


def test_a_late_update_misses_the_entry_that_took_its_slot(filled):
    subject = filled(4, alpha=1, eps=0)
    subject.add(x=np.array([4, 5]))
    subject.update([0, 1, 2], [7, 7, 7])
    assert list(subject.priorities()) == [7, 1, 1, 1]
    assert subject.status().stale_ids == 2


def test_bad_values_are_skipped_and_counted(filled):
    subject = filled(16, 8)
    subject.update(range(5), [np.nan, np.inf, -np.inf, 3e38, -3e38])
    subject.update([-1, 8, 15, 2**32, 2**63 - 1, -(2**63)], [5] * 6)
    status = subject.status()
    assert (status.invalid_errors, status.invalid_ids, status.highest_priority) == (5, 6, 1)
    assert list(subject.sample(8).ids) == list(range(8))


@pytest.mark.parametrize("capacity", [4096, 8192])
def test_the_total_holds_when_every_priority_is_the_largest(filled, capacity):
    subject = filled(capacity, 1, alpha=1)
    subject.update([0], [subject.status().max_error])
    subject.add(x=np.arange(1, capacity))
    assert subject.status().invalid_errors == 0
    assert np.array_equal(subject.sample(64).ids // (capacity // 64), np.arange(64))


@pytest.mark.parametrize("count", [2, 1000, 20_000])
def test_the_last_valid_duplicate_wins(filled, count):
    subject = filled(3, alpha=1, eps=0)
    subject.update([1] * (count + 1), [*range(count + 1, 1, -1), np.nan])
    assert list(subject.priorities()) == [1, 2, 1]
    assert list(subject.sample(4).ids) == [0, 1, 1, 2]


@pytest.mark.parametrize("capacity", [1, 3, 8, 9, 64, 65, 4096, 4097])
def test_the_last_slot_is_drawn(filled, capacity):
    subject = filled(capacity, eps=0)
    if capacity < 100:
        assert set(draws(subject, 2, 256)) == set(range(capacity))
        assert set(draws(subject, 2, uniform=True)) == set(range(capacity))
    subject.update(range(capacity - 1), np.zeros(capacity - 1))
    assert set(subject.sample(16).ids) == {capacity - 1}


def test_an_add_larger_than_the_ring_keeps_its_end(filled):
    subject = filled(10, 3)
    subject.add(x=np.arange(3, 47))
    batch = subject.sample(10)
    assert sorted(batch.ids) == list(range(37, 47))
    assert np.array_equal(batch.x, batch.ids)


def test_sampling_when_empty_is_an_error(filled):
    subject = filled(10, 0)
    with pytest.raises(EmptyBufferError, match="empty"):
        subject.sample(4)
    assert subject.status().samples == 0


@pytest.mark.parametrize("shape", [(), (3000,)])
def test_with_only_zero_priorities_a_batch_is_marked_empty(make, shape):
    subject = make(3, {"x": (shape, "int32")}, eps=0)
    subject.add(x=np.ones((3, *shape), np.int32))
    subject.sample(4)
    subject.update(range(3), [0, 0, 0])
    batch = subject.sample(4)
    assert list(batch.ids) == [-1] * 4
    assert not batch.weights.any() and not batch.x.any()
    assert subject.status().empty_samples == 1


def test_alpha_zero_ignores_errors(filled):
    subject = filled(3, alpha=0, eps=0)
    subject.update(range(3), [0, 5, 1e38])
    assert list(subject.priorities()) == [1, 1, 1]


def test_ten_million_entries(filled, target):
    if target == "emulated":
        pytest.skip("too slow on the emulated driver")
    subject = filled(10_000_000, 12_000_000, alpha=1)
    subject.update([2_000_000, 11_999_999], [2e5, 2e5])
    batch = subject.sample(1024)
    assert np.array_equal(batch.x, batch.ids) and batch.ids.min() == 2_000_000
    assert 18 <= (batch.ids == 11_999_999).sum() <= 21
    assert subject.status().memory_bytes / 10_000_000 - 8 <= 16


def test_clear_drops_everything_and_late_updates_are_stale(filled):
    subject = filled(300, 450, alpha=1, eps=0)
    subject.update(range(450), np.full(450, 9))
    subject.sample(4, scale_by="buffer")
    subject.clear()
    assert len(subject.buffer) == subject.status().size == 0
    with pytest.raises(EmptyBufferError):
        subject.sample(1)
    subject.add(x=np.arange(450, 453))
    subject.update([0, 1, 449, 451, 453], [5, 5, 5, 2, 5])
    status = subject.status()
    assert (status.added, status.stale_ids - 150, status.invalid_ids) == (453, 3, 1)
    assert (list(subject.ids()), list(subject.priorities())) == ([450, 451, 452], [1, 2, 1])
    batch = subject.sample(4, beta=1, scale_by="buffer")
    assert list(batch.ids) == list(batch.x) == [450, 451, 451, 452]
    assert list(batch.weights) == [1, 0.5, 0.5, 1]
    assert list(subject.get([449, 452]).x) == [0, 452]
