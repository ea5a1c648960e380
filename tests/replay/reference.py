"""The buffer as plainly as it can be said: lists, floats and loops. It shares no code with it."""

import bisect
import itertools

import numpy as np

MASK = 0xFFFFFFFF


def philox(key, counter):
    (k0, k1), (a, b, c, d) = key, counter
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = second >> 32 ^ b ^ k0, second & MASK, first >> 32 ^ d ^ k1, first & MASK
        k0, k1 = (k0 + 0x9E3779B9) & MASK, (k1 + 0xBB67AE85) & MASK
    return a, b, c, d


def random_rows(rng, columns, count):
    def rows(shape, dtype):
        values = rng.integers(0, 2 if dtype == "bool" else 250, (count, *shape))
        return values.astype(dtype)

    return {name: rows(*declared) for name, declared in columns.items()}


class Reference:
    def __init__(self, capacity, alpha, eps, seed):
        self.capacity, self.alpha, self.eps, self.seed = capacity, alpha, eps, seed
        self.rows, self.priorities, self.highest = [], [], 1.0
        self.samples = self.stale_ids = self.invalid_ids = self.invalid_errors = 0

    @property
    def stored(self):
        return range(max(0, len(self.rows) - self.capacity), len(self.rows))

    def add(self, **columns):
        for values in zip(*columns.values(), strict=True):
            self.rows.append(dict(zip(columns, values, strict=True)))
            self.priorities.append(self.highest)

    def update(self, ids, errors):
        for entry, error in zip(ids, errors, strict=True):
            if not 0 <= entry < len(self.rows):
                self.invalid_ids += 1
            elif entry not in self.stored:
                self.stale_ids += 1
            elif not np.isfinite(error):
                self.invalid_errors += 1
            else:
                self.priorities[entry] = (abs(float(error)) + self.eps) ** self.alpha
                self.highest = max(self.highest, self.priorities[entry])

    def draw(self, count, units, uniform):
        """The ids of the next batch, given the stored priorities as integers, oldest first."""
        self.samples += 1
        key = (self.seed & MASK, self.seed >> 32)
        words = [philox(key, (i, 0, self.samples - 1, 0)) for i in range(count)]
        fractions = [high << 32 | low for low, high, _, _ in words]
        if uniform:
            return [self.stored[len(self.stored) * fraction >> 64] for fraction in fractions]
        by_slot = sorted(self.stored, key=lambda entry: entry % self.capacity)
        sums = list(itertools.accumulate(units[entry - self.stored[0]] for entry in by_slot))
        stratum = (2**64 - 1) // count
        points = [i * stratum + (stratum * fraction >> 64) for i, fraction in enumerate(fractions)]
        return [by_slot[bisect.bisect_right(sums, sums[-1] * point >> 64)] for point in points]
