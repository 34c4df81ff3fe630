"""The factorised neighbourhood (Koren 2010): weights between all items, or all users, as products of vectors."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from penchant.arrays import Codes, Floats, Longs, aligned_zeros, in_lanes, padded
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.kernels.masked import PRESENCE, VALUE
from penchant.kernels.networks import Pace
from penchant.models.biases import Biases
from penchant.models.generic import Explanation
from penchant.models.large import epochs_for, solve_users_in_place
from penchant.models.model import Model
from penchant.models.neural.batches import Batch, batches_of_items, batches_of_users
from penchant.models.neural.masked import MaskedNetwork, starting_weights, sums_of_all
from penchant.models.run import Run
from penchant.models.scorer import Scorer
from penchant.models.settings import setting
from penchant.models.shapes.equations import Ridge
from penchant.models.shapes.summed import SummedScorer, sums_over
from penchant.models.shapes.vectors import RidgeScorer, VectorScorer
from penchant.records import floats
from penchant.sparse import Sparse
from penchant.threads import parallel_map

_STARTING_SPREAD = 0.01
_BYTES_PER_RATING = 14
_RIDGE_PRIORS, _RIDGE_PER_RATING = 2, 0.05
_DIVERGED = 10
"""An error of this many standard deviations."""


@dataclass(frozen=True, kw_only=True)
class LinearNetwork(MaskedNetwork):
    """A row's vector is its sum, scaled up to what all of its entries would give. Its bias comes from those shown."""

    counts: Longs
    bias_penalty: float

    def offsets(self, sums: Floats, counts: Floats) -> Floats:
        return sums / (counts + np.float32(self.bias_penalty))

    def encode(self, batch: Batch, sums: Floats, counts: Floats) -> tuple[Floats, Floats]:
        weights = np.asarray(np.sqrt(self.counts[batch.members]) / np.maximum(counts, 1), np.float32)[:, None]
        return weights * sums, weights

    def pace(self, to_come: float) -> Pace:
        return np.float32(self.learning_rate * min(1, 2 * to_come)), np.float32(0)


@dataclass(frozen=True, kw_only=True)
class FactorNeighbourScorer(SummedScorer):
    """A user's vector is the sum of `residual * rated vector + seen vector` over their `n` items, over root `n`."""

    rated_vectors: Floats = floats("items", "width")
    seen_vectors: Floats = floats("items", "width")
    item_ridge: Ridge

    def user_vectors_from(self, residuals: Sparse) -> Floats:
        tastes, for_seeing = sums_over(residuals, self.rated_vectors, self.seen_vectors)
        tastes += for_seeing
        tastes /= np.sqrt(np.maximum(residuals.counts, 1), dtype=np.float32)[:, None]
        return tastes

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
    epochs: int | None = setting(
        None, "Passes over the ratings. By default 40, or fewer for large data.", low=1, search=(10, 100)
    )
    learning_rate: float = setting(0.25, "The length of a vector's first step.", low=0, search=(0.03, 0.6))
    penalty: float = setting(0.001, "Shrinks a vector, for each of its ratings.", low=0, search=(0.0002, 0.02))
    prior: float = setting(12.0, "Shrinks a vector however many ratings it has.", low=0, search=(2, 50))
    hidden: float = setting(0.5, "The share of ratings that a batch predicts from the rest.", low=0.01, high=0.9)

    def train(self, data: Interactions, run: Run) -> Scorer:
        rows, columns = data.shape if self.between == "items" else data.shape[::-1]
        vectors = 4.0 * padded(self.factors) * (rows + 5 * columns)
        run.reserve(_BYTES_PER_RATING * len(data) + vectors, "Use fewer factors, or svd.")
        ridge = Ridge(constant=_RIDGE_PRIORS * self.prior * data.spread, per_rating=_RIDGE_PER_RATING * data.spread)
        learn = self._between_items if self.between == "items" else self._between_users
        scorer = learn(data, Biases.fit(data), ridge, run)
        solve_users_in_place(scorer)
        return scorer

    def _between_items(self, data: Interactions, biases: Biases, ridge: Ridge, run: Run) -> VectorScorer:
        unit, expected = np.float32(data.spread), biases.items + np.float32(data.mean)

        def standard(some: Interactions) -> Sparse:
            return some.by_user.with_values((some.by_user.values - expected.take(some.by_user.columns)) / unit)

        batches = batches_of_users(data, data.user_counts, standard, run)
        network = self._learned(data, batches, data.user_counts, data.item_counts, biases.user_penalty, run)
        return FactorNeighbourScorer(
            **SummedScorer.baseline_fields(data, biases),
            user_vectors=aligned_zeros(len(data.users), padded(self.factors)),
            item_vectors=in_lanes(network.outputs[:, 0] * unit**0.5),
            rated_vectors=in_lanes(network.inputs[:, VALUE] / unit**0.5),
            seen_vectors=in_lanes(network.inputs[:, PRESENCE] * unit**0.5),
            item_ridge=ridge,
        )

    def _between_users(self, data: Interactions, biases: Biases, ridge: Ridge, run: Run) -> VectorScorer:
        unit, vectors = np.float32(data.spread), aligned_zeros(len(data.items), padded(self.factors))
        batches = batches_of_items(data, biases.users + np.float32(data.mean), aligned_zeros(len(data.items)), run)
        network = self._learned(data, batches, data.item_counts, data.user_counts, biases.item_penalty, run)

        def encode(batch: Batch) -> None:
            sums = sums_of_all(batch.columns, biases.items[batch.members] / unit, network.inputs)
            vectors[batch.members] = sums * np.sqrt(unit / data.item_counts[batch.members, None])

        parallel_map(encode, batches)
        return RidgeScorer(
            data=data,
            mean=data.mean,
            user_biases=biases.users,
            item_biases=biases.items,
            user_vectors=network.outputs.reshape(len(data.users), -1),
            item_vectors=vectors,
            user_ridge=replace(ridge, bias_constant=biases.user_penalty),
            item_ridge=replace(ridge, bias_constant=biases.item_penalty),
        )

    def _learned(
        self, data: Interactions, batches: list[Batch], rows: Longs, columns: Longs, bias_penalty: float, run: Run
    ) -> LinearNetwork:
        """For ratings in standard deviations. `rows` and `columns` are the counts of each side's ratings."""
        weights = starting_weights(columns, self.factors, _STARTING_SPREAD, run)
        network = LinearNetwork(**weights, learning_rate=self.learning_rate, counts=rows, bias_penalty=bias_penalty)
        penalties, epochs = self.penalty + self.prior / np.maximum(columns, 1), self.epochs or epochs_for(data, 40, 10)
        for epoch, error in network.train(batches, self.hidden, penalties, penalties, epochs, run):
            if error > _DIVERGED:
                raise run.diverged()
            run.record(epoch, train_rmse=data.spread * error)
        return network
