"""Item-based AutoRec (Sedhain et al. 2015), trained to predict the ratings that are hidden from it."""

from dataclasses import dataclass, replace

import numpy as np

from penchant.arrays import Array, Codes, Floats, aligned_zeros, padded
from penchant.data.interactions import Interactions
from penchant.kernels.networks import Pace
from penchant.models.biases import Biases, solve_biases
from penchant.models.large import epochs_for, solve_users_in_place
from penchant.models.model import Model
from penchant.models.neural.batches import Batch, batches_of_items, steady_pace
from penchant.models.neural.masked import MaskedNetwork, starting_weights, sums_of_all
from penchant.models.run import Run
from penchant.models.scorer import Changes
from penchant.models.settings import setting
from penchant.models.shapes.equations import Ridge
from penchant.models.shapes.vectors import RidgeScorer
from penchant.records import floats
from penchant.sparse import Sparse
from penchant.threads import parallel_map

_STARTING_SPREAD = 0.03
_EVIDENCE = 10
"""Inputs are divided by the root of their number plus this, so that an item with few says little."""
_BYTES_PER_RATING = 14


def encoded(by_user: Sparse, inputs: Floats) -> Floats:
    """The hidden layer of some items, given all of their standardised residuals."""
    sums = sums_of_all(by_user, aligned_zeros(by_user.width), inputs)
    sums *= _norms(np.bincount(by_user.columns, minlength=by_user.width))
    return np.tanh(sums)


def _norms(counts: Array) -> Floats:
    return np.asarray((counts + _EVIDENCE) ** -0.5, np.float32)[:, None]


@dataclass(frozen=True, kw_only=True)
class Autoencoder(MaskedNetwork):
    def offsets(self, sums: Floats, counts: Floats) -> Floats:
        return np.zeros(len(sums), np.float32)

    def encode(self, batch: Batch, sums: Floats, counts: Floats) -> tuple[Floats, Floats]:
        norms = _norms(counts)
        hidden = np.tanh(sums * norms)
        return hidden, norms * (1 - hidden * hidden)

    def pace(self, to_come: float) -> Pace:
        return steady_pace(self.learning_rate * to_come)


@dataclass(frozen=True, kw_only=True)
class AutoRecScorer(RidgeScorer):
    """An item's vector is its hidden layer, and a user's is their output weights, which a newcomer gets by ridge."""

    unit: float
    input_weights: Floats = floats("crowd", 2, "width")

    def solve_items(self, new_items: Codes) -> Changes:
        rows, biases, vectors = self.data.of_items(new_items), self.item_biases.copy(), self.item_vectors.copy()
        biases[new_items] = solve_biases(rows, self.mean, self.user_biases, self.item_ridge.bias_constant or 0)
        residuals = Biases(self.mean, biases[new_items], self.user_biases).residuals(rows)
        standard = residuals.with_values(residuals.values / np.float32(self.unit))
        vectors[new_items] = encoded(standard.transposed(), self.input_weights)
        return {"item_vectors": vectors, "item_biases": biases}


@dataclass(frozen=True, kw_only=True)
class AutoRec(Model):
    """A neural network that squeezes an item's ratings through a hidden layer to predict the missing ones."""

    name = "autorec"

    factors: int = setting(64, "Hidden units.", low=1, high=4096, search=(16, 256))
    epochs: int | None = setting(
        None, "Passes over the ratings. By default 30, or fewer for large data.", low=1, search=(10, 100)
    )
    learning_rate: float = setting(0.2, "The length of the first steps.", low=0, search=(0.04, 0.6))
    dropout: float = setting(
        0.5, "The share of ratings that a batch hides and predicts.", low=0.01, high=0.99, search=(0.2, 0.7)
    )
    penalty: float = setting(0.12, "Shrinks a user's output weights, for each rating.", low=0, search=(0.02, 0.6))
    prior: float = setting(50.0, "Shrinks a user's output weights however many ratings.", low=0, search=(3, 200))
    input_prior: float = setting(2.5, "Shrinks a user's input weights.", low=0, search=(0.5, 20))

    def train(self, data: Interactions, run: Run) -> AutoRecScorer:
        width = padded(self.factors)
        run.reserve(
            _BYTES_PER_RATING * len(data) + 13.0 * width * len(data.users) + 8.0 * width * len(data.items),
            "Use fewer factors, or svd.",
        )
        biases = Biases.fit(data)
        network, layers = self._learned(data, biases, run)
        ridge = Ridge(constant=self.prior, per_rating=self.penalty, bias_constant=biases.user_penalty)
        scorer = AutoRecScorer(
            data=data,
            mean=data.mean,
            unit=data.spread,
            user_biases=biases.users,
            item_biases=biases.items,
            user_vectors=network.outputs.reshape(-1, width),
            item_vectors=layers,
            input_weights=network.inputs,
            user_ridge=ridge,
            item_ridge=replace(ridge, bias_constant=biases.item_penalty),
        )
        # The output weights were learned against partial hidden layers. Solving them for the whole ones is better.
        solve_users_in_place(scorer)
        return scorer

    def _learned(self, data: Interactions, biases: Biases, run: Run) -> tuple[Autoencoder, Floats]:
        """The network, and each item's hidden layer."""
        batches = batches_of_items(data, biases.users + np.float32(data.mean), biases.items, run)
        weights = starting_weights(data.user_counts, self.factors, _STARTING_SPREAD, run)
        network, shares = Autoencoder(**weights, learning_rate=self.learning_rate), 1 / np.maximum(data.user_counts, 1)
        penalties = self.input_prior * shares, self.penalty + self.prior * shares
        for epoch, error in network.train(
            batches, self.dropout, *penalties, self.epochs or epochs_for(data, 30, 10), run
        ):
            run.record(epoch, train_rmse=data.spread * error)
        layers = aligned_zeros(len(data.items), padded(self.factors))

        def encode(batch: Batch) -> None:
            layers[batch.members] = encoded(batch.columns, network.inputs)

        parallel_map(encode, batches)
        return network, layers
