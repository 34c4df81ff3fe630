"""Picks held out from the members, and the lists of candidates in which the ranker learns to find them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from penchant.arrays import Array, Codes, Doubles, Floats, Mask, gather_runs
from penchant.blend.ranking.network import Scaling
from penchant.blend.ranking.panel import Panel
from penchant.blend.ranking.scorer import CANDIDATES, user_spans
from penchant.data.interactions import Interactions
from penchant.evaluation import split
from penchant.models.ranking.gains import LIST_LENGTH, hits_in, ideal_gains, is_in, list_gains
from penchant.sparse import Sparse
from penchant.threads import over_spans

_RANDOM_SHARE = 0.15
_SCALING_USERS = 128


@dataclass(frozen=True)
class HeldPicks:
    """What some users picked and liked, and the data without it."""

    rest: Interactions
    users: Codes
    wanted: Sparse
    """Repeat purchases included."""

    @classmethod
    def draw(cls, data: Interactions, kind: str, most_users: int, rng: np.random.Generator) -> Self:
        users = np.sort(rng.permutation(np.flatnonzero(data.user_counts > 1))[:most_users]).astype(np.int32)
        seed = int(rng.integers(1 << 31))
        if data.log is not None:
            rest, held = split.by_name(kind, data, seed=seed, share=_RANDOM_SHARE)
            wanted = held.by_user.take(users)
        else:
            wanted = split.by_name(kind, data.take_users(users), seed=seed, share=_RANDOM_SHARE).test.by_user
            keep = np.ones(len(data), bool)
            starts, rows = gather_runs(data.starts, users)
            own = Sparse(starts, data.item_codes[rows].astype(np.uint32), np.empty(len(rows), np.float32), wanted.width)
            keep[rows] = ~is_in(own, wanted)
            rest = data.select(keep)
        wanted = wanted.keep(wanted.values >= data.liked_from)
        useful = np.flatnonzero((wanted.counts > 0) & (rest.user_counts[users] > 0))
        return cls(rest, users, wanted).take(rng.permutation(useful))

    def take(self, chosen: Array) -> Self:
        return type(self)(self.rest, self.users[chosen], self.wanted.take(chosen))

    def parted(self) -> tuple[Self, Self]:
        """The picks of new items, and all picks of the users who bought something again."""
        is_repeat = is_in(self.wanted, self.rest.seen_by(self.users))
        new, repeated = replace(self, wanted=self.wanted.keep(~is_repeat)), self.wanted.keep(is_repeat)
        return new.take(np.flatnonzero(new.wanted.counts)), self.take(np.flatnonzero(repeated.counts))


@dataclass(frozen=True)
class Lessons:
    """Each user's candidates, their scaled features, and what each would add to nDCG atop the list, or -1 for none."""

    users: Codes
    candidates: Codes
    features: Array
    gains: Floats
    wanted: Sparse

    @classmethod
    def of(cls, panel: Panel, scaling: Scaling, new: HeldPicks, again: HeldPicks) -> Self:
        """First lists of new items alone, then lists that let in what their users have bought."""
        users, wanted = np.append(new.users, again.users), new.wanted.stacked(again.wanted)
        candidates = np.empty((len(users), min(CANDIDATES, wanted.width)), np.int32)
        features = np.empty((*candidates.shape, panel.width), np.float16)

        def fill(first: int, last: int) -> None:
            repeats = np.arange(first, last) >= len(new.users)
            candidates[first:last], found = _retrieved(panel, users[first:last], repeats)
            features[first:last] = np.clip(scaling.apply(found), -1e4, 1e4, out=found)

        over_spans(fill, user_spans(*candidates.shape, wanted.width))
        gains = np.where(candidates >= 0, hits_in(candidates, wanted) / ideal_gains(wanted)[:, None], -1)
        return cls(users, candidates, features, gains.astype(np.float32), wanted)

    def followed_by(self, more: Lessons) -> Self:
        names = ("users", "candidates", "features", "gains")
        arrays = {name: np.concatenate([getattr(self, name), getattr(more, name)]) for name in names}
        return type(self)(**arrays, wanted=self.wanted.stacked(more.wanted))

    def judge(self, lists: Array, scores: Floats) -> Doubles:
        """The nDCG@10 of some of the lists, were they ordered by these scores."""
        candidates = self.candidates[lists]
        # Ties left in the order of retrieval would lend its skill to scores that have none.
        order = np.lexsort((candidates, np.where(candidates >= 0, -scores, np.inf)))[:, :LIST_LENGTH]
        return list_gains(np.take_along_axis(candidates, order, 1), self.wanted.take(lists))


def scaling_for(panel: Panel, users: Codes) -> Scaling:
    """From a few users' candidates. Some may be repeats, or else the features of those would seem never to vary."""
    users = users[:_SCALING_USERS]
    _, features = _retrieved(panel, users, np.arange(len(users)) % 8 == 0)
    return Scaling.of(features.reshape(-1, panel.width))


def _retrieved(panel: Panel, users: Codes, repeats: Mask) -> tuple[Codes, Floats]:
    allowed, views, seen = panel.placed_items, panel.views(users), panel.data.seen_by(users)
    skipped = seen.keep(~repeats.repeat(seen.counts))
    candidates = panel.candidates(users, views, min(CANDIDATES, len(allowed)), allowed, skipped)
    return candidates, panel.features(users, views, candidates)
