"""A history seen in several ways at once: all of it, its dislikes, and its latest rows at several depths."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.arrays import LANES, Array, Floats, Longs, gather_runs
from penchant.data.interactions import Interactions
from penchant.kernels.views import sum_views
from penchant.models.ranking.preference import Preference, later_rows
from penchant.sparse import Sparse

LIKED, OTHER, MILD, RECENT, LAST_FEW, LAST_TEN, LAST_THIRTY, LAST_MOMENT, LAST_HOUR, LAST_MONTH, OTHER_RECENT = range(
    11
)
_DEPTHS = np.array([[2], [8], [30]], np.float32)
_SECONDS = np.array([[1], [1_800], [30 * 86_400]], np.float32)
_FAINTEST = -30.0
"""The logarithm of a weight too small to matter. Far smaller ones would slow the arithmetic down."""


def view_count(data: Interactions) -> int:
    return OTHER_RECENT + 1 if data.times else OTHER + 1


def few_views(data: Interactions) -> list[int]:
    return [LIKED, OTHER, RECENT, LAST_FEW, LAST_THIRTY] if data.times else [LIKED, OTHER]


@dataclass(frozen=True)
class Views:
    """Some users' rows. Each column of `weights` is one view, of length about 1 for each user."""

    rows: Sparse
    """With the strength of each."""
    weights: Floats
    totals: Floats
    """Each view's sum for each user."""
    last_times: Longs | None

    @classmethod
    def of(cls, histories: Interactions, users: Array, preference: Preference) -> Self:
        starts, rows = gather_runs(histories.starts, users)
        strengths = preference.of_values(histories.values.exact(rows))
        own = Sparse(starts, histories.item_codes[rows].astype(np.uint32), strengths, len(histories.items))
        views = np.zeros((LANES, len(rows)), np.float32)
        # The other side of a rating is its dislike, and that of a count is the bare pick.
        views[LIKED], views[OTHER] = strengths, 1 - strengths if histories.kind == "ratings" else 1
        last_times = None
        if histories.times:
            times = histories.times.seconds(rows)
            later, last_times = later_rows(starts, histories.times.codes[rows]), _each(np.maximum, times, own)
            later -= _each(np.minimum, later, own).repeat(own.counts)
            ages = (last_times.repeat(own.counts) - times).astype(np.float32)
            views[RECENT] = 1 / (1 + later)
            views[MILD], views[OTHER_RECENT] = np.sqrt(views[RECENT]), views[OTHER] * views[RECENT]
            views[LAST_FEW:LAST_MOMENT] = np.exp(np.maximum(-later / _DEPTHS, _FAINTEST))
            views[LAST_MOMENT:OTHER_RECENT] = np.exp(np.maximum(-ages / _SECONDS, _FAINTEST))
            views[MILD:OTHER_RECENT] *= strengths
        weights = np.ascontiguousarray(views.T)
        weights /= np.sqrt(_each(np.add, weights * weights, own) + np.float32(0.25)).repeat(own.counts, axis=0)
        return cls(own, weights, _each(np.add, weights, own), last_times)

    def sums(self, item_values: Floats, views: list[int]) -> Floats:
        """For each user and each of these views, the weighted sum of their items' rows, which are whole lanes."""
        sums = np.zeros((self.rows.shape[0], len(views), item_values.shape[1]), np.float32)
        sum_views(self.rows.starts, self.rows.columns, self.weights, np.array(views), item_values, sums)
        return sums


def _each(operation: np.ufunc, values: Array, rows: Sparse) -> Array:
    """Values reduced over each user's rows. A user with none gets zero."""
    if rows.counts.all():
        return operation.reduceat(values, rows.starts[:-1])
    reduced = np.zeros((rows.shape[0], *values.shape[1:]), values.dtype)
    reduced[rows.counts > 0] = operation.reduceat(values, rows.starts[:-1][rows.counts > 0])
    return reduced
