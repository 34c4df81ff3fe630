"""Matrix factorisation by stochastic gradient descent over the known ratings (Funk 2006; Koren et al. 2009)."""

from dataclasses import dataclass

import numpy as np

from penchant.arrays import Floats, Longs, Narrow, in_lanes, random_vectors
from penchant.data.interactions import Interactions
from penchant.kernels.sgd import descend_block
from penchant.models.biases import Biases
from penchant.models.grid import Grid
from penchant.models.model import Model
from penchant.models.run import Run
from penchant.models.settings import setting
from penchant.models.shapes.equations import Ridge
from penchant.models.shapes.vectors import RidgeScorer


@dataclass(frozen=True, kw_only=True)
class SVD(Model):
    """Biases and latent factors, learned one rating at a time: the Prize's workhorse."""

    name = "svd"

    factors: int = setting(64, "The length of each user's and item's vector.", low=1, high=4096, search=(8, 256))
    epochs: int = setting(30, "Passes over the ratings.", low=1, search=(10, 100))
    learning_rate: float = setting(0.03, "The first step size.", low=0, search=(0.003, 0.06))
    penalty: float = setting(0.04, "Shrinks a vector, for each of its ratings.", low=0, search=(0.005, 0.2))
    prior: float = setting(6.0, "Shrinks a vector however many ratings it has.", low=0, search=(1, 50))
    spread: float = setting(0.03, "The size of the random starting values.", low=0)

    def train(self, data: Interactions, run: Run) -> RidgeScorer:
        unit = data.spread
        start = Biases.fit(data, sweeps=2)
        grid = Grid.of(data, run.kernel_seed())
        order = grid.item_order
        users = random_vectors(run.rng(0), len(data.users), self.factors, self.spread)
        items = random_vectors(run.rng(1), len(data.items), self.factors, self.spread)
        user_terms = self._terms(start.users / unit, start.user_penalty, data.user_counts)
        item_terms = self._terms(start.items / unit, start.item_penalty, data.item_counts)[order]
        levels = ((data.values.levels - data.mean) / unit).astype(np.float32)
        for epoch in run.epochs(self.epochs):
            rate = np.float32(self.learning_rate * (1 - epoch / self.epochs))

            def descend(ratings: Narrow, user: int, item: int) -> float:
                return descend_block(
                    ratings, levels, users[user:], user_terms[user:], items[item:], item_terms[item:], rate, rate / 4
                )

            run.record(epoch, train_rmse=unit * (grid.visit(descend, run.rng(2, epoch)) / len(data)) ** 0.5)
        back = np.argsort(order)
        users *= unit**0.5
        ridge = Ridge(constant=self.prior * unit, per_rating=self.penalty * unit, bias_constant=start.user_penalty)
        return RidgeScorer(
            data=data,
            mean=data.mean,
            user_biases=user_terms[:, 0] * unit,
            item_biases=item_terms[back, 0] * unit,
            user_vectors=users,
            item_vectors=in_lanes(items[back] * unit**0.5),
            user_ridge=ridge,
            item_ridge=ridge,
        )

    def _terms(self, biases: Floats, bias_penalty: float, counts: Longs) -> Floats:
        shares = 1 / np.maximum(counts, 1)
        return np.column_stack([biases, bias_penalty * shares, self.penalty + self.prior * shares]).astype(np.float32)
