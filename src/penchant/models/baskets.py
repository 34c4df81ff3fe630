"""What is bought together, counted from orders. It needs no model, and anonymous orders count too."""

import numpy as np
import polars as pl

from penchant.arrays import Array, Floats
from penchant.data.ids import Ids
from penchant.data.interactions import Interactions
from penchant.data.lines import Lines
from penchant.models.columns import Columns

_SHRINKAGE = 10


class Baskets:
    """The data's orders, or else what each user liked."""

    def __init__(self, data: Interactions) -> None:
        if (log := data.log) is not None and log.orders is not None:
            bought = (log.values > 0) & (log.orders >= 0)
            orders, baskets = Ids.encode(pl.Series(log.orders[bought]))
            data = data.with_lines(Lines(baskets, log.items[bought], np.ones(len(baskets))), users=orders)
        sizes = np.zeros(len(data.users))
        for first, rows in data.chunks():
            sizes[first : first + rows.shape[0]] = rows.keep(rows.values >= data.liked_from).counts
        # A wholesale order says less about any two of its items than a small one does.
        weights = np.maximum(sizes, 1) ** -0.25
        self._columns = Columns(data, data.values.levels >= data.liked_from, scales=weights)
        self._shrinkage = _SHRINKAGE * (sizes @ weights / sizes.sum() if sizes.any() else 1) ** 2

    def companion_scores(self, basket: Array) -> Floats:
        """Each item's mean cosine with those in the basket, shrunk where few orders hold it. Strangers get -inf."""
        lengths = self._columns.lengths
        scores = np.zeros(len(lengths), np.float32)
        for item in basket.tolist():
            scores += self._columns.products(item)[0] / (lengths[item] * lengths + self._shrinkage) / len(basket)
        scores[basket] = 0
        return np.where(scores > 0, scores, np.float32(-np.inf))
