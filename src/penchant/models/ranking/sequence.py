"""What tends to follow what."""

from dataclasses import dataclass

import numpy as np

from penchant.arrays import Floats, Longs
from penchant.data.interactions import Interactions
from penchant.kernels.cooccurrence import best_followers
from penchant.models.model import Model
from penchant.models.ranking.preference import Preference, count_weight_setting, in_time_order
from penchant.models.ranking.recency import recency_setting, with_chosen_recency
from penchant.models.run import Run
from penchant.models.settings import setting
from penchant.models.shapes.weights import WeightScorer
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans

_REACHES_COUNTED = 3
_SHRINKAGE = 10
_BYTES_PER_ROW, _BYTES_PER_SITTING, _BYTES_PER_WEIGHT = 16, 30, 40
_ROWS_TO_JUDGE_BY = 100_000


@dataclass(frozen=True, kw_only=True)
class Sequence(Model):
    """The items that people go on to pick soon after a user's latest ones."""

    name = "sequence"
    rates = False
    ranks = True
    needs_times = True

    reach: float = setting(
        12.0, "The rows between two items at which their link has faded to a third.", low=0.1, high=1e4, search=(1, 50)
    )
    neighbours: int = setting(200, "The followers kept for each item.", low=1, search=(20, 500))
    discount: float = setting(
        0.4, "How much a follower is marked down for being popular.", low=0, high=1, search=(0, 1)
    )
    count_weight: float = count_weight_setting(0.0)
    recency: float | None = recency_setting()

    def train(self, data: Interactions, run: Run) -> WeightScorer:
        run.reserve(self.bytes_needed(data), "Use implicit-als, or train on the later part of the data.")

        def fit(rows: Interactions) -> WeightScorer:
            preference = Preference.of(rows, count_weight=self.count_weight)
            followers, picks = self.followers(rows, preference)
            weights = followers.values / np.sqrt(picks + _SHRINKAGE).repeat(followers.counts)
            return WeightScorer.of(rows, followers.with_values(weights), preference)

        return with_chosen_recency(data, run, fit, self.recency)

    def bytes_needed(self, data: Interactions) -> float:
        kept = len(data.items) * min(self.neighbours, len(data.items))
        return (_BYTES_PER_ROW + _BYTES_PER_SITTING * _sittings_per_row(data)) * len(data) + _BYTES_PER_WEIGHT * kept

    def followers(self, data: Interactions, preference: Preference) -> tuple[Sparse, Floats]:
        """How much each item is followed by others, after their discount, and each item's total strength.

        Rows of one time count about as they would on average, were they put in a random order.
        """
        by_sitting = _by_sitting(data, preference)
        by_item, sizes = by_sitting.transposed(), by_sitting.counts
        is_last = np.zeros(len(sizes), bool)
        is_last[np.searchsorted(by_sitting.starts, data.starts[1:]) - 1] = True
        size = np.arange(1, sizes.max() + 1)
        shares = (np.expm1(-size / self.reach) / np.expm1(-1 / self.reach) / size).astype(np.float32)[sizes - 1]
        fades = np.exp(-np.arange(int(_REACHES_COUNTED * self.reach) + 1, dtype=np.float32) / np.float32(self.reach))
        picks = preference.item_totals(data).astype(np.float32)
        shape = len(data.items), min(self.neighbours, len(data.items))
        best, weights = np.empty(shape, np.int32), np.empty(shape, np.float32)
        over_spans(
            best_followers, row_spans(by_item.starts), *by_item.arrays, *by_sitting.arrays, shares, is_last,
            fades, (picks + _SHRINKAGE) ** np.float32(-self.discount), best, weights,
        )  # fmt: skip
        source, place = np.nonzero(best >= 0)
        return Sparse.from_entries(source, best[source, place], weights[source, place], (shape[0], shape[0])), picks


def _by_sitting(data: Interactions, preference: Preference) -> Sparse:
    """The strengths, with a row for each user and time, in order."""
    items, strengths = np.empty(len(data), np.uint32), np.empty(len(data), np.float32)
    of_level = preference.of_values(data.values.levels)

    def fill(first: int, last: int) -> Longs:
        assert data.times is not None
        rows = slice(data.starts[first], data.starts[last])
        order, edges = in_time_order(data.starts[first : last + 1], data.times.codes[rows])
        items[rows], strengths[rows] = data.item_codes[rows][order], of_level[data.values.codes[rows][order]]
        return edges[:-1] + np.int64(rows.start)

    starts = np.concatenate([*over_spans(fill, row_spans(data.starts)), [len(data)]])
    data.release(0, len(data.users))
    return Sparse(starts, items, strengths, len(data.items))


def _sittings_per_row(data: Interactions) -> float:
    """Judged by the first users."""
    assert data.times is not None
    starts = data.starts[: np.searchsorted(data.starts, min(len(data), _ROWS_TO_JUDGE_BY)) + 1]
    return len(in_time_order(starts, data.times.codes[: starts[-1]])[1]) / int(starts[-1])
