"""Bayesian factorisation (Salakhutdinov and Mnih 2008), with priors made from implicit feedback and attributes."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from penchant.arrays import LANES, padded
from penchant.data.interactions import Interactions
from penchant.data.merging import with_items
from penchant.errors import SettingError
from penchant.models.bayes.average import Average
from penchant.models.bayes.features import item_attributes
from penchant.models.bayes.kin import Kinship, holdout_for_kin
from penchant.models.bayes.posterior import Posterior
from penchant.models.bayes.sampler import Sampler, clocks_for
from penchant.models.bayes.scale import MOST_STEPS, Scale
from penchant.models.bayes.scorer import BayesScorer
from penchant.models.bayes.summary import summarised
from penchant.models.model import Model
from penchant.models.neighbours.averaging import residuals
from penchant.models.run import Run
from penchant.models.settings import setting
from penchant.sparse import Sparse

if TYPE_CHECKING:
    from penchant.models.recommender import Recommender

_BATCH = 8
_RATINGS_FOR_MORE_FACTORS = (24, 150)
_FEWEST_EPOCHS_FOR_KIN = 12


@dataclass(frozen=True, kw_only=True)
class Bayes(Model):
    """Latent factors averaged over their posterior by Gibbs sampling: the most accurate, with intervals."""

    name = "bayes"

    factors: int | None = setting(
        None,
        "The length of each vector. One less than a multiple of 16 wastes nothing.",
        low=1,
        high=255,
        search=(7, 63),
    )
    epochs: int | None = setting(None, "Sweeps of the sampler. More never overfit.", low=1, search=(50, 500))
    output: Literal["ordinal", "normal"] | None = setting(
        None, f"Ratings as ordered steps, or as numbers. By default ordinal, for up to {MOST_STEPS} distinct ratings."
    )
    neighbours: int = setting(64, "Similar items on which a user's residuals are consulted.", low=0, high=1000)
    implicit: bool = setting(True, "Learn from who rated what, as well as from how.")
    drift: bool = setting(True, "Let users' and items' biases wander through time, if there are times.")

    def fit(self, data: Any, **options: Any) -> "Recommender":
        """As for any model, and items that have attributes but no ratings are placed too."""
        from penchant.data.read import read

        data = data if isinstance(data, Interactions) else read(data)
        return super().fit(with_described_items(data), **options)

    def train(self, data: Interactions, run: Run) -> BayesScorer:
        factors = self.factors or _usual_factors(data)
        epochs = self.epochs or _usual_epochs(data)
        run.reserve(_bytes_needed(data, factors), "Use auto, which leaves it out, or time-svd++ or svd.")
        scale, clocks = Scale.of(data, stepped=self._is_stepped(data)), clocks_for(data) if self.drift else (None, None)
        start = partial(Sampler, scale=scale, clocks=clocks, size=factors + 1, implicit=self.implicit)
        holdout = holdout_for_kin(data, run.rng()) if self.neighbours and epochs >= _FEWEST_EPOCHS_FOR_KIN else None
        if holdout is None:
            sampler, kinship = start(data), Kinship()
            posterior = _sampled(sampler, run, range(epochs), min(epochs // 2, 5 + epochs // 12))
        else:
            # The burn-in does a second job: it runs without a few ratings, which then tell what kin are worth.
            pilot, early = start(holdout.rest_of(data)), min(epochs // 2, 10 + epochs // 10)
            kinship = Kinship.measured(_sampled(pilot, run, range(early), early // 2), holdout, self.neighbours)
            sampler = start(data)
            sampler.continue_from(pilot, run.rng(0, 0))
            del pilot
            posterior = _sampled(sampler, run, range(early, epochs), 1)
        del sampler
        own, pool = Sparse.empty(*data.shape), Sparse.empty(len(data.items), len(data.items))
        if kinship.gain:
            own = residuals(posterior)
            pool = kinship.pool(posterior, own, self.neighbours)
        return BayesScorer(data=data, posterior=posterior, kinship=kinship, pool=pool, user_residuals=own)

    def _is_stepped(self, data: Interactions) -> bool:
        steps = np.count_nonzero(data.level_counts)
        if self.output == "ordinal" and steps > 255:
            raise SettingError(f"output=ordinal takes up to 255 distinct ratings, not {steps:,}. Use output=normal.")
        return bool(steps > 1 and (self.output == "ordinal" or (self.output is None and steps <= MOST_STEPS)))


def with_described_items(data: Interactions) -> Interactions:
    """The data, with room for the catalogue's items that have attributes but no ratings."""
    if data.catalogue is None:
        return data
    ids = data.catalogue.ids
    return with_items(data, ids.take(np.flatnonzero(item_attributes(data.catalogue, ids).counts)))


def _usual_factors(data: Interactions) -> int:
    """More ratings for each user and item can tell more factors apart."""
    each = len(data) / (np.count_nonzero(data.user_counts) + np.count_nonzero(data.item_counts))
    return (1 + int(np.searchsorted(_RATINGS_FOR_MORE_FACTORS, each))) * LANES - 1


def _usual_epochs(data: Interactions) -> int:
    """Most for data of middling size, where they cost little and the data can show what they gain."""
    work = len(data) + 15 * sum(data.shape)
    return int(np.clip(min(len(data) / 200, 200 * (1e6 / work) ** 0.5), 48, 400))


def _rank(factors: int) -> int:
    """The mean of many draws has a higher rank than any one of them."""
    return min(padded(3 * (factors + 1)), padded(factors + 1) + 64) - 1


def _bytes_needed(data: Interactions, factors: int) -> int:
    return 140 * len(data) + 4 * sum(data.shape) * (16 * padded(factors + 1) + 6 * _rank(factors))


def _sampled(sampler: Sampler, run: Run, epochs: range, burn_in: int) -> Posterior:
    average = Average(sampler, _rank(sampler.users.size - 1))
    for done in run.epochs(len(epochs), state=sampler.state + average.state):
        epoch, draws = epochs[done], done + 1 - burn_in
        sampler.sweep(epoch, run.rng(epoch))
        run.record(epoch, noise=float(np.sqrt(np.mean(sampler.users.roots**-2))))
        if draws > 0:
            in_batch = (draws - 1) % _BATCH + 1
            average.add(draws, in_batch)
            if in_batch == _BATCH or epoch == epochs[-1]:
                average.close(in_batch / draws)
    return summarised(sampler.data, sampler.scale, average, run.rng())
