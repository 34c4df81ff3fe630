"""Alternating least squares on picks (Hu, Koren and Volinsky 2008), with the penalties of Rendle et al. 2022."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from penchant.arrays import aligned_zeros, padded, random_vectors
from penchant.data.interactions import Interactions
from penchant.models.model import Model
from penchant.models.ranking.picks import Background, PickScorer
from penchant.models.ranking.preference import Preference, count_weight_setting
from penchant.models.ranking.recency import recency_setting, with_chosen_recency
from penchant.models.run import Run
from penchant.models.settings import setting

_CLOSING_STEPS = 4


@dataclass(frozen=True, kw_only=True)
class ImplicitALS(Model):
    """Latent factors of what people pick, with everything else as a weak no."""

    name = "implicit-als"
    rates = False
    ranks = True

    factors: int = setting(64, "The length of each user's and item's vector.", low=1, high=4096, search=(16, 256))
    epochs: int = setting(10, "Sweeps over the items and the users.", low=1, search=(5, 20))
    confidence: float = setting(
        3.0, "How many items that were not picked weigh as much as one that was.", low=0.01, search=(1, 100)
    )
    penalty: float | None = setting(None, "Shrinks each vector.", low=0, search=(0.5, 100))
    count_weight: float = count_weight_setting()
    recency: float | None = recency_setting()
    steps: int = setting(1, "Conjugate-gradient steps in each solve.", low=1)

    def train(self, data: Interactions, run: Run) -> PickScorer:
        return with_chosen_recency(data, run, lambda rows: self._fit(rows, run), self.recency)

    def _fit(self, data: Interactions, run: Run) -> PickScorer:
        preference = Preference.of(data, count_weight=self.count_weight)
        sweep = run.workers.sweeper(data, preference.positives)
        background, penalty = 1 / self.confidence, usual_penalty(data) if self.penalty is None else self.penalty
        users = random_vectors(run.rng(), len(data.users), self.factors, 0.1 / self.factors**0.5)
        items = aligned_zeros(len(data.items), padded(self.factors))
        for epoch in run.epochs(self.epochs, state=(users, items)):
            sweep("items", partial(Background.of(users, background, penalty).improve, steps=self.steps), (items,))
            # The last users are solved closely, so that fold-in and explanations agree with them.
            steps = self.steps + (_CLOSING_STEPS if epoch == self.epochs - 1 else 0)
            sweep("users", partial(Background.of(items, background, penalty).improve, steps=steps), (users,))
        return PickScorer.of(data, users, items, preference=preference, background=background, penalty=penalty)


def usual_penalty(data: Interactions) -> float:
    """A penalty removes the singular values below it, so it follows the largest that random picks would have."""
    users, items = (int(np.count_nonzero(counts)) for counts in (data.user_counts, data.item_counts))
    return float(0.6 * (1 - len(data) / (users * items)) * ((len(data) / users) ** 0.5 + (len(data) / items) ** 0.5))
