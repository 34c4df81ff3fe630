"""Non-negative matrix factorisation over the known ratings (Lee and Seung 2001; Zhang et al. 2006)."""

from dataclasses import dataclass

import numpy as np

from penchant.arrays import Codes, Floats, aligned_zeros, padded, random_vectors
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.kernels.nonnegative import solve_nonnegative
from penchant.models.generic import Explanation
from penchant.models.model import Model
from penchant.models.run import Run
from penchant.models.scorer import Changes
from penchant.models.settings import setting
from penchant.models.shapes.equations import Equations
from penchant.models.shapes.vectors import VectorScorer
from penchant.records import Record, expect
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans

_STARTING_SPREAD = 0.25
_SWEEPS_IN_TRAINING, _SWEEPS_AT_THE_END, _SWEEPS_TO_SETTLE = 4, 30, 400


@dataclass(frozen=True, kw_only=True)
class NonNegativeRidge(Record):
    """Least squares on ratings above a floor, plus `per_rating * n * |x|^2 + constant * |x - usual|^2`.

    There are no biases, so shrinking to zero alone would predict the lowest rating for those who have few.
    """

    factors: int
    floor: float
    usual: float
    """The value of every factor for which a product is the mean rating."""
    constant: float
    per_rating: float

    def penalties(self, rows: Sparse) -> Floats:
        return (self.constant + self.per_rating * rows.counts).astype(np.float32)

    def above_floor(self, rows: Sparse) -> Sparse:
        return rows.with_values(rows.values - np.float32(self.floor))

    def improve(self, rows: Sparse, fixed: Floats, vectors: Floats, sweeps: int) -> float:
        """Move the vectors in place towards the best for rows of heights above the floor. Returns the squared error."""
        system = (*rows.arrays, fixed, self.penalties(rows), np.float32(self.constant * self.usual), self.factors)
        return sum(over_spans(solve_nonnegative, row_spans(rows.starts, 1 << 15), *system, sweeps, vectors))

    def solve(self, ratings: Sparse, fixed: Floats) -> Floats:
        vectors = self.usual_vectors(ratings.shape[0])
        self.improve(self.above_floor(ratings), fixed, vectors, _SWEEPS_TO_SETTLE)
        return vectors

    def usual_vectors(self, count: int) -> Floats:
        vectors = aligned_zeros(count, padded(self.factors))
        vectors[:, : self.factors] = self.usual
        return vectors


@dataclass(frozen=True, kw_only=True)
class NonNegativeScorer(VectorScorer):
    """`mean` is the floor, and the biases are zero."""

    ridge: NonNegativeRidge

    def solve_users(self) -> Changes:
        return {"user_vectors": self.ridge.solve(self.histories.by_user, self.item_vectors)}

    def solve_items(self, new_items: Codes) -> Changes:
        vectors = self.item_vectors.copy()
        vectors[new_items] = self.ridge.solve(self.data.of_items(new_items), self.user_vectors)
        return {"item_vectors": vectors}

    def explain(self, user: int, items: Codes) -> list[Explanation]:
        """The factors that are above zero solve a plain ridge regression, which splits exactly over the ratings."""
        ratings, active = self.histories.chunk(user, user + 1), self.user_vectors[user] > 0
        known, asked = self.item_vectors[ratings.columns] * active, self.item_vectors[items] * active
        penalties = self.ridge.penalties(ratings)
        expected = np.float32(self.ridge.constant * self.ridge.usual / penalties[0]) * active
        places = np.arange(len(known), dtype=np.uint32)
        surprises = Sparse(ratings.starts, places, ratings.values - self.mean - known @ expected, len(known))
        parts = Equations(targets=surprises, fixed=known, penalties=penalties).contributions(asked)
        scores = self.predict_known(Pairs.grid(np.array([user]), items))
        return [
            Explanation(float(score), float(base), row, bool(abs(score - base - row.sum()) <= 1e-3 * self.data.spread))
            for score, base, row in zip(scores, self.mean + asked @ expected, parts, strict=True)
        ]

    def check(self) -> None:
        super().check()
        expect(0 < self.ridge.factors <= self.item_vectors.shape[1] == padded(self.ridge.factors), "widths differ")


@dataclass(frozen=True, kw_only=True)
class NMF(Model):
    """Factors that are never negative, so that a rating is a sum of parts."""

    name = "nmf"

    factors: int = setting(16, "The length of each user's and item's vector.", low=1, high=512, search=(4, 64))
    epochs: int = setting(8, "Sweeps over the users and the items.", low=1, search=(5, 50))
    penalty: float = setting(
        0.015, "Shrinks a vector towards zero, for each of its ratings.", low=0, search=(0.002, 0.1)
    )
    prior: float = setting(10.0, "Pulls a vector towards the average one.", low=0.01, search=(2, 50))

    def train(self, data: Interactions, run: Run) -> NonNegativeScorer:
        run.reserve(20.0 * len(data) + 8.0 * sum(data.shape) * padded(self.factors), "Use svd, which needs far less.")
        floor, unit = data.scale[0], data.spread
        usual = (max(data.mean - floor, 0) / self.factors) ** 0.5
        ridge = NonNegativeRidge(
            factors=self.factors, floor=floor, usual=usual, constant=self.prior * unit, per_rating=self.penalty * unit
        )
        by_user = ridge.above_floor(data.chunk(0, len(data.users)))
        by_item = by_user.transposed()
        users, items = ridge.usual_vectors(len(data.users)), ridge.usual_vectors(len(data.items))
        users += random_vectors(run.rng(), len(users), self.factors, usual * _STARTING_SPREAD)
        for epoch in run.epochs(self.epochs, state=(users, items)):
            ridge.improve(by_item, users, items, _SWEEPS_IN_TRAINING)
            squares = ridge.improve(by_user, items, users, _SWEEPS_IN_TRAINING)
            run.record(epoch, train_rmse=(max(squares, 0) / len(data)) ** 0.5)
        ridge.improve(by_user, items, users, _SWEEPS_AT_THE_END)
        return NonNegativeScorer(
            data=data,
            mean=floor,
            user_biases=np.zeros(len(users), np.float32),
            item_biases=np.zeros(len(items), np.float32),
            user_vectors=users,
            item_vectors=items,
            ridge=ridge,
        )
