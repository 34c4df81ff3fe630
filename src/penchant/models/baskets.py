"""What is bought together, counted from orders. It needs no model, and anonymous orders count too."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.arrays import Array, Floats
from penchant.data.interactions import Interactions
from penchant.data.lines import Lines
from penchant.sparse import Sparse

_SHRINKAGE = 10


@dataclass(frozen=True)
class Baskets:
    contents: Sparse
    by_item: Sparse

    @classmethod
    def of(cls, data: Interactions) -> Self:
        """The data's orders, or else what each user liked."""
        log = data.log
        if log is None or log.orders is None:
            contents = data.by_user.keep(data.by_user.values >= data.liked_from)
        else:
            bought = (log.values > 0) & (log.orders >= 0)
            orders, baskets = np.unique(log.orders[bought], return_inverse=True)
            rows = Lines(baskets.astype(np.int32), log.items[bought], log.values[bought]).merged("implicit")
            contents = Sparse.from_entries(rows.users, rows.items, rows.values, (len(orders), len(data.items)))
        # A wholesale order says less about any two of its items than a small one does.
        contents = contents.with_values(np.repeat(np.maximum(contents.counts, 1) ** -0.25, contents.counts))
        return cls(contents, contents.transposed())

    def companion_scores(self, basket: Array) -> Floats:
        """Each item's mean cosine with those in the basket, shrunk where few orders hold it. Strangers get -inf."""
        by_item = self.by_item
        lengths = np.sqrt(np.bincount(by_item.rows, by_item.values**2, by_item.shape[0]))
        together = by_item.take(basket).times(self.contents)
        cosines = together / (
            lengths[basket, None] * lengths + _SHRINKAGE * self.contents.values.mean(dtype=float) ** 2
        )
        scores = cosines.sum(axis=0) / max(len(basket), 1)
        scores[basket] = 0
        return np.where(scores > 0, scores, -np.inf).astype(np.float32)
