"""A rating scale as the softmax units of `rbm` see it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.arrays import LANES, Array, Doubles, Floats, in_lanes
from penchant.data.interactions import Interactions
from penchant.kernels.rbm import LINEAR
from penchant.records import Record, expect, floats
from penchant.sparse import Sparse

_UNRATED = -1
_TILTING_STEPS = 12
_SMOOTHING = 40


@dataclass(frozen=True, kw_only=True, eq=False)
class Levels(Record):
    """Arrays are padded with zeros beyond the `count` of levels."""

    count: int
    ratings: Floats = floats(LANES)
    shares: Floats = floats(LANES)
    shapes: Floats = floats("slots", LANES)
    """Polynomials in the rating, of degree 0 upwards, orthonormal under the shares."""

    @classmethod
    def of(cls, data: Interactions, degree: int) -> Self:
        """A scale that is too fine is cut into equal parts, and each stands for the mean of its ratings."""
        used = data.level_counts > 0
        values, counts = data.values.levels[used], data.level_counts[used].astype(np.float64)
        if len(values) > LANES:
            parts = np.unique(
                np.digitize(values, np.linspace(values[0], values[-1], LANES + 1)[1:-1]), return_inverse=True
            )[1]
            values, counts = (
                np.bincount(parts, values * counts) / np.bincount(parts, counts),
                np.bincount(parts, counts),
            )
        shares = counts / counts.sum()
        powers = np.vander((values - data.mean) / data.spread, min(degree + 1, len(values)), increasing=True)
        basis, triangle = np.linalg.qr(powers * shares[:, None] ** 0.5)
        shapes = (basis * np.sign(np.diag(triangle))).T / shares**0.5
        # A scale of one level still gets a linear shape, of zero.
        shapes = np.pad(shapes, ((0, int(len(values) == 1)), (0, 0)))
        ratings, shares = in_lanes(np.array([values, shares]))
        return cls(count=len(values), ratings=ratings, shares=shares, shapes=in_lanes(shapes))

    def nearest(self, values: Array) -> Array:
        ratings = self.ratings[: self.count]
        return np.searchsorted((ratings[1:] + ratings[:-1]) / 2, values)

    def visible(self, histories: Interactions) -> Sparse:
        """The level of each user's ratings, and then the items that they saw without rating."""
        values, unrated = histories.values, histories.unrated
        levels = self.nearest(values.levels.astype(np.float32)).astype(np.float32).take(values.codes)
        rated = Sparse(histories.starts, histories.item_codes.astype(np.uint32), levels, len(histories.items))
        return rated.beside(unrated.with_values(np.full(len(unrated.columns), _UNRATED))) if unrated else rated

    def tallies(self, by_item: Sparse, user_biases: Floats) -> Doubles:
        """For each item, how often it has each level, and last the sum of its raters' biases."""
        rated = by_item if by_item.values.min(initial=0) >= 0 else by_item.keep(by_item.values >= 0)
        items, height = rated.rows.astype(np.int64), rated.shape[0]
        counts = np.bincount(items * self.count + rated.values.astype(np.int64), minlength=height * self.count)
        return np.column_stack(
            [counts.reshape(height, -1), np.bincount(items, user_biases.take(rated.columns), height)]
        )

    def biases(self, tallies: Doubles, penalty: float) -> Floats:
        """The logarithm of each item's smoothed shares of the levels, tilted to allow for who its raters were."""
        counts, linear = tallies[:, :-1], self.shapes[LINEAR, : self.count]
        shares = counts + _SMOOTHING * self.shares[: self.count]
        wanted = (counts @ linear - tallies[:, -1]) / np.maximum(counts.sum(axis=1) + penalty, 1e-9)
        for _ in range(_TILTING_STEPS):
            shares *= np.exp(np.outer(wanted - shares @ linear / shares.sum(axis=1), linear) / 2)
        return in_lanes(np.log(shares / shares.sum(axis=1, keepdims=True)))

    def user_biases(self, by_item: Sparse, usual_shapes: Floats, penalty: float) -> Floats:
        """How far each user's linear shapes lie above their items' usual ones."""
        is_rated, levels = by_item.values >= 0, by_item.values.astype(np.int64)
        departures = self.shapes[LINEAR].take(levels) - np.repeat(usual_shapes[:, LINEAR], by_item.counts)
        sums, counts = (np.bincount(by_item.columns, part, by_item.width) for part in (departures * is_rated, is_rated))
        return np.asarray(sums / np.maximum(counts + penalty, 1e-9), np.float32)

    def usual_shapes(self, biases: Floats) -> Floats:
        """Each shape's mean for each item. The constant shape is left as it is."""
        means = np.exp(biases) @ self.shapes.T
        means[:, 0] = 0
        return means

    def check(self) -> None:
        super().check()
        expect(1 <= self.count <= LANES and len(self.shapes) > LINEAR, "the scale is malformed")
