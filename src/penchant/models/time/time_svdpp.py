"""timeSVD++ (Koren 2009): SVD++ on top of the time baseline, with tastes that drift."""

from dataclasses import dataclass, replace

from penchant.data.interactions import Interactions
from penchant.models.factors.svdpp import SVDpp
from penchant.models.run import Run
from penchant.models.settings import setting
from penchant.models.time.scorer import TimeScorer
from penchant.models.time.time_baseline import TimeBaseline


@dataclass(frozen=True, kw_only=True)
class TimeSVDpp(SVDpp, TimeBaseline):
    """SVD++ whose biases and tastes change with time: the Prize's best single model."""

    name = "time-svd++"

    taste_drift_prior: float = setting(20.0, "Shrinks the drift of a user's vector.", low=0, search=(3, 300))
    day_factors: bool = setting(False, "Give each day of each user a vector too. It takes much more memory.")
    day_factor_prior: float = setting(50.0, "Shrinks a day's vector.", low=0)

    def train(self, data: Interactions, run: Run) -> TimeScorer:
        still = self.as_factors()
        penalties = still.penalties | {"drift_vector": self.taste_drift_prior, "day_vector": self.day_factor_prior}
        factors = replace(still, penalties=penalties, drifting=True, by_day=self.day_factors)
        return self._train(self.with_views(data), run, factors)
