"""Picks held out from the members, and the lists of candidates in which the ranker learns to find them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.arrays import Array, Codes, Doubles, Floats, Mask, gather_runs
from penchant.blend.probes import ProbeKind
from penchant.blend.ranking.network import Scaling
from penchant.blend.ranking.panel import Panel
from penchant.blend.ranking.scorer import CANDIDATES, user_spans
from penchant.data.interactions import Interactions
from penchant.evaluation import split
from penchant.models.ranking.recency import LIST_LENGTH, hits_in, ideal_gains, list_gains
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
    def draw(cls, data: Interactions, kind: ProbeKind, most_users: int, rng: np.random.Generator) -> Self:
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
            keep[rows] = ~_is_in(own, wanted)
            rest = data.select(keep)
        wanted = wanted.keep(wanted.values >= data.liked_from)
        useful = np.flatnonzero((wanted.counts > 0) & (rest.user_counts[users] > 0))
        useful = rng.permutation(useful)
        return cls(rest, users[useful], wanted.take(useful))

    def parted(self) -> tuple[Self, Self]:
        """The picks of new items, and all picks of the users who bought something again."""
        is_repeat = _is_in(self.wanted, self.rest.seen_by(self.users))
        new, again = self.wanted.keep(~is_repeat), np.flatnonzero(self.wanted.keep(is_repeat).counts)
        with_new = np.flatnonzero(new.counts)
        return (
            type(self)(self.rest, self.users[with_new], new.take(with_new)),
            type(self)(self.rest, self.users[again], self.wanted.take(again)),
        )


@dataclass(frozen=True)
class Lessons:
    """Each user's candidates, their scaled features, and what each would add to nDCG at the top of the list."""

    users: Codes
    candidates: Codes
    features: Array
    gains: Floats
    wanted: Sparse

    @classmethod
    def of(cls, panel: Panel, scaling: Scaling, held: HeldPicks, *, repeats: bool = False) -> Self:
        users, items = held.users, len(panel.data.items)
        candidates = np.empty((len(users), min(CANDIDATES, items)), np.int32)
        features = np.empty((*candidates.shape, panel.width), np.float16)

        def fill(first: int, last: int) -> None:
            candidates[first:last], found = _retrieved(panel, users[first:last], repeats)
            features[first:last] = np.clip(scaling.apply(found), -1e4, 1e4)

        over_spans(fill, user_spans(*candidates.shape, items))
        gains = hits_in(candidates, held.wanted) / ideal_gains(held.wanted)[:, None]
        return cls(users, candidates, features, gains.astype(np.float32), held.wanted)

    def judge(self, lists: Array, scores: Floats) -> Doubles:
        """The nDCG@10 of some of the lists, were they ordered by these scores."""
        candidates = self.candidates[lists]
        order = np.argsort(np.where(candidates >= 0, -scores, np.inf), axis=1, kind="stable")[:, :LIST_LENGTH]
        return list_gains(np.take_along_axis(candidates, order, 1), self.wanted.take(lists))


def scaling_for(panel: Panel, users: Codes, *, repeats: bool) -> Scaling:
    _, features = _retrieved(panel, users[:_SCALING_USERS], repeats)
    return Scaling.of(features.reshape(-1, panel.width))


def _retrieved(panel: Panel, users: Codes, repeats: bool) -> tuple[Codes, Floats]:
    allowed, views = panel.placed_items, panel.views(users)
    skipped = Sparse.empty(len(users), len(allowed)) if repeats else panel.data.seen_by(users)
    candidates = panel.candidates(users, views, min(CANDIDATES, len(allowed)), allowed, skipped)
    return candidates, panel.features(users, views, candidates)


def _is_in(entries: Sparse, others: Sparse) -> Mask:
    return np.isin(*(side.rows * np.int64(side.width) + side.columns for side in (entries, others)))
