"""Vectors fitted to what people picked, where everything that they did not pick counts as a weak no."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from penchant.arrays import Codes, Floats
from penchant.data.interactions import Interactions
from penchant.models.ranking.preference import Preference
from penchant.models.scorer import derived
from penchant.models.shapes.equations import Equations
from penchant.models.shapes.vectors import VectorScorer
from penchant.records import Record
from penchant.sparse import Sparse

_LEAST_PENALTY = 1e-4


@dataclass(frozen=True, kw_only=True)
class PickRidge(Record):
    """Least squares that pulls the scores of picks to 1, each by its strength, and all scores to 0 by `background`."""

    background: float
    constant: float
    per_pick: float = 0.0
    projects: bool = False
    """The picks only pull: they do not stop pulling at 1."""

    def equations(self, picks: Sparse, fixed: Floats, gram: Floats) -> Equations:
        """`gram` is `fixed.T @ fixed`."""
        penalties = np.maximum(self.constant + self.per_pick * picks.counts, _LEAST_PENALTY).astype(np.float32)
        weights = np.zeros_like(picks.values) if self.projects else picks.values
        shared = np.float32(self.background) * gram
        return Equations(targets=picks, fixed=fixed, penalties=penalties, weights=weights, shared=shared)


@dataclass(frozen=True, kw_only=True)
class PickVectors(VectorScorer):
    """Vectors with no biases, whose products order items."""

    ranks_only = True

    preference: Preference

    @classmethod
    def of(cls, data: Interactions, users: Floats, items: Floats, **rules: Any) -> Self:
        biases = {"user_biases": np.zeros(len(users), np.float32), "item_biases": np.zeros(len(items), np.float32)}
        return cls(data=data, user_vectors=users, item_vectors=items, **biases, **rules)

    def picks_of(self, items: Codes) -> Sparse:
        """These items' users, and the strength of each."""
        picks = self.data.by_item.take(items)
        return picks.with_values(self.preference.of_values(picks.values))

    def details(self) -> dict[str, Any]:
        return self.preference.details()


@dataclass(frozen=True, kw_only=True)
class PickScorer(PickVectors):
    """Where a newcomer's vector comes from least squares on the other side's."""

    user_ridge: PickRidge
    item_ridge: PickRidge

    def user_equations(self, histories: Interactions) -> Equations:
        picks = self.preference.history(histories, np.arange(len(histories.users)), keep_total=True)
        return self.user_ridge.equations(picks, self.item_vectors, self._item_gram)

    def item_equations(self, items: Codes) -> Equations:
        gram = self.user_vectors.T @ self.user_vectors
        return self.item_ridge.equations(self.picks_of(items), self.user_vectors, gram)

    @derived
    def _item_gram(self) -> Floats:
        return self.item_vectors.T @ self.item_vectors
