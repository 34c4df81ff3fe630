"""Vectors fitted to what people picked, where everything that they did not pick counts as a weak no."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from penchant.arrays import Array, Codes, Floats, aligned_zeros
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.models.generic import Explanation
from penchant.models.ranking.preference import Preference
from penchant.models.scorer import Changes, derived
from penchant.models.shapes.equations import Equations
from penchant.models.shapes.vectors import VectorScorer
from penchant.models.workers import HERE, Workers
from penchant.records import expect
from penchant.sparse import Sparse
from penchant.threads import over_spans, spans, using_threads

_LEAST_PENALTY = 1e-4


@dataclass(frozen=True)
class Background:
    """One side's vectors, in coordinates where the part that every row's equations share is the identity.

    There conjugate gradients need a third of the steps, and no step multiplies by the shared matrix.
    """

    vectors: Floats
    there: Floats
    back: Floats

    @classmethod
    def of(cls, vectors: Floats, weight: float, penalty: float) -> Self:
        gram = sum(over_spans(lambda first, last: vectors[first:last].T @ vectors[first:last], _blocks(vectors)))
        shared = weight * np.asarray(gram, np.float64)
        # Rounding can leave a matrix of low rank with slightly negative eigenvalues.
        least = max(_LEAST_PENALTY, 1e-5 * np.trace(shared))
        there = np.linalg.cholesky(shared + max(penalty, least) * np.eye(len(shared)))
        back = np.linalg.inv(there).astype(np.float32)
        return cls(_times(vectors, back.T, aligned_zeros(*vectors.shape)), there.astype(np.float32), back)

    def equations(self, picks: Sparse, *, projects: bool = False) -> Equations:
        weights = np.zeros_like(picks.values) if projects else picks.values
        ones = np.ones(picks.shape[0], np.float32)
        return Equations(targets=picks, fixed=self.vectors, penalties=ones, weights=weights)

    def improve(self, picks: Sparse, vectors: Floats, steps: int) -> None:
        """Take a few steps in place for each row of picks."""
        self.equations(picks).improve(_times(vectors, self.there, vectors), np.empty(0, np.float32), steps)
        _times(vectors, self.back, vectors)

    def solve(self, picks: Sparse, *, projects: bool) -> Floats:
        vectors, _ = self.equations(picks, projects=projects).solve()
        return _times(vectors, self.back, vectors)


@dataclass(frozen=True, kw_only=True)
class PickVectors(VectorScorer):
    """Vectors with no biases, whose products order items."""

    ranks_only = True

    preference: Preference

    @classmethod
    def of(cls, data: Interactions, users: Floats, items: Floats, **rules: Any) -> Self:
        rules |= {"user_biases": np.zeros(len(users), np.float32), "item_biases": np.zeros(len(items), np.float32)}
        return cls(data=data, user_vectors=users, item_vectors=items, **rules)

    def picks_of(self, items: Codes) -> Sparse:
        """These items' users, and the strength of each."""
        picks = self.data.of_items(items)
        return picks.with_values(self.preference.of_values(picks.values))

    def explained_by(self, user: int, items: Codes, parts: Array) -> list[Explanation]:
        """From a row of contributions for each item. They are exact if they reach the score."""
        scores = self.predict_known(Pairs.grid(np.array([user]), items)).tolist()
        return [
            Explanation(score, 0.0, row, exact=bool(abs(score - row.sum()) <= 1e-3 * np.abs(row).sum()))
            for score, row in zip(scores, parts, strict=True)
        ]

    def details(self) -> dict[str, Any]:
        return self.preference.details()


@dataclass(frozen=True, kw_only=True)
class PickScorer(PickVectors):
    """Least squares that pulls the scores of picks to 1, each by its strength, and all scores to 0 by `background`."""

    background: float
    penalty: float
    projects: bool = False
    """Picks do not stop pulling at 1, so that a vector is the projection of its history."""

    def solve_users(self, workers: Workers = HERE) -> Changes:
        solve = partial(_solved_users, self.preference, self._items, self.projects)
        return {"user_vectors": workers.user_vectors(self.histories, solve, self.item_vectors.shape[1])}

    def solve_items(self, new_items: Codes) -> Changes:
        users = Background.of(self.user_vectors, *((1.0, 0.0) if self.projects else (self.background, self.penalty)))
        vectors = self.item_vectors.copy()
        vectors[new_items] = users.solve(self.picks_of(new_items), projects=self.projects)
        return {"item_vectors": vectors}

    def explain(self, user: int, items: Codes) -> list[Explanation]:
        picks = self.preference.history(self.histories, np.array([user]), keep_total=True)
        parts = self._items.equations(picks, projects=self.projects).contributions(self._items.vectors[items])
        return self.explained_by(user, items, parts)

    def check(self) -> None:
        super().check()
        expect(self.background >= 0 and self.penalty >= 0, "a penalty is not valid")

    @derived
    def _items(self) -> Background:
        # BLAS rounds differently on more threads, and any call may be the first to ask for this.
        with using_threads(None):
            return Background.of(self.item_vectors, self.background, self.penalty)


def _solved_users(preference: Preference, items: Background, projects: bool, data: Interactions) -> Floats:
    return items.solve(preference.history(data, np.arange(len(data.users)), keep_total=True), projects=projects)


def _blocks(vectors: Floats) -> list[tuple[int, int]]:
    return spans(len(vectors), 4096)


def _times(vectors: Floats, matrix: Floats, product: Floats) -> Floats:
    over_spans(lambda first, last: np.matmul(vectors[first:last], matrix, out=product[first:last]), _blocks(vectors))
    return product
