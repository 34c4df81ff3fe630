"""Sums kept by user, from which come a mean, its bootstrap interval and a paired test."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from penchant.arrays import Array, Doubles, Longs
from penchant.evaluation.split import generator

GROUPS = 2048
"""More users than this are pooled at random. Groups are as independent as users, and far quicker to resample."""
_RESAMPLES = 2000
_LEVEL = 0.95


def user_groups(users: int) -> Longs:
    return generator(0, GROUPS).permutation(users) % GROUPS


@dataclass
class Tally:
    """A weighted mean in the making."""

    totals: Doubles = field(default_factory=lambda: np.zeros(GROUPS))
    weights: Doubles = field(default_factory=lambda: np.zeros(GROUPS))

    def add(self, groups: Array, totals: ArrayLike, weights: ArrayLike | None = None) -> None:
        self.totals += np.bincount(groups, np.asarray(totals, np.float64), GROUPS)
        self.weights += np.bincount(groups, None if weights is None else np.asarray(weights), GROUPS)

    def __add__(self, other: Tally) -> Tally:
        return Tally(self.totals + other.totals, self.weights + other.weights)

    @property
    def mean(self) -> float | None:
        return float(self.totals.sum() / self.weights.sum()) if self.weights.any() else None

    def interval(self) -> tuple[float, float] | None:
        """The middle 95% of the means of resampled users. One user gives no interval."""
        used = self.weights > 0
        if used.sum() < 2:
            return None
        totals, weights = np.stack([self.totals[used], self.weights[used]]) @ _draws(int(used.sum())).T
        low, high = np.quantile(totals / weights, [(1 - _LEVEL) / 2, (1 + _LEVEL) / 2])
        return float(low), float(high)

    def p_value(self, other: Tally) -> float:
        """How often swapping two models' results for random users gives a gap as wide as the one seen."""
        gaps = (self.totals - other.totals)[self.weights > 0]
        swapped = generator(0, GROUPS, 1).choice(np.array([-1, 1], np.int8), (_RESAMPLES, len(gaps))) @ gaps
        as_wide = np.abs(swapped) >= abs(gaps.sum()) - 1e-9 * np.abs(gaps).sum()
        return float((1 + as_wide.sum()) / (1 + _RESAMPLES))


@lru_cache(maxsize=2)
def _draws(groups: int) -> Array:
    """How many times each resample takes each group."""
    rng = generator(0, GROUPS, 0)
    counts = [np.bincount(rng.integers(groups, size=groups), minlength=groups) for _ in range(_RESAMPLES)]
    return np.array(counts, np.float64)
