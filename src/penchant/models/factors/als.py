"""Alternating least squares on known ratings (Zhou et al. 2008), with biases."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from penchant.arrays import Floats, aligned_zeros, padded, random_vectors
from penchant.data.interactions import Interactions
from penchant.models.biases import Biases
from penchant.models.model import Model
from penchant.models.run import Run
from penchant.models.settings import setting
from penchant.models.shapes.equations import Ridge
from penchant.models.shapes.vectors import RidgeScorer
from penchant.models.workers import ratings_of
from penchant.sparse import Sparse


@dataclass(frozen=True, kw_only=True)
class ALS(Model):
    """Biases and latent factors, fitted by solving all users and then all items in turn."""

    name = "als"

    factors: int = setting(64, "The length of each user's and item's vector.", low=1, high=4096, search=(8, 256))
    epochs: int = setting(10, "Sweeps over the users and the items.", low=1, search=(5, 30))
    penalty: float = setting(0.035, "Shrinks a vector, for each of its ratings.", low=0, search=(0.005, 0.2))
    prior: float = setting(8.0, "Shrinks a vector however many ratings it has.", low=0, search=(1, 50))
    steps: int = setting(2, "Conjugate-gradient steps in each solve.", low=1)

    def train(self, data: Interactions, run: Run) -> RidgeScorer:
        vectors = 4 * padded(self.factors) * (len(data.users) + len(data.items))
        run.reserve(vectors + run.workers.sweeper_bytes(data), "Set factors lower, or use svd or --cluster.")
        start = Biases.fit(data, sweeps=2)
        # Products of two vectors scale with the ratings, so the penalties that balance them must too.
        constant, per_rating = self.prior * data.spread, self.penalty * data.spread
        user_ridge = Ridge(constant=constant, per_rating=per_rating, bias_constant=start.user_penalty)
        item_ridge = Ridge(constant=constant, per_rating=per_rating, bias_constant=start.item_penalty)
        users = aligned_zeros(len(data.users), padded(self.factors))
        items = random_vectors(run.rng(), len(data.items), self.factors, 0.1 * data.spread**0.5)
        mean = np.float32(data.mean)
        sweep = run.workers.sweeper(data, ratings_of)
        for _ in run.epochs(self.epochs, state=(users, items, start.users, start.items)):
            sweep("users", partial(self._improve, user_ridge, items, start.items + mean), (users, start.users))
            sweep("items", partial(self._improve, item_ridge, users, start.users + mean), (items, start.items))
        return RidgeScorer(
            data=data,
            mean=data.mean,
            user_biases=start.users,
            item_biases=start.items,
            user_vectors=users,
            item_vectors=items,
            user_ridge=user_ridge,
            item_ridge=item_ridge,
        )

    def _improve(self, ridge: Ridge, fixed: Floats, offsets: Floats, rows: Sparse, *solved: Floats) -> None:
        vectors, biases = solved
        ridge.equations(rows, fixed, offsets).improve(vectors, biases, self.steps)
