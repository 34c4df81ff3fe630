"""The users, or the items, as the sampler holds them."""

from collections.abc import Sequence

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


class Side:
    """A vector is a bias followed by factors. A rating's noise has the precision `(user root * item root) ** 2`."""

    def __init__(self, rows: Rows, features: Sequence[Sparse], drift: Drift | None, size: int, evenness: float) -> None:
        self.rows, self.drift, self.size = rows, drift, size
        self.prior = Prior(features, rows.counts > 0, size)
        self.vectors, self.means = aligned_zeros(len(rows), padded(size)), aligned_zeros(len(rows), padded(size))
        self.roots = np.ones(len(rows), np.float32)
        self.evenness = evenness

    @property
    def state(self) -> list[Array]:
        drift = [self.drift.drifts, self.drift.clock.variances] if self.drift else []
        return [self.vectors, self.roots, *drift, *self.prior.state]

    def continue_from(self, earlier: "Side") -> None:
        self.vectors[:], self.roots[:] = earlier.vectors, earlier.roots
        self.prior.continue_from(earlier.prior)

    def draw(self, other: "Side", chance: Chance, errors: Floats, pace: float, overshoot: float) -> None:
        roots = (other.roots, self.roots)
        if self.drift:
            self.drift.adapt(self.drift.draw(roots, chance, errors), pace)
        known = (as_design(other.vectors), roots, self.prior.towards(self.vectors), self.size, overshoot)
        squares = self.rows.draw_vectors(*known, chance, self.vectors, self.means, errors)
        self._draw_roots(squares, chance)

    def _draw_roots(self, squares: Floats, chance: Chance) -> None:
        counts = self.rows.counts
        usual = float(np.mean(self.roots[counts > 0] ** 2)) if self.evenness < 0 else 1.0
        shape = abs(self.evenness)
        self.roots[:] = np.sqrt(chance.rng.standard_gamma(shape + counts / 2) / (shape / usual + squares / 2))
