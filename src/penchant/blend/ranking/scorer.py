"""Lists in two steps: the members retrieve candidates, and a network orders them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from penchant.arrays import Codes, Floats, Mask
from penchant.blend.ranking.network import RankingNetwork, Scaling
from penchant.blend.ranking.panel import Panel
from penchant.blend.ranking.views import Views
from penchant.data.pairs import Pairs
from penchant.models.generic import Explanation
from penchant.models.scorer import Scorer
from penchant.models.shapes.vectors import VectorScorer
from penchant.records import expect
from penchant.sparse import Sparse
from penchant.threads import over_spans, spans

CANDIDATES = 200
_CANDIDATES_AT_ONCE, _SCORES_AT_ONCE = 6_400, 1 << 21
_PATH = np.linspace(0, 1, 25, dtype=np.float32)[:, None, None]


def user_spans(users: int, candidates: int, items: int) -> list[tuple[int, int]]:
    """Blocks of users that are small enough to stay in the cache."""
    return spans(users, int(np.clip(min(_CANDIDATES_AT_ONCE // candidates, _SCORES_AT_ONCE // items), 1, 256)))


@dataclass(frozen=True, kw_only=True)
class RankingHead(Scorer):
    """Scores compare within one user's list, where a gap of 1 makes a pick about e times as likely."""

    ranks_only = True

    panel: Panel
    scaling: Scaling
    network: RankingNetwork
    choices: dict[str, Any] = field(default_factory=dict)
    """What a later training takes to choose as this one did."""
    held_out: float | None = None
    """The nDCG@10 of users whose held-out picks the network had not learned from."""
    findings: dict[str, Any] = field(default_factory=dict)

    def top(self, users: Codes, n: int, allowed: Mask, skipped: Sparse) -> tuple[Codes, Floats]:
        count = min(max(CANDIDATES, n), len(allowed))
        best, best_scores = np.empty((len(users), n), np.int32), np.empty((len(users), n), np.float32)

        def fill(first: int, last: int) -> None:
            block, views = users[first:last], self.panel.views(users[first:last])
            own = skipped if last - first == len(users) else skipped.take(np.arange(first, last))
            candidates = self.panel.candidates(block, views, count, allowed, own)
            scores = np.where(candidates >= 0, self._scores(block, views, candidates), np.float32(-np.inf))
            order = np.arange(len(block))[:, None], np.argsort(-scores, axis=1, kind="stable")[:, :n]
            best[first:last], best_scores[first:last] = candidates[order], scores[order]

        over_spans(fill, user_spans(len(users), count, len(allowed)))
        return best, best_scores

    def predict_known(self, pairs: Pairs) -> Floats:
        # Each user's pairs are laid out as one or more lists of candidates, all of one length.
        order = np.argsort(pairs.users, kind="stable")
        users, firsts, counts = np.unique(pairs.users[order], return_index=True, return_counts=True)
        length = int(min(-(-len(pairs) // max(len(users), 1)), _CANDIDATES_AT_ONCE)) or 1
        lists = -(-counts // length)
        cells = np.arange(len(pairs)) + np.repeat((lists.cumsum() - lists) * length - firsts, counts)
        users, candidates = users.repeat(lists), np.zeros((lists.sum(), length), np.int32)
        candidates.ravel()[cells] = pairs.items[order]
        scores = np.empty(candidates.shape, np.float32)

        def fill(first: int, last: int) -> None:
            block = users[first:last]
            scores[first:last] = self._scores(block, self.panel.views(block), candidates[first:last])

        over_spans(fill, user_spans(len(users), length, 1))
        found = np.empty(len(pairs), np.float32)
        found[order] = scores.ravel()[cells]
        return found

    def list_scores(self, users: Codes, item: int) -> Floats:
        return replace(self, panel=self.panel.narrowed_to(item)).predict_known(Pairs.grid(users, np.array([item])))

    def predict_unknown(self, pairs: Pairs) -> Floats:
        """The logarithm of the item's popularity, which is on the scale of the other scores and below most."""
        shares = np.where(pairs.items >= 0, self.data.liked_shares[pairs.items], 0)
        return np.log(shares + 0.5 / len(self.data.users)).astype(np.float32)

    def explain(self, user: int, items: Codes) -> list[Explanation]:
        """The members' contributions, through the network's mean weights on the way from no history to this one."""
        users = np.array([user], np.int32)
        views = self.panel.views(users)
        (features,), parts = (
            self.panel.features(users, views, items[None]),
            self.panel.feature_parts(user, views, items),
        )
        owed = np.zeros_like(features)
        owed[:, : parts.shape[2]] = parts.sum(axis=1)
        path = self.scaling.apply(features - (1 - _PATH) * owed)
        gained = (self.network.local_weights((path[1:] + path[:-1]) / 2) * (path[1:] - path[:-1])).sum(axis=0)
        slopes = np.divide(gained, owed, out=np.zeros_like(owed), where=np.abs(owed * self.scaling.factors) > 1e-4)
        contributions = (parts @ slopes[:, : parts.shape[2], None])[:, :, 0]
        baselines, scores = self.network.scores(path[[0, -1]]).tolist()
        return [Explanation(*each, exact=False) for each in zip(scores, baselines, contributions, strict=True)]

    def similarities(self, item: int) -> Floats:
        return (self._factors or self.panel.members[0]).similarities(item)

    def user_similarities(self, user: int) -> Floats | None:
        return self._factors.user_similarities(user) if self._factors else None

    def vectors(self) -> tuple[Floats, Floats] | None:
        return self._factors.vectors() if self._factors else None

    def details(self) -> dict[str, Any]:
        return {
            name: pl.DataFrame(found) if isinstance(found, dict) else found for name, found in self.findings.items()
        }

    def check(self) -> None:
        super().check()
        expect(
            self.panel.width == len(self.scaling.centres) == len(self.network.direct), "the ranker's features differ"
        )

    @property
    def _factors(self) -> VectorScorer | None:
        return next((each for each in self.panel.members if isinstance(each, VectorScorer) and each.ranks_only), None)

    def _scores(self, users: Codes, views: Views, candidates: Codes) -> Floats:
        return self.network.scores(self.scaling.apply(self.panel.features(users, views, candidates)))
