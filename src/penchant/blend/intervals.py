"""Prediction intervals whose coverage is measured on the probe (split conformal prediction)."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from penchant.arrays import Floats
from penchant.blend.blenders import ridge
from penchant.blend.panel import TIMELESS
from penchant.records import Record, floats

_LEVELS = 1 - np.geomspace(1, 1e-4, 400)
_PENALTY = 10.0
_NARROWEST = 0.3


@dataclass(frozen=True, kw_only=True, eq=False)
class Intervals(Record):
    """A linear estimate of the size of a pair's error, and how many such sizes held each share of the probe."""

    weights: Floats = floats(TIMELESS + 2)
    offset: float
    floor: float
    multiples: Floats = floats(len(_LEVELS))

    @classmethod
    def calibrated(cls, features: Floats, predictions: Floats, errors: Floats) -> Self:
        """From a blender's predictions and errors on rows that it was not fitted to."""
        columns, sizes = _columns(features, predictions), np.abs(errors)
        penalties = np.full(columns.shape[1], _PENALTY)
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
    def assumed(cls) -> Self:
        """With nothing held out: errors as large as the ratings' own spread."""
        multiples = np.array([NormalDist().inv_cdf((1 + level) / 2) for level in _LEVELS], np.float32)
        return cls(weights=np.zeros(TIMELESS + 2, np.float32), offset=1.0, floor=1.0, multiples=multiples)

    def half_widths(self, features: Floats, predictions: Floats, level: float) -> Floats:
        sizes = np.maximum(
            _columns(features, predictions) @ self.weights + np.float32(self.offset), np.float32(self.floor)
        )
        return sizes * np.float32(np.interp(level, _LEVELS, self.multiples))


def _columns(features: Floats, predictions: Floats) -> Floats:
    """Only timeless features, so that coverage holds for questions and histories that come without times."""
    # Errors shrink towards both ends of a scale, which takes a square to say.
    held = np.clip(predictions, -3, 3)
    return np.column_stack([features[:, :TIMELESS], held, held**2])
