"""What tends to follow what."""

from dataclasses import dataclass

import numpy as np

from penchant.arrays import Floats, starts_from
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
_BYTES_PER_ROW = 80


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
        kept = len(data.items) * min(self.neighbours, len(data.items))
        run.reserve(_BYTES_PER_ROW * len(data) + 32 * kept, "Use implicit-als, or train on the later part of the data.")

        def fit(rows: Interactions) -> WeightScorer:
            preference = Preference.of(rows, count_weight=self.count_weight)
            followers, picks = self.followers(rows, preference)
            weights = followers.values / np.sqrt(picks + _SHRINKAGE).repeat(followers.counts)
            return WeightScorer.of(rows, followers.with_values(weights), preference)

        return with_chosen_recency(data, run, fit, self.recency)

    def followers(self, data: Interactions, preference: Preference) -> tuple[Sparse, Floats]:
        """How much each item is followed by others, after their discount, and each item's total strength.

        Rows of one time count about as they would on average, were they put in a random order.
        """
        assert data.times is not None
        order, edges = in_time_order(data.starts, data.times.codes)
        items, strengths = data.item_codes[order], preference.of_values(data.values.levels)[data.values.codes[order]]
        sizes, sittings = np.diff(edges), np.empty((len(data), 3), np.uint32)
        sittings[:, 0], sittings[:, 1] = np.repeat(edges[:-1], sizes), np.repeat(edges[1:], sizes)
        sittings[:, 2] = np.repeat(data.starts[1:], data.user_counts)
        shares = (np.expm1(-sizes / self.reach) / np.expm1(-1 / self.reach) / sizes).astype(np.float32)
        fades = np.exp(-np.arange(int(_REACHES_COUNTED * self.reach) + 1, dtype=np.float32) / np.float32(self.reach))
        picks = np.bincount(items, strengths, len(data.items)).astype(np.float32)
        shape = len(data.items), min(self.neighbours, len(data.items))
        best, weights, item_starts = (
            np.empty(shape, np.int32),
            np.empty(shape, np.float32),
            starts_from(data.item_counts),
        )
        over_spans(
            best_followers, row_spans(item_starts), item_starts, np.argsort(items, kind="stable"),
            items.astype(np.uint32), strengths, np.repeat(shares, sizes), sittings,
            fades, (picks + _SHRINKAGE) ** np.float32(-self.discount), best, weights,
        )  # fmt: skip
        source, place = np.nonzero(best >= 0)
        return Sparse.from_entries(source, best[source, place], weights[source, place], (shape[0], shape[0])), picks
