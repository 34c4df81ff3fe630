"""The state of the Markov chain, and one sweep of it."""

from dataclasses import replace
from functools import partial

import numpy as np

from penchant.arrays import Array
from penchant.data.features import attribute_features
from penchant.data.interactions import Interactions
from penchant.models.bayes.chance import Chance
from penchant.models.bayes.drift import Clock, in_time
from penchant.models.bayes.features import activity_features, implicit_features, item_attributes
from penchant.models.bayes.rows import Rows
from penchant.models.bayes.scale import Likings, Scale
from penchant.models.bayes.side import ITEM_NOISE, USER_NOISE, Side, as_design
from penchant.models.shapes.vectors import dot_products
from penchant.sparse import Sparse
from penchant.threads import parallel_map

_SETTLING_SWEEPS, _HASTY_SWEEPS = 3, 16
_OVERSHOOT = 0.7
_USER_DRIFT_EVERY, _ITEM_DRIFT_EVERY = 2, 3
"""Drifts mix much faster than vectors do, so most sweeps can leave them be."""

Clocks = tuple[Clock | None, Clock | None]


def clocks_for(data: Interactions) -> Clocks:
    """A user's mood changes within a sitting, and an item's standing only over a good part of the whole span."""
    if data.times is None or data.time_span is None:
        return None, None
    over = partial(Clock.over, data.time_span, data.times.step)
    return over(most_ticks=1 << 29, scale_count=8), over(most_ticks=100, scale_count=3)


class Sampler:
    """`errors` is what the present draw leaves of each liking, by user and then time. Every step keeps it so."""

    def __init__(self, data: Interactions, *, scale: Scale, clocks: Clocks, size: int, implicit: bool) -> None:
        self.data, self.scale = data, scale
        users, times = data.user_codes, data.times.seconds() if data.times else None
        ticks = clocks[0].ticks(times) if clocks[0] and times is not None else None
        order = Rows.of(users, data.item_codes, len(data.users), ticks).entries
        items, ratings = data.item_codes[order], data.values.exact(order)
        times = None if times is None else times[order]
        del ticks, order
        by_user, user_drift = in_time(users, items, len(data.users), clocks[0], times)
        by_item, item_drift = in_time(items, users, len(data.items), clocks[1], times)

        seen = data.seen_by(np.arange(len(data.users))) if implicit else Sparse.empty(*data.shape)
        user_features = [
            activity_features(data.user_counts),
            implicit_features(seen),
            attribute_features(data.user_attributes, data.users),
        ]
        item_features = [
            activity_features(data.item_counts),
            implicit_features(seen.transposed()),
            item_attributes(data.catalogue, data.items),
        ]
        # Two steps have no width between them to serve as a unit, so the noise does.
        user_noise = replace(USER_NOISE, sets_level=len(scale.values) != 2)
        self.users = Side(by_user, user_features, user_drift, size, user_noise)
        self.items = Side(by_item, item_features, item_drift, size, ITEM_NOISE)
        self.likings = Likings(scale, by_user, ratings) if scale.stepped else None
        self.errors = self.likings.values.copy() if self.likings else scale.standardised(ratings)

    @property
    def state(self) -> list[Array]:
        return [self.errors, *self.users.state, *self.items.state, *(self.likings.state if self.likings else [])]

    def continue_from(self, earlier: Sampler, rng: np.random.Generator) -> None:
        """Start from where a chain on nearly the same ratings stands."""
        users, items, chance = self.users, self.items, Chance.of(rng)
        users.continue_from(earlier.users)
        items.continue_from(earlier.items)
        owners, others = self.data.user_codes, users.rows.others
        self.errors -= dot_products(users.vectors, owners, as_design(items.vectors), others) + items.vectors[others, 0]
        if self.likings and earlier.likings:
            self.likings.continue_from(earlier.likings)
        for _ in range(2):
            items.draw_drift(users, chance, self.errors, pace=0)
            users.draw_drift(items, chance, self.errors, pace=0)
            if self.likings:
                self.likings.draw((items.roots, users.roots), chance, self.errors)

    def sweep(self, number: int, rng: np.random.Generator) -> None:
        users, items, errors, chance = self.users, self.items, self.errors, Chance.of(rng)
        hasty, settled = number < _HASTY_SWEEPS, number >= _SETTLING_SWEEPS
        for side, other, every in ((users, items, _USER_DRIFT_EVERY), (items, users, _ITEM_DRIFT_EVERY)):
            if hasty or number % every == 0:
                side.draw_drift(other, chance, errors, pace=1.0 if hasty else 0.5)
        items.draw_vectors(users, chance, errors, _OVERSHOOT * settled)
        users.draw_vectors(items, chance, errors, _OVERSHOOT * settled)
        # Vectors that have only just left zero would teach the priors that they are small.
        if settled:
            sides, streams = (users, items), [Chance(each, chance.noise) for each in rng.spawn(2)]
            parallel_map(lambda which: sides[which].prior.draw(sides[which].vectors, streams[which]), range(2))
        if self.likings:
            self.likings.draw((items.roots, users.roots), chance, errors)
