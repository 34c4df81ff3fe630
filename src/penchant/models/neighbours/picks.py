"""Neighbours by what people picked, bought or liked, for lists rather than ratings."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from penchant.arrays import Array, Codes, Floats
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.models.generic import Explanation
from penchant.models.neighbours.comparison import Comparison, Index
from penchant.models.neighbours.credit import credit_by_overlap, own_places
from penchant.models.ranking.preference import Preference
from penchant.models.run import Run
from penchant.models.scorer import Changes, Scorer, derived
from penchant.models.shapes.weights import WeightScorer, products_at
from penchant.records import expect, sparse
from penchant.sparse import Sparse

_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75
_TIE_BREAK = 1e-7


def weighted(rows: Sparse, similarity: str, column_counts: Array, height: int) -> Sparse:
    """Strengths as a measure compares them. The counts and the height are those of the training data's matrix."""
    if similarity == "jaccard":
        return rows.with_values(rows.values > 0)
    if similarity == "cosine":
        return rows
    rarities = np.log1p((height - column_counts + 0.5) / (column_counts + 0.5)).astype(np.float32)
    lengths = rows.counts * (height / max(column_counts.sum(), 1))
    softening = np.repeat(
        (_SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * lengths)).astype(np.float32), rows.counts
    )
    return rows.with_values(rarities[rows.columns] * rows.values * (_SATURATION + 1) / (rows.values + softening))


def item_weights(
    data: Interactions, preference: Preference, similarity: str, comparison: Comparison, run: Run
) -> Sparse:
    """Row `j` holds the items that have `j` among their nearest. That lists better than `j`'s own nearest do."""
    by_user = preference.positives(data)
    rows = weighted(by_user.transposed(), similarity, by_user.counts, len(data.items))
    return comparison.nearest_among(rows, by_user.counts, run).transposed()


@dataclass(frozen=True, kw_only=True)
class ItemPicks(WeightScorer):
    """An item's score is its summed similarity to those of its nearest that the user has."""

    def similarities(self, item: int) -> Floats:
        neighbours, weights = self.by_target.row(item)
        similarities = np.full(self.weights.width, -np.inf, np.float32)
        similarities[neighbours] = weights
        return similarities


@dataclass(frozen=True, kw_only=True)
class UserPicks(Scorer):
    """Each of a user's nearest adds their similarity to the items that they picked."""

    ranks_only = True

    pool: Sparse = sparse("users", "crowd")
    preference: Preference
    similarity: str
    comparison: Comparison

    def with_pool(self, run: Run) -> Self:
        return replace(self, pool=self.comparison.nearest_among(self._crowd_signals, self._pickers, run))

    def scores(self, users: Codes) -> Floats:
        return self.pool.take(users).times(self._crowd) + self._tie_breaks

    def predict_known(self, pairs: Pairs) -> Floats:
        return products_at(pairs, self.pool.take, self.pool.counts, self._crowd_by_item) + self._tie_breaks[pairs.items]

    def explain(self, user: int, items: Codes) -> list[Explanation]:
        """Each neighbour's similarity is a sum over the items that the two share, and is credited to those."""
        own = self._own(np.array([user]))
        rows = np.searchsorted(self.histories.item_codes[self.histories.rows_of(user)], own.columns)
        neighbours, weights = self.pool.row(user)
        theirs, explanations = self._crowd_signals.take(neighbours), []
        for item in items:
            parts, floor = weights * self._strengths_of(item)[neighbours], float(self._tie_breaks[item])
            credit = np.bincount(rows, credit_by_overlap(own, theirs, parts), self.histories.user_counts[user])
            explanations.append(Explanation(floor + float(parts.sum()), floor, credit))
        return explanations

    def user_similarities(self, user: int) -> Floats:
        return self.comparison.with_all(self._own(np.array([user])), self._index, own_places(self)[user])

    def solve_users(self) -> Changes:
        signals = self._own(np.arange(len(self.histories.users)))
        return {"pool": self.comparison.nearest_in(signals, self._index, own_places(self))}

    def check(self) -> None:
        super().check()
        expect(isinstance(self.preference, Preference) and isinstance(self.comparison, Comparison), "a part is missing")

    def _own(self, users: Array) -> Sparse:
        history = self.preference.history(self.histories, users)
        return self._signals(history.keep(history.values > 0))

    def _signals(self, strengths: Sparse) -> Sparse:
        return weighted(strengths, self.similarity, self._pickers, len(self.data.users))

    def _strengths_of(self, item: int) -> Floats:
        pickers, picked = self._crowd_by_item.row(item)
        strengths = np.zeros(len(self.data.users), np.float32)
        strengths[pickers] = picked
        return strengths

    @derived
    def _crowd(self) -> Sparse:
        return self.preference.positives(self.data)

    @derived
    def _crowd_by_item(self) -> Sparse:
        return self._crowd.transposed()

    @derived
    def _pickers(self) -> Array:
        return np.bincount(self._crowd.columns, minlength=len(self.data.items))

    @derived
    def _tie_breaks(self) -> Floats:
        """Where the neighbours say nothing, the more popular come first."""
        return (self._pickers * (_TIE_BREAK / max(self._pickers.max(), 1))).astype(np.float32)

    @derived
    def _crowd_signals(self) -> Sparse:
        return self._signals(self._crowd)

    @derived
    def _index(self) -> Index:
        return Index.of(self._crowd_signals.transposed())
