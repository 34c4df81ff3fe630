"""The truncated SVD of the matrix of picks, with zeros for the rest (Cremonesi, Koren and Turrin 2010)."""

from dataclasses import dataclass

import numpy as np

from penchant.arrays import in_lanes
from penchant.data.interactions import Interactions
from penchant.decomposition import decompose
from penchant.models.model import Model
from penchant.models.ranking.picks import PickScorer
from penchant.models.ranking.preference import Preference, count_weight_setting
from penchant.models.ranking.recency import recency_setting, with_chosen_recency
from penchant.models.run import Run
from penchant.models.settings import setting

_MOST_FACTORS_UNASKED = 32
_ITEMS_PER_FACTOR = 16


@dataclass(frozen=True, kw_only=True)
class PureSVD(Model):
    """A user's picks, projected onto the strongest singular vectors of everyone's."""

    name = "pure-svd"
    rates = False
    ranks = True

    factors: int | None = setting(None, "The singular vectors to keep.", low=1, high=4096, search=(8, 256))
    count_weight: float = count_weight_setting(0.0)
    recency: float | None = recency_setting()

    def train(self, data: Interactions, run: Run) -> PickScorer:
        return with_chosen_recency(data, run, lambda rows: self._fit(rows, run), self.recency)

    def _fit(self, data: Interactions, run: Run) -> PickScorer:
        preference = Preference.of(data, count_weight=self.count_weight)
        # With nearly as many factors as items, each history would project onto itself and say nothing new.
        factors = self.factors or int(np.clip(min(data.shape) // _ITEMS_PER_FACTOR, 1, _MOST_FACTORS_UNASKED))
        found = decompose(preference.positives(data), min(factors, *data.shape), seed=run.seed)
        users, items = in_lanes(found.weights), in_lanes(found.basis.T)
        return PickScorer.of(data, users, items, preference=preference, background=0.0, penalty=1.0, projects=True)
