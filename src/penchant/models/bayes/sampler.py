"""The state of the Markov chain, and one sweep of it."""

import numpy as np

from penchant.arrays import Array
from penchant.data.features import attribute_features
from penchant.data.interactions import Interactions
from penchant.models.bayes.chance import Chance
from penchant.models.bayes.drift import Clock, Drift
from penchant.models.bayes.features import activity_features, implicit_features
from penchant.models.bayes.knobs import K
from penchant.models.bayes.rows import Rows
from penchant.models.bayes.scale import Likings, Scale
from penchant.models.bayes.side import Side, as_design
from penchant.models.shapes.vectors import dot_products
from penchant.threads import parallel_map

USER_EVENNESS, ITEM_EVENNESS = 12.0, 30.0
"""The shape of the gamma distribution of noise precisions: half the number of ratings that its prior is worth."""
_SETTLING_SWEEPS = 3


Clocks = tuple[Clock | None, Clock | None]


def clocks_for(data: Interactions) -> Clocks:
    """A user's mood changes within a sitting, and an item's standing only over a good part of the whole span."""
    if data.times is None or data.time_span is None:
        return None, None
    span, step = data.time_span, data.times.step
    return Clock.over(span, step, 1 << 29, int(K.get("us", 8))), Clock.over(span, step, int(K.get("it", 100)), 3)


class Sampler:
    """`errors` is what the present draw leaves of each liking. Every step keeps it so."""

    def __init__(self, data: Interactions, *, scale: Scale, clocks: Clocks, size: int, implicit: bool) -> None:
        self.data, self.scale = data, scale
        (user_clock, item_clock), user_drift, item_drift = clocks, None, None
        times = data.times.seconds() if data.times else None
        users = data.user_codes
        in_time = Rows.of(users, data.item_codes, len(data.users), user_clock, times)
        by_user = Rows(in_time.starts, in_time.others, np.arange(len(data), dtype=np.uint32))
        times = None if times is None else times[in_time.entries]
        by_item = Rows.of(by_user.others, users, len(data.items), item_clock, times)
        if user_clock and item_clock and times is not None:
            user_drift, item_drift = Drift(by_user, user_clock, times), Drift(by_item, item_clock, times)

        seen = data.seen_by(np.arange(len(data.users)))
        seen = seen if implicit else seen.keep(np.zeros(len(seen.columns), bool))
        user_features = [activity_features(data.user_counts), implicit_features(seen)]
        item_features = [activity_features(data.item_counts), implicit_features(seen.transposed())]
        user_features.append(attribute_features(data.user_attributes, data.users))
        item_features.append(attribute_features(data.catalogue, data.items))
        if hook := K.get("hook") and K["hookf"]:
            hook(data, user_features, item_features, by_user, by_item, times)
        self.users = Side(by_user, user_features, user_drift, size, -K.get("eu", USER_EVENNESS))
        self.items = Side(by_item, item_features, item_drift, size, K.get("ei", ITEM_EVENNESS))
        self.users.roots[:] = 1.3

        ratings = data.values.exact(in_time.entries)
        self.likings = Likings(scale, by_user, ratings) if scale.stepped else None
        self.errors = self.likings.values.copy() if self.likings else scale.standardised(ratings)

    @property
    def state(self) -> list[Array]:
        return [self.errors, *self.users.state, *self.items.state, *(self.likings.state if self.likings else [])]

    def continue_from(self, earlier: "Sampler", rng: np.random.Generator) -> None:
        """Start from where a chain on nearly the same ratings stands."""
        users, items, chance = self.users, self.items, Chance.of(rng)
        users.continue_from(earlier.users)
        items.continue_from(earlier.items)
        owners, others = self.data.user_codes, users.rows.others
        self.errors -= dot_products(users.vectors, owners, as_design(items.vectors), others) + items.vectors[others, 0]
        if self.likings and earlier.likings:
            self.likings.continue_from(earlier.likings)
        for _ in range(2):
            for side, other in ((items, users), (users, items)):
                if side.drift:
                    side.drift.draw((other.roots, side.roots), chance, self.errors)
            if self.likings:
                self.likings.draw((items.roots, users.roots), chance, self.errors)

    def sweep(self, number: int, rng: np.random.Generator) -> None:
        chance, settled = Chance.of(rng), number >= _SETTLING_SWEEPS
        pace, overshoot = 1.0 if number < 20 else K.get("pace", 0.3), K.get("over", 0.5) * settled
        self.items.draw(self.users, chance, self.errors, pace, overshoot)
        self.users.draw(self.items, chance, self.errors, pace, overshoot)
        if number >= K.get("hold", 2):
            chances = [Chance(each, chance.noise) for each in rng.spawn(2)]
            sides = list(zip((self.users, self.items), chances, strict=True))
            parallel_map(lambda pair: pair[0].prior.draw(pair[0].vectors, pair[1]), sides)
        if self.likings:
            self.likings.draw((self.items.roots, self.users.roots), chance, self.errors)
