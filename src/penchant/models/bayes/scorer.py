"""The posterior mean, plus what a user's residuals on an item's kin add."""

from dataclasses import dataclass, replace

import numpy as np

from penchant.arrays import Codes, Floats, Mask
from penchant.data.pairs import Pairs
from penchant.kernels.neighbours import average_over_items
from penchant.models.bayes.kin import Kinship, averages
from penchant.models.bayes.posterior import Posterior
from penchant.models.generic import Explanation
from penchant.models.neighbours.averaging import residuals
from penchant.models.scorer import Changes, Scorer, derived
from penchant.records import expect, sparse
from penchant.sparse import Sparse


@dataclass(frozen=True, kw_only=True)
class BayesScorer(Scorer):
    """Users and items may be -1 in every method that takes pairs."""

    posterior: Posterior
    pool: Sparse = sparse("items", "items")
    """Each item's kin, and their weights."""
    user_residuals: Sparse = sparse("users", "items")
    """In standard deviations of the ratings. Empty if kin are of no use."""
    kinship: Kinship

    def predict_known(self, pairs: Pairs) -> Floats:
        return self.posterior.predict_known(pairs) + self._from_kin(pairs)

    def predict_unknown(self, pairs: Pairs) -> Floats:
        return self.posterior.predict_known(pairs)

    def scores(self, users: Codes) -> Floats:
        scores = self.posterior.scores(users)
        if self.kinship.gain:
            means, pools = np.empty_like(scores), (*self.pool.arrays, *self._served.arrays)
            rule = (self.pool.width + 1, np.float32(self.kinship.damping))
            average_over_items(*self.user_residuals.take(users).arrays, *pools, *rule, means)
            scores += means * self._unit
        return scores

    def intervals(self, pairs: Pairs, level: float) -> tuple[Floats, Floats]:
        means, reach = self.predict(pairs), self.posterior.reach(level) * self.deviations(pairs)
        return means - reach, means + reach

    def deviations(self, pairs: Pairs) -> Floats:
        """The standard deviation of each rating about its prediction."""
        return self.posterior.deviations(self.masked(pairs))

    def uncertainty(self, pairs: Pairs) -> Floats:
        """The posterior standard deviation of each prediction: the part of `deviations` that more data would remove."""
        return self.predict_with_uncertainty(pairs)[1]

    def predict_with_uncertainty(self, pairs: Pairs) -> tuple[Floats, Floats]:
        pairs = self.masked(pairs)
        predictions, uncertainty = self.posterior.predict_with_uncertainty(pairs)
        known = (pairs.users >= 0) & (pairs.items >= 0)
        predictions[known] += self._from_kin(pairs.take(known))
        return predictions, uncertainty

    def solve_users(self) -> Changes:
        return {"user_residuals": residuals(self.posterior)} if self.kinship.gain else {}

    def explain(self, user: int, items: Codes) -> list[Explanation]:
        explanations = self.posterior.explain(user, items)
        if not self.kinship.gain:
            return explanations
        rated, own = self.user_residuals.row(user)
        for place, item in enumerate(items):
            kin, weights = self.pool.row(item)
            _, among_rated, among_kin = np.intersect1d(rated, kin, assume_unique=True, return_indices=True)
            parts = np.zeros(len(rated))
            parts[among_rated] = own[among_rated] * weights[among_kin]
            parts *= self._unit / (weights[among_kin].sum() + self.kinship.damping)
            plain = explanations[place]
            explanations[place] = replace(
                plain, score=plain.score + parts.sum(), contributions=plain.contributions + parts
            )
        return explanations

    def similarities(self, item: int) -> Floats:
        return self.posterior.similarities(item)

    def user_similarities(self, user: int) -> Floats | None:
        return self.posterior.user_similarities(user)

    def vectors(self) -> tuple[Floats, Floats]:
        return self.posterior.vectors()

    @derived
    def placed_items(self) -> Mask:
        return self.posterior.placed_items

    def check(self) -> None:
        super().check()
        expect(isinstance(self.posterior, Posterior) and self.kinship.damping > 0, "the posterior is missing")

    def _from_kin(self, pairs: Pairs) -> Floats | np.float32:
        if not self.kinship.gain:
            return np.float32(0)
        return averages(self.user_residuals, pairs.users, pairs.items, self.pool, self.kinship.damping) * self._unit

    @property
    def _unit(self) -> np.float32:
        return np.float32(self.kinship.gain * self.data.spread)

    @derived
    def _served(self) -> Sparse:
        return self.pool.transposed()
