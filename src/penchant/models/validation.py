"""Rows held back during training, to tell when it has stopped helping."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.arrays import Floats, Longs
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs

_SHARE = 0.05
_FEWEST, _MOST = 200, 200_000


@dataclass(frozen=True)
class Holdout:
    rows: Longs
    pairs: Pairs
    values: Floats

    @classmethod
    def draw(cls, data: Interactions, rng: np.random.Generator, most: int = _MOST) -> Self | None:
        """A random twentieth of the rows, up to a number that is plenty. None if that is too few to judge by."""
        size = min(int(len(data) * _SHARE), most)
        if size < _FEWEST:
            return None
        rows = np.unique(rng.integers(len(data), size=size))
        users = (np.searchsorted(data.starts, rows, side="right") - 1).astype(np.int32)
        pairs = Pairs(users, data.item_codes[rows].astype(np.int32), data.times.seconds(rows) if data.times else None)
        return cls(rows, pairs, data.values.floats(rows))

    def rest_of(self, data: Interactions) -> Interactions:
        keep = np.ones(len(data), bool)
        keep[self.rows] = False
        return data.select(keep)

    def rmse(self, predictions: Floats) -> float:
        return float(np.sqrt(np.mean(np.square(predictions - self.values, dtype=np.float64))))
