"""What a user's or an item's prior mean is made from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.arrays import Floats, Longs
from penchant.data.catalogue import Catalogue
from penchant.data.ids import Ids
from penchant.data.interactions import Interactions
from penchant.models.shapes.summed import sums_over
from penchant.sparse import Sparse

ACTIVITY_FEATURES = 10
_WHOLE_HISTORY = 12


def activity_features(counts: Longs) -> Sparse:
    """A constant, and the number of ratings shared between the two nearest powers of four."""
    below, onward = np.divmod(np.minimum(np.log2(np.maximum(counts, 1)) / 2, ACTIVITY_FEATURES - 2.001), 1)
    columns, values = np.zeros((len(counts), 3), np.uint32), np.ones((len(counts), 3), np.float32)
    columns[:, 1], columns[:, 2], values[:, 1], values[:, 2] = below + 1, below + 2, 1 - onward, onward
    return Sparse(np.arange(0, columns.size + 1, 3), columns.ravel(), values.ravel(), ACTIVITY_FEATURES)


def implicit_features(seen: Sparse) -> Sparse:
    """Which items a user has seen, or which users an item was seen by, as a vector of length 1."""
    return seen.with_values(np.repeat(np.maximum(seen.counts, 1) ** -0.5, seen.counts))


def weighted_sums(features: Sparse, weights: Floats) -> Floats:
    """`features @ weights`."""
    return sums_over(features, weights, weights)[0]


@dataclass(frozen=True)
class Expectation:
    """Users' vectors as they would be if their ratings' values were unknown.

    A history of fewer than `least` items is the start of a longer one, and is filled up with `usual_item`. Otherwise a
    newcomer would be taken for one of those who left after so few ratings, and their one item would count for all.
    """

    activity_weights: Floats
    implicit_weights: Floats
    usual_item: Floats
    least: int

    @classmethod
    def of(cls, data: Interactions, activity_weights: Floats, implicit_weights: Floats) -> Self:
        usual_item = (data.item_counts / len(data)).astype(np.float32) @ implicit_weights
        counts = data.user_counts
        # The weights are sound only at lengths that users really have.
        whole = counts[counts >= min(_WHOLE_HISTORY, int(np.square(counts, dtype=np.float64).sum() / len(data)))]
        return cls(activity_weights, implicit_weights, usual_item, int(np.quantile(whole, 0.1)))

    def means(self, histories: Interactions) -> Floats:
        seen, means = self.parts(histories)
        means += weighted_sums(seen, self.implicit_weights)
        return means

    def parts(self, histories: Interactions) -> tuple[Sparse, Floats]:
        """How much each seen item counts, and the part of each mean that is owed to none of them."""
        seen = histories.seen_by(np.arange(len(histories.users)))
        missing = np.maximum(self.least - seen.counts, 0)
        shares = np.maximum(seen.counts + missing, 1) ** -0.5
        rest = weighted_sums(activity_features(histories.user_counts + missing), self.activity_weights)
        rest += (missing * shares).astype(np.float32)[:, None] * self.usual_item
        return seen.with_values(shares.repeat(seen.counts)), rest


def item_attributes(catalogue: Catalogue | None, ids: Ids) -> Sparse:
    """The catalogue's columns, and the gist of any descriptions."""
    from penchant.text.items import item_features

    return item_features(catalogue, ids)
