"""SVD++ (Koren 2008): matrix factorisation that also learns from which items a user chose to rate or view."""

from dataclasses import dataclass, replace

import numpy as np

from penchant.arrays import Array, Codes, Floats, Longs, padded
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.errors import DataError
from penchant.kernels.user_descent import BIAS
from penchant.models.biases import Biases
from penchant.models.factors.descent import Descent, Factors, centres_of, penalties_of, untimed
from penchant.models.generic import Explanation
from penchant.models.large import solve_users_in_place
from penchant.models.model import Model
from penchant.models.run import Run
from penchant.models.scorer import Changes, Scorer
from penchant.models.settings import setting
from penchant.models.shapes.equations import Equations, Ridge
from penchant.models.shapes.vectors import RidgeScorer, dot_products
from penchant.records import floats
from penchant.reporting import counted, notice
from penchant.sparse import Sparse


@dataclass(frozen=True, kw_only=True)
class ImplicitScorer(RidgeScorer):
    """A user's vector is their centre, from the items that they saw, plus a ridge regression on what it leaves."""

    implicit_vectors: Floats = floats("items", "width")

    def user_equations(self, histories: Interactions) -> Equations:
        equations = super().user_equations(histories)
        rows, centres = equations.targets, centres_of(histories, self.implicit_vectors)
        expected = dot_products(centres, rows.rows, self.item_vectors, rows.columns)
        return replace(equations, targets=rows.with_values(rows.values - expected))

    def solve_users(self) -> Changes:
        solved = super().solve_users()
        solved["user_vectors"] += centres_of(self.histories, self.implicit_vectors)
        return solved

    def explain(self, user: int, items: Codes) -> list[Explanation]:
        """Each item counts twice: for its rating, and for having been seen. Unrated ones count in the baseline."""
        seen, rated = self.histories.seen_by(np.array([user])).columns, self.histories.user_counts[user]
        for_seeing = self.item_vectors[items] @ self.implicit_vectors[seen].T / max(len(seen), 1) ** 0.5
        explanations = []
        for ridge, parts in zip(super().explain(user, items), for_seeing, strict=True):
            baseline, contributions = ridge.baseline + float(parts[rated:].sum()), ridge.contributions + parts[:rated]
            exact = abs(ridge.score - baseline - contributions.sum()) <= 1e-3 * self.data.spread
            explanations.append(Explanation(ridge.score, baseline, contributions, bool(exact)))
        return explanations


@dataclass(frozen=True, kw_only=True)
class SVDpp(Model):
    """Latent factors that also learn from which items a user rated or viewed, whatever the rating."""

    name = "svd++"

    factors: int = setting(64, "The length of each user's and item's vector.", low=1, high=4096, search=(8, 256))
    epochs: int = setting(30, "Passes over the ratings.", low=1, search=(10, 100))
    learning_rate: float = setting(0.03, "The first step size.", low=0, search=(0.003, 0.06))
    penalty: float = setting(0.04, "Shrinks a vector, for each of its ratings.", low=0, search=(0.005, 0.2))
    prior: float = setting(6.0, "Shrinks a vector however many ratings it has.", low=0, search=(1, 50))
    implicit_prior: float = setting(25.0, "Shrinks what seeing an item says about a user.", low=0.01, search=(1, 200))
    views: str = setting("", "A file of users and the items that they viewed or rented without rating them.")

    def train(self, data: Interactions, run: Run) -> Scorer:
        data = self.with_views(data)
        run.reserve(5.0 * len(data) + 12.0 * sum(data.shape) * padded(self.factors), "Use fewer factors, or svd.")
        start = Biases.fit(data, sweeps=2)
        counts = data.item_counts.astype(np.float32)[:, None]
        descent = Descent.starting(data, run, start, self.as_factors(), counts, untimed())
        biases = {"user_bias": start.user_penalty, "item_bias": start.item_penalty}
        descent.train(run, self.epochs, penalties_of(**biases, **descent.factors.penalties))
        unit = data.spread
        for vectors in (descent.users.vectors, descent.items.vectors, descent.implicit):
            vectors *= unit**0.5
        ridge = Ridge(constant=self.prior * unit, per_rating=self.penalty * unit, bias_constant=start.user_penalty)
        scorer = ImplicitScorer(
            data=data,
            mean=data.mean,
            user_biases=descent.users.terms[:, BIAS] * np.float32(unit),
            item_biases=descent.items.terms[:, BIAS] * np.float32(unit),
            user_vectors=descent.users.vectors,
            item_vectors=descent.items.vectors,
            implicit_vectors=descent.implicit,
            user_ridge=ridge,
            item_ridge=replace(ridge, bias_constant=start.item_penalty),
        )
        # Ending on an exact solve makes explanations exact.
        solve_users_in_place(scorer)
        return scorer

    def as_factors(self) -> Factors:
        return Factors(
            count=self.factors,
            learning_rate=self.learning_rate,
            implicit_prior=self.implicit_prior,
            penalties={"user_vector": self.prior, "item_vector": self.prior, "per_rating": self.penalty},
        )

    def with_views(self, data: Interactions) -> Interactions:
        """The data with the views among its unrated items, less those that are rated or whose ids it lacks."""
        from penchant.data.read import read_pairs

        if not self.views:
            return data
        table = read_pairs(self.views)
        views = Pairs(data.users.find(table["user"]), data.items.find(table["item"]))
        views = views.take((views.users >= 0) & (views.items >= 0))
        if not len(views):
            raise DataError(f"No view in {self.views} has both a user and an item of the ratings. Check its columns.")
        if len(views) < len(table):
            notice(f"Left out {counted(len(table) - len(views), 'view')} whose user or item is not in the ratings.")
        width, unrated = len(data.items), data.unrated or Sparse.empty(*data.shape)
        cells = np.union1d(_cells(views.users, views.items, width), _cells(unrated.rows, unrated.columns, width))
        is_rated = np.zeros(len(cells), bool)
        for first, rows in data.chunks():
            low, high = np.searchsorted(cells, [first * width, (first + rows.shape[0]) * width])
            is_rated[low:high] = np.isin(cells[low:high] - first * width, _cells(rows.rows, rows.columns, width))
        users, items = np.divmod(cells[~is_rated], width)
        return replace(data, unrated=Sparse.from_entries(users, items, np.zeros(len(users)), data.shape))


def _cells(users: Array, items: Array, width: int) -> Longs:
    return users.astype(np.int64) * width + items
