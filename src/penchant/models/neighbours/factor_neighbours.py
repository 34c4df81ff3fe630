"""The factorised neighbourhood (Koren 2010): weights between all items, or all users, as products of vectors."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from penchant.arrays import Codes, Floats, aligned_zeros, padded, random_vectors
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.kernels.factored import ASKED, RATED, SEEN, find_tastes, step_vectors
from penchant.models.biases import Biases
from penchant.models.generic import Explanation
from penchant.models.model import Model
from penchant.models.run import Run
from penchant.models.scorer import Scorer
from penchant.models.settings import setting
from penchant.models.shapes.equations import Ridge
from penchant.models.shapes.summed import SummedScorer, sums_over
from penchant.models.shapes.vectors import RidgeScorer
from penchant.records import floats
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans

_BATCHES, _STARTING_SPREAD = 16, 0.01
_RIDGE_PRIORS, _RIDGE_PER_RATING = 2, 0.05
_DIVERGED = 10
"""An error of this many standard deviations."""


def _tastes(residuals: Sparse, rated: Floats, seen: Floats) -> Floats:
    tastes, for_seeing = sums_over(residuals, rated, seen)
    tastes += for_seeing
    tastes /= np.sqrt(np.maximum(residuals.counts, 1), dtype=np.float32)[:, None]
    return tastes


@dataclass(frozen=True, kw_only=True)
class FactorNeighbourScorer(SummedScorer):
    """A user's vector is the sum of `residual * rated vector + seen vector` over their `n` items, over root `n`."""

    rated_vectors: Floats = floats("items", "width")
    seen_vectors: Floats = floats("items", "width")
    item_ridge: Ridge

    def user_vectors_from(self, residuals: Sparse) -> Floats:
        return _tastes(residuals, self.rated_vectors, self.seen_vectors)

    def item_vectors_from(self, residuals: Sparse) -> Floats:
        return self.item_ridge.equations(residuals, self.user_vectors, np.zeros_like(self.user_biases)).solve()[0]

    def explain(self, user: int, items: Codes) -> list[Explanation]:
        rated, residuals = self.residuals_of(self.histories.take_users(np.array([user])))[1].row(0)
        sources = residuals[:, None] * self.rated_vectors[rated] + self.seen_vectors[rated]
        parts = self.item_vectors[items] @ sources.T / max(len(rated), 1) ** 0.5 + self.through_bias(user)
        scores = self.predict_known(Pairs.grid(np.array([user]), items)).tolist()
        baselines = (self.mean + self.item_biases[items]).tolist()
        return [Explanation(*whole) for whole in zip(scores, baselines, parts, strict=True)]


@dataclass(frozen=True, kw_only=True)
class FactorNeighbours(Model):
    """Learns a weight between every two items, or users, as a product of short vectors."""

    name = "factor-neighbours"

    between: Literal["items", "users"] = setting("items", "Whether the weights link items or users.")
    factors: int = setting(64, "The length of each vector.", low=1, high=4096, search=(16, 256))
    epochs: int = setting(40, "Passes over the ratings.", low=1, search=(10, 100))
    learning_rate: float = setting(0.25, "The length of a vector's first step.", low=0, search=(0.03, 0.6))
    penalty: float = setting(0.001, "Shrinks a vector, for each of its ratings.", low=0, search=(0.0002, 0.02))
    prior: float = setting(12.0, "Shrinks a vector however many ratings it has.", low=0, search=(2, 50))
    hidden: float = setting(0.5, "The share of ratings that an epoch predicts from the rest.", low=0.01, high=0.9)

    def train(self, data: Interactions, run: Run) -> Scorer:
        run.reserve(36.0 * len(data) + 16.0 * sum(data.shape) * padded(self.factors), "Use fewer factors, or svd.")
        biases, unit = Biases.fit(data), np.float32(data.spread)
        ridge = Ridge(constant=_RIDGE_PRIORS * self.prior * data.spread, per_rating=_RIDGE_PER_RATING * data.spread)
        if self.between == "items":
            vectors = self._learned(data.by_user, data.mean + biases.items, unit, biases.user_penalty, run)
            scorer: Scorer = FactorNeighbourScorer(
                **SummedScorer.baseline_fields(data, biases),
                user_vectors=aligned_zeros(len(data.users), vectors.shape[2]),
                item_vectors=vectors[ASKED] * unit**0.5,
                rated_vectors=vectors[RATED] / unit**0.5,
                seen_vectors=vectors[SEEN] * unit**0.5,
                item_ridge=ridge,
            )
        else:
            vectors = self._learned(data.by_item, data.mean + biases.users, unit, biases.item_penalty, run)
            residuals = Biases(data.mean, biases.items, biases.users).residuals(data.by_item)
            scorer = RidgeScorer(
                data=data,
                mean=data.mean,
                user_biases=biases.users,
                item_biases=biases.items,
                user_vectors=vectors[ASKED] * unit**0.5,
                item_vectors=_tastes(residuals, vectors[RATED] / unit**0.5, vectors[SEEN] * unit**0.5),
                user_ridge=replace(ridge, bias_constant=biases.user_penalty),
                item_ridge=replace(ridge, bias_constant=biases.item_penalty),
            )
        return replace(scorer, **scorer.solve_users())

    def _learned(self, rows: Sparse, offsets: Floats, unit: np.float32, bias_penalty: float, run: Run) -> Floats:
        """The three vectors of each column, for ratings in standard deviations."""
        rows = rows.with_values((rows.values - offsets[rows.columns]) / unit)
        vectors = random_vectors(run.rng(0), 3 * rows.width, self.factors, _STARTING_SPREAD).reshape(3, rows.width, -1)
        squares, counts = np.zeros((3, rows.width), np.float32), np.bincount(rows.columns, minlength=rows.width)
        vectors[:, counts == 0] = 0
        penalties = (self.hidden * (self.penalty + self.prior / np.maximum(counts, 1))).astype(np.float32)
        members = np.array_split(run.rng(1).permutation(rows.shape[0]), min(_BATCHES, rows.shape[0]))
        batches = [(batch, batch.transposed()) for batch in map(rows.take, members)]
        found = (np.empty(len(members[0]), np.float32), *aligned_zeros(2, len(members[0]), vectors.shape[2]))
        for epoch in run.epochs(self.epochs, state=(vectors, squares)):
            errors = []
            rate = np.float32(self.learning_rate * min(1, 2 * (1 - epoch / self.epochs)))
            for number in run.rng(2, epoch).permutation(len(batches)).tolist():
                batch, by_column = batches[number]
                hiding = (run.kernel_seed(3, epoch, number), np.float32(self.hidden))
                by_rows = (*batch.arrays, *hiding, *vectors, np.float32(bias_penalty), *found)
                errors += over_spans(find_tastes, row_spans(batch.starts, 1 << 14), *by_rows)
                by_columns = (*by_column.arrays, *hiding, *found, penalties, rate, vectors, squares)
                over_spans(step_vectors, row_spans(by_column.starts, 1 << 14), *by_columns)
            total, count = np.sum(errors, axis=0)
            if (error := (total / max(count, 1)) ** 0.5) > _DIVERGED:
                raise run.diverged()
            run.record(epoch, train_rmse=unit * error)
        return vectors
