"""The users, or the items, as the sampler holds them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from penchant.arrays import Array, Floats, aligned_zeros, padded
from penchant.models.bayes.chance import Chance
from penchant.models.bayes.drift import Drift
from penchant.models.bayes.prior import Prior
from penchant.models.bayes.rows import Rows
from penchant.sparse import Sparse


def as_design(vectors: Floats) -> Floats:
    """Vectors as the other side's regression sees them: with a 1, for that side's bias, in place of their own."""
    design = aligned_zeros(*vectors.shape)
    design[:] = vectors
    design[:, 0] = 1
    return design


@dataclass(frozen=True)
class Noise:
    """The gamma distribution of one side's noise precisions."""

    evenness: float
    """Its shape: half the number of ratings that it is worth."""
    sets_level: bool
    """Its mean is learned. Otherwise it is 1."""


USER_NOISE, ITEM_NOISE = Noise(10.0, sets_level=True), Noise(25.0, sets_level=False)
_USUAL_ROOT = 1.3
_MOST_PRECISION = 1e4
"""Ratings with no noise at all would drive it up until float32 could no longer solve for a vector."""


class Side:
    """A vector is a bias followed by factors. A rating's noise has the precision `(user root * item root) ** 2`."""

    def __init__(self, rows: Rows, features: Sequence[Sparse], drift: Drift | None, size: int, noise: Noise) -> None:
        self.rows, self.drift, self.size, self._noise = rows, drift, size, noise
        self.prior = Prior(features, rows.counts > 0, size)
        self.vectors, self.means = aligned_zeros(len(rows), padded(size)), aligned_zeros(len(rows), padded(size))
        self.roots = np.full(len(rows), _USUAL_ROOT if noise.sets_level else 1, np.float32)

    @property
    def state(self) -> list[Array]:
        drift = [self.drift.drifts, self.drift.pulls, self.drift.clock.variances] if self.drift else []
        return [self.vectors, self.roots, *drift, *self.prior.state]

    def continue_from(self, earlier: Side) -> None:
        self.vectors[:], self.roots[:] = earlier.vectors, earlier.roots
        self.prior.continue_from(earlier.prior)

    def draw_drift(self, other: Side, chance: Chance, errors: Floats, pace: float) -> None:
        if self.drift:
            self.drift.draw_and_adapt((other.roots, self.roots), chance, errors, pace)

    def draw_vectors(self, other: Side, chance: Chance, errors: Floats, overshoot: float) -> None:
        roots = (other.roots, self.roots)
        known = (as_design(other.vectors), roots, self.prior.towards(self.vectors), self.size, overshoot)
        squares = self.rows.draw_vectors(*known, chance, self.vectors, self.means, errors)
        self._draw_roots(squares, chance)

    def _draw_roots(self, squares: Floats, chance: Chance) -> None:
        counts, shape = self.rows.counts, self._noise.evenness
        usual = min(float(np.mean(self.roots[counts > 0] ** 2)), _MOST_PRECISION) if self._noise.sets_level else 1.0
        self.roots[:] = np.sqrt(chance.rng.standard_gamma(shape + counts / 2) / (shape / usual + squares / 2))
