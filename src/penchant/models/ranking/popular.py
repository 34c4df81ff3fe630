"""What most people choose."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from penchant.arrays import LANES, Codes, Floats, Mask
from penchant.data.interactions import CHUNK_ROWS, Interactions
from penchant.data.lines import DAY
from penchant.data.pairs import Pairs
from penchant.models.generic import Explanation
from penchant.models.model import Model
from penchant.models.ranking.recency import LatestRows
from penchant.models.run import Run
from penchant.models.scorer import Changes, Scorer, derived
from penchant.models.settings import setting
from penchant.models.shapes.vectors import ItemPanels
from penchant.records import expect, floats
from penchant.sparse import Sparse

_BYTES_PER_CHUNK_ROW = 40


def faded_shares(data: Interactions, half_life: float) -> Floats:
    """The share of users who chose or liked each item, each halved for every `half_life` days since. 0 never fades."""
    if not half_life or data.times is None or data.time_span is None:
        return data.liked_shares
    likes, weight = np.zeros(len(data.items)), 0.0
    for first, rows in data.chunks():
        times = data.times.seconds(slice(data.starts[first], data.starts[first + rows.shape[0]]))
        fades = np.exp2((times - data.time_span[1]) / (half_life * DAY))
        likes += np.bincount(rows.columns, fades * (rows.values >= data.liked_from), len(likes))
        weight += fades.sum()
    # Scaled to the same total as without fading.
    return (likes * (len(data) / weight / np.count_nonzero(data.user_counts))).astype(np.float32)


def usual_age(data: Interactions) -> float:
    """The days from the median row to the last."""
    if data.times is None or data.time_span is None:
        return 0.0
    sample = data.times.seconds(slice(None, None, len(data) // 100_000 + 1))
    return float(data.time_span[1] - np.median(sample)) / DAY


@dataclass(frozen=True, kw_only=True)
class PopularityScorer(Scorer):
    ranks_only = True

    shares: Floats = floats("items")
    half_life: float

    @classmethod
    def of(cls, data: Interactions, half_life: float) -> Self:
        return cls(data=data, shares=faded_shares(data, half_life), half_life=half_life)

    def predict_known(self, pairs: Pairs) -> Floats:
        return self.shares[pairs.items]

    def predict_unknown(self, pairs: Pairs) -> Floats:
        return np.where(pairs.items >= 0, self.shares[pairs.items], np.float32(0))

    def scores(self, users: Codes) -> Floats:
        return np.tile(self.shares, (len(users), 1))

    def top(self, users: Codes, n: int, allowed: Mask, skipped: Sparse) -> tuple[Codes, Floats]:
        return self._panels.top(np.zeros((len(users), LANES), np.float32), n, allowed, skipped)

    def solve_items(self, new_items: Codes) -> Changes:
        shares = self.shares.copy()
        shares[new_items] = faded_shares(self.data, self.half_life)[new_items]
        return {"shares": shares}

    def explain(self, user: int, items: Codes) -> list[Explanation]:
        nothing = np.zeros(self.histories.user_counts[user])
        return [Explanation(share, share, nothing) for share in self.shares[items].tolist()]

    def details(self) -> dict[str, Any]:
        return {"half-life in days": round(self.half_life, 2)} if self.half_life else {}

    def check(self) -> None:
        super().check()
        expect(self.half_life >= 0, "the half-life is not valid")

    @derived
    def _panels(self) -> ItemPanels:
        """Vectors of zeros, with the shares as biases: the search then stops just past the most popular."""
        return ItemPanels.of(np.zeros((len(self.shares), LANES), np.float32), self.shares, 0.0)


@dataclass(frozen=True, kw_only=True)
class Popular(Model):
    """The items that most people choose or like, lately if that works better."""

    name = "popular"
    rates = False
    ranks = True

    half_life: float | None = setting(
        None, "The days after which a row counts half. At 0, nothing fades.", low=0, search=(1, 1000)
    )

    def train(self, data: Interactions, run: Run) -> PopularityScorer:
        run.reserve(_BYTES_PER_CHUNK_ROW * min(len(data), CHUNK_ROWS), "Set PENCHANT_MEMORY_GIB higher.")
        half_life = self.half_life if data.times else 0.0
        if half_life is None and (held := LatestRows.draw(data, run.rng())):
            tried = [usual_age(data) * share for share in (0, 2, 1 / 2, 1 / 8, 1 / 32)]
            scorers = [PopularityScorer.of(held.rest, each) for each in tried]
            half_life = tried[held.best(scorers, held.users, held.rest.item_counts > 0)]
        return PopularityScorer.of(data, half_life or 0.0)
