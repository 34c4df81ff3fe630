"""Item-based AutoRec (Sedhain et al. 2015), trained to predict the ratings that are hidden from it."""

from dataclasses import dataclass, replace

import numpy as np

from penchant.arrays import Codes, Floats, aligned_zeros, in_lanes, padded, random_vectors
from penchant.data.interactions import Interactions
from penchant.kernels.autorec import HIDDEN, OUTPUT, pass_through
from penchant.models.biases import Biases, solve_biases
from penchant.models.model import Model
from penchant.models.neural.batches import descend_in_batches
from penchant.models.run import Run
from penchant.models.scorer import Changes
from penchant.models.settings import setting
from penchant.models.shapes.equations import Ridge
from penchant.models.shapes.vectors import RidgeScorer
from penchant.records import floats
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans

_STARTING_SPREAD = 0.03


def encoded(rows: Sparse, weights: Floats) -> Floats:
    """The hidden layer of each item, given all of its standardised residuals."""
    vectors, unused = aligned_zeros(rows.shape[0], 2, weights.shape[2]), np.empty((0, 0, 0), np.float32)
    over_spans(pass_through, row_spans(rows.starts), *rows.arrays, weights, np.float32(1), 0, unused, vectors)
    return in_lanes(vectors[:, HIDDEN])


def standard_residuals(by_item: Sparse, biases: Biases, unit: float) -> Sparse:
    residuals = Biases(biases.mean, biases.items, biases.users).residuals(by_item)
    return residuals.with_values(residuals.values / np.float32(unit))


@dataclass(frozen=True, kw_only=True)
class AutoRecScorer(RidgeScorer):
    """An item's vector is its hidden layer, and a user's is their output weights, which a newcomer gets by ridge."""

    unit: float
    input_weights: Floats = floats("crowd", 2, "width")

    def solve_items(self, new_items: Codes) -> Changes:
        rows, biases, vectors = self.data.of_items(new_items), self.item_biases.copy(), self.item_vectors.copy()
        biases[new_items] = solve_biases(rows, self.mean, self.user_biases, self.item_ridge.bias_constant or 0)
        residuals = standard_residuals(rows, Biases(self.mean, self.user_biases, biases[new_items]), self.unit)
        vectors[new_items] = encoded(residuals, self.input_weights)
        return {"item_vectors": vectors, "item_biases": biases}


@dataclass(frozen=True, kw_only=True)
class AutoRec(Model):
    """A neural network that squeezes an item's ratings through a hidden layer to predict the missing ones."""

    name = "autorec"

    factors: int = setting(64, "Hidden units.", low=1, high=4096, search=(16, 256))
    epochs: int = setting(30, "Passes over the ratings.", low=1, search=(10, 100))
    learning_rate: float = setting(0.1, "The length of the first steps.", low=0, search=(0.02, 0.4))
    dropout: float = setting(
        0.5, "The share of ratings that a pass hides and predicts.", low=0.01, high=0.99, search=(0.2, 0.7)
    )
    penalty: float = setting(0.12, "Shrinks a user's output weights, for each rating.", low=0, search=(0.02, 0.6))
    prior: float = setting(50.0, "Shrinks a user's output weights however many ratings.", low=0, search=(3, 200))
    input_prior: float = setting(2.5, "Shrinks a user's input weights.", low=0, search=(0.5, 20))

    def train(self, data: Interactions, run: Run) -> AutoRecScorer:
        run.reserve(28.0 * len(data) + 36.0 * len(data.users) * padded(self.factors), "Use fewer factors, or svd.")
        biases, unit = Biases.fit(data), data.spread
        rows = standard_residuals(data.by_item, biases, unit)
        weights = random_vectors(run.rng(0), 3 * len(data.users), self.factors, _STARTING_SPREAD).reshape(
            len(data.users), 3, -1
        )
        weights[data.user_counts == 0] = 0
        shares = 1 / np.maximum(data.user_counts, 1)
        inward, outward = self.input_prior * shares, self.penalty + self.prior * shares
        # Only the hidden ratings add to the error, so the penalties are thinned to match.
        penalties = (np.column_stack([inward, inward, outward]) * self.dropout).astype(np.float32)

        def forward(first: int, last: int, batch: Sparse, seed: int, coefficients: Floats, vectors: Floats) -> float:
            shown = np.float32(1 - self.dropout)
            return pass_through(first, last, *batch.arrays, weights, shown, seed, coefficients, vectors)

        for epoch, squares in descend_in_batches(
            rows, weights, penalties, forward, run, self.epochs, self.learning_rate
        ):
            run.record(epoch, train_rmse=unit * (squares / (self.dropout * len(data))) ** 0.5)
        ridge = Ridge(constant=self.prior, per_rating=self.penalty, bias_constant=biases.user_penalty)
        network = AutoRecScorer(
            data=data,
            mean=data.mean,
            unit=unit,
            user_biases=biases.users,
            item_biases=biases.items,
            user_vectors=aligned_zeros(len(weights), weights.shape[2]),
            item_vectors=encoded(rows, weights),
            input_weights=np.ascontiguousarray(weights[:, :OUTPUT]),
            user_ridge=ridge,
            item_ridge=replace(ridge, bias_constant=biases.item_penalty),
        )
        # The output weights were learned against partial hidden layers. Solving them for the whole ones is better.
        return replace(network, **network.solve_users())
