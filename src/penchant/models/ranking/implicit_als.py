"""Alternating least squares on picks (Hu, Koren and Volinsky 2008), with the penalties of Rendle et al. 2022."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from penchant.arrays import aligned_zeros, padded, random_vectors
from penchant.data.interactions import Interactions
from penchant.models.model import Model
from penchant.models.ranking.picks import Background, PickScorer
from penchant.models.ranking.preference import Preference, count_weight_setting
from penchant.models.ranking.recency import chosen_recency, recency_setting
from penchant.models.run import Run
from penchant.models.settings import setting
from penchant.models.workers import HERE, Workers

_CLOSING_STEPS = 4
_PENALTY_SCALE = 1.2
_FACTORS, _FACTORS_WHEN_QUICK, _QUICK_ROWS = 64, 96, 1_000_000


@dataclass(frozen=True, kw_only=True)
class ImplicitALS(Model):
    """Latent factors of what people pick, with everything else as a weak no."""

    name = "implicit-als"
    rates = False
    ranks = True

    factors: int | None = setting(
        None, "The length of each user's and item's vector.", low=1, high=4096, search=(16, 256)
    )
    epochs: int = setting(10, "Sweeps over the items and the users.", low=1, search=(5, 20))
    confidence: float = setting(
        3.0, "How many items that were not picked weigh as much as one that was.", low=0.01, search=(1, 100)
    )
    penalty: float | None = setting(None, "Shrinks each vector.", low=0, search=(0.5, 100))
    count_weight: float = count_weight_setting()
    recency: float | None = recency_setting()
    steps: int = setting(1, "Conjugate-gradient steps in each solve.", low=1)

    def train(self, data: Interactions, run: Run) -> PickScorer:
        factors = self.factors or (_FACTORS_WHEN_QUICK if len(data) < _QUICK_ROWS else _FACTORS)
        vectors = 4 * padded(factors) * (len(data.users) + len(data.items))
        run.reserve(3 * vectors + run.workers.sweeper_bytes(data), "Set factors lower, or use --cluster.")
        recency = chosen_recency(data, run, lambda sample: self._fit(sample, run, HERE, factors, 0.0), self.recency)
        scorer = self._fit(data, run, run.workers, factors, recency)
        return replace(scorer, **scorer.solve_users(run.workers)) if recency else scorer

    def _fit(self, data: Interactions, run: Run, workers: Workers, factors: int, recency: float) -> PickScorer:
        """With a recency, the users are left to be solved from their faded histories."""
        preference = Preference.of(data, count_weight=self.count_weight, recency=recency)
        sweep = workers.sweeper(data, preference.positives)
        background = 1 / self.confidence
        penalty = _PENALTY_SCALE * usual_penalty(data) if self.penalty is None else self.penalty
        users = random_vectors(run.rng(), len(data.users), factors, 0.1 / factors**0.5)
        items = aligned_zeros(len(data.items), padded(factors))
        for epoch in run.epochs(self.epochs, state=(users, items)):
            sweep("items", partial(Background.of(users, background, penalty).improve, steps=self.steps), (items,))
            # The last users are solved closely, so that fold-in and explanations agree with them.
            is_last = epoch == self.epochs - 1
            if not (is_last and recency):
                steps = self.steps + _CLOSING_STEPS * is_last
                sweep("users", partial(Background.of(items, background, penalty).improve, steps=steps), (users,))
        return PickScorer.of(data, users, items, preference=preference, background=background, penalty=penalty)


def usual_penalty(data: Interactions) -> float:
    """A penalty removes the singular values below it, so it follows the largest that random picks would have."""
    users, items = (int(np.count_nonzero(counts)) for counts in (data.user_counts, data.item_counts))
    return float(0.6 * (1 - len(data) / (users * items)) * ((len(data) / users) ** 0.5 + (len(data) / items) ** 0.5))
