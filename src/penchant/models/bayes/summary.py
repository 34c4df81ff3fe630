"""From the running means of a finished chain to the posterior that is saved."""

from dataclasses import replace

import numpy as np

from penchant.arrays import Floats
from penchant.data.features import attribute_features
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.models.bayes.average import Average, SideAverage
from penchant.models.bayes.drift import TICKS
from penchant.models.bayes.features import Expectation, item_attributes
from penchant.models.bayes.newcomers import from_attributes
from penchant.models.bayes.posterior import Posterior, precision_of, take_biases
from penchant.models.bayes.profile import Profile
from penchant.models.bayes.scale import LEVELS, Scale
from penchant.sparse import Sparse

_CALIBRATION_PAIRS = 4000


def summarised(data: Interactions, scale: Scale, average: Average, rng: np.random.Generator) -> Posterior:
    users, items = average.users, average.items
    user_profile, item_profile = Profile.of(users), Profile.of(items)
    features, unrated = item_attributes(data.catalogue, data.items), data.item_counts == 0
    items.vectors[unrated] = from_attributes(items.vectors, data.item_counts, features)[unrated]
    items.doubts[unrated] = item_profile.doubts[0]
    # A guest has no attributes, and is given the usual ones.
    activity_weights, implicit_weights, attribute_weights = average.weights
    held = attribute_features(data.user_attributes, data.users).take(np.flatnonzero(data.user_counts))
    activity_weights[0] += np.bincount(held.columns, held.values, held.width) / held.shape[0] @ attribute_weights
    idle = np.flatnonzero(data.user_counts == 0)
    users.vectors[idle] = Expectation.of(data, activity_weights, implicit_weights).means(data.take_users(idle))
    users.doubts[idle] = user_profile.doubts[0]
    usual_cuts = average.cuts[data.user_counts > 0].mean(axis=0, dtype=np.float64).astype(np.float32)
    item_drifts = _usual_drifts(items, item_profile)
    if item_profile.clock and data.time_span:
        # A pair without a time may ask about the past or the present. Halfway between them loses little on either.
        everything, now = np.arange(len(data.items), dtype=np.int32), np.full(len(data.items), data.time_span[1])
        item_drifts = (item_drifts + item_profile.clock.drifts(_pulls(items), everything, now)[0]) / np.float32(2)
    posterior = Posterior(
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
        user_usual_drifts=_usual_drifts(users, user_profile),
        item_usual_drifts=item_drifts,
        user_cuts=average.cuts,
        described=(features.counts > 0).astype(np.float32),
        activity_weights=activity_weights,
        implicit_weights=implicit_weights,
        user_precision=precision_of(average.covariance),
        reaches=np.zeros(len(LEVELS), np.float32),
    )
    pairs = Pairs.of(data).take(rng.integers(len(data), size=_CALIBRATION_PAIRS))
    return replace(posterior, reaches=posterior.scale.reaches(*posterior.outlook(pairs)))


def _usual_drifts(average: SideAverage, profile: Profile) -> Floats:
    if average.side.drift is None or profile.clock is None:
        return np.zeros(len(average.vectors), np.float32)
    return average.side.drift.usual(profile.clock.drifts_at_moments(_pulls(average)))


def _pulls(average: SideAverage) -> Sparse:
    drift = average.side.drift
    return drift.by_tick(average.pulls) if drift else Sparse.empty(len(average.vectors), TICKS)
