"""Prediction intervals whose coverage is measured on the probe (split conformal prediction)."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from penchant.arrays import Floats
from penchant.blend.blenders import ridge
from penchant.records import Record, expect, floats

_LEVELS = 1 - np.geomspace(1, 1e-4, 400)
_PRIOR = 0.03
_NARROWEST = 0.3


@dataclass(frozen=True, kw_only=True, eq=False)
class Intervals(Record):
    """A linear estimate of the size of a pair's error, and how many such sizes held each share of the probe."""

    weights: Floats = floats("columns")
    offset: float
    floor: float
    multiples: Floats = floats(len(_LEVELS))

    @classmethod
    def calibrated(cls, rows: Floats, predictions: Floats, errors: Floats) -> Self:
        """From a blender's rows, and its predictions and errors on rows that it was not fitted to."""
        columns, sizes = _columns(rows, predictions), np.abs(errors)
        penalties = np.full(columns.shape[1], max(float(sizes.var()), 1e-6) / _PRIOR**2)
        floor = max(_NARROWEST * float(sizes.mean()), 1e-6)
        # Each half's sizes are estimated from the other half, as a new pair's will be from rows other than itself.
        ratios = []
        for own, other in ((slice(0, None, 2), slice(1, None, 2)), (slice(1, None, 2), slice(0, None, 2))):
            weights, offset = ridge(columns[other], sizes[other], penalties)
            ratios.append(sizes[own] / np.maximum(columns[own] @ weights + offset, floor))
        multiples = np.quantile(np.concatenate(ratios), _LEVELS, method="higher").astype(np.float32)
        weights, offset = ridge(columns, sizes, penalties)
        return cls(weights=weights, offset=offset, floor=floor, multiples=multiples)

    @classmethod
    def assumed(cls, width: int) -> Self:
        """With nothing held out: errors as large as the ratings' own spread."""
        multiples = np.array([NormalDist().inv_cdf((1 + level) / 2) for level in _LEVELS], np.float32)
        return cls(weights=np.zeros(width + 1, np.float32), offset=1.0, floor=1.0, multiples=multiples)

    def half_widths(self, rows: Floats, predictions: Floats, level: float) -> Floats:
        expect(rows.shape[1] + 1 == len(self.weights), "the intervals were fitted to other features")
        sizes = np.maximum(_columns(rows, predictions) @ self.weights + np.float32(self.offset), np.float32(self.floor))
        return sizes * np.float32(np.interp(level, _LEVELS, self.multiples))  # type: ignore[no-any-return]


def _columns(rows: Floats, predictions: Floats) -> Floats:
    # Errors shrink towards both ends of a scale, which takes a square to say.
    return np.column_stack([rows, np.minimum(predictions**2, 9)])
