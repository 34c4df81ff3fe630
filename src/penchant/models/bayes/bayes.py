"""Bayesian factorisation (Salakhutdinov and Mnih 2008), with priors made from implicit feedback and attributes."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from penchant.arrays import LANES, padded
from penchant.data.features import attribute_features
from penchant.data.interactions import Interactions
from penchant.data.merging import with_items
from penchant.data.pairs import Pairs
from penchant.errors import SettingError
from penchant.models.bayes.average import Average, SideAverage
from penchant.models.bayes.drift import TICKS
from penchant.models.bayes.knobs import K
from penchant.models.bayes.newcomers import from_attributes
from penchant.models.bayes.profile import Profile
from penchant.models.bayes.sampler import Sampler
from penchant.models.bayes.scale import LEVELS, MOST_STEPS, Scale
from penchant.models.bayes.scorer import BayesScorer, precision_of, take_biases
from penchant.models.model import Model
from penchant.models.run import Run
from penchant.models.settings import setting
from penchant.sparse import Sparse

if TYPE_CHECKING:
    from penchant.models.recommender import Recommender

_BATCH = 8
_CALIBRATION_PAIRS = 4000


@dataclass(frozen=True, kw_only=True)
class Bayes(Model):
    """Latent factors averaged over their posterior by Gibbs sampling: the most accurate single model, with intervals."""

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
    implicit: bool = setting(True, "Learn from who rated what, as well as from how.")
    drift: bool = setting(True, "Let users' and items' biases wander through time, if there are times.")

    def fit(self, data: Any, **options: Any) -> "Recommender":
        """As for any model, and items that have attributes but no ratings are placed too."""
        from penchant.data.read import read

        data = data if isinstance(data, Interactions) else read(data)
        return super().fit(with_described_items(data), **options)

    def train(self, data: Interactions, run: Run) -> BayesScorer:
        factors = self.factors or _usual_factors(data)
        epochs = self.epochs or _usual_epochs(data, factors)
        rank = int(K.get("rank", padded(2 * factors + 2) - 1))
        run.reserve(80 * len(data) + 4 * sum(data.shape) * (8 * padded(factors + 1) + 6 * rank), "Use svd or als.")
        scale = Scale.of(data, stepped=self._is_stepped(data))
        sampler = Sampler(data, scale, factors + 1, timed=self.drift, implicit=self.implicit)
        average = Average(sampler, rank)
        burn_in = int(K.get("burn", min(epochs // 2, 5 + epochs // 12)))
        for epoch in run.epochs(epochs, state=sampler.state + average.state):
            sampler.sweep(epoch, run.rng(epoch), burning_in=epoch < burn_in)
            run.record(epoch, noise=float(np.sqrt(np.mean(sampler.users.roots**-2))))
            if epoch >= burn_in:
                batch = int(K.get("B", _BATCH))
                draws, in_batch = epoch - burn_in + 1, (epoch - burn_in) % batch + 1
                average.add(draws, in_batch)
                if in_batch == batch or epoch == epochs - 1:
                    average.close(in_batch / draws)
        return _calibrated(_scorer(data, scale, average), run.rng())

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
    return with_items(data, ids.take(np.flatnonzero(attribute_features(data.catalogue, ids).counts)))


def _usual_factors(data: Interactions) -> int:
    """More ratings for each user and item can tell more factors apart."""
    each = len(data) / (np.count_nonzero(data.user_counts) + np.count_nonzero(data.item_counts))
    return int(np.clip(round(each / 2 / LANES), 1, 3)) * LANES - 1


def _usual_epochs(data: Interactions, factors: int) -> int:
    """Most for data of middling size, where they cost little and the data can show what they gain."""
    return int(np.clip(min(len(data) / 200, 160 * (1e6 / len(data)) ** 0.5), 48, 400))


def _scorer(data: Interactions, scale: Scale, average: Average) -> BayesScorer:
    users, items = average.users, average.items
    user_profile, item_profile = Profile.of(users), Profile.of(items)
    features, unrated = attribute_features(data.catalogue, data.items), data.item_counts == 0
    items.vectors[unrated] = from_attributes(items.vectors, data.item_counts, features)[unrated]
    items.doubts[unrated] = item_profile.doubts[0]
    # A guest has no attributes, and is given the usual ones.
    activity_weights, implicit_weights, attribute_weights = average.weights
    held = attribute_features(data.user_attributes, data.users).take(np.flatnonzero(data.user_counts))
    activity_weights[0] += np.bincount(held.columns, held.values, held.width) / held.shape[0] @ attribute_weights
    usual_cuts = average.cuts[data.user_counts > 0].mean(axis=0, dtype=np.float64).astype(np.float32)
    return BayesScorer(
        data=data,
        scale=replace(scale, cuts=usual_cuts),
        user_profile=user_profile,
        item_profile=item_profile,
        user_biases=take_biases(users.vectors),
        item_biases=take_biases(items.vectors),
        user_vectors=users.vectors,
        item_vectors=items.vectors,
        user_noises=users.noises,
        item_noises=items.noises,
        user_doubts=users.doubts,
        item_doubts=items.doubts,
        user_pulls=_pulls(users),
        item_pulls=_pulls(items),
        user_cuts=average.cuts,
        described=(features.counts > 0).astype(np.float32),
        activity_weights=activity_weights,
        implicit_weights=implicit_weights,
        user_precision=precision_of(average.covariance),
        reaches=np.zeros(len(LEVELS), np.float32),
    )


def _pulls(average: SideAverage) -> Sparse:
    drift = average.side.drift
    return drift.by_tick(average.pulls) if drift else Sparse.empty(len(average.vectors), TICKS)


def _calibrated(scorer: BayesScorer, rng: np.random.Generator) -> BayesScorer:
    data = scorer.data
    pairs = Pairs.of(data).take(rng.integers(len(data), size=_CALIBRATION_PAIRS))
    return replace(scorer, reaches=scorer.scale.reaches(*scorer.outlook(pairs)))
