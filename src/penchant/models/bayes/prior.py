"""What a vector is expected to be before its ratings are seen: the sum of its features' weights, give or take."""

from collections.abc import Sequence

import numpy as np

from penchant.arrays import Array, Doubles, Floats, Mask, aligned_zeros, padded
from penchant.kernels.gibbs import draw_weights
from penchant.models.bayes.chance import Chance
from penchant.models.bayes.features import weighted_sums
from penchant.sparse import Sparse

_GUESSED_BIAS_VARIANCE, _GUESSED_FACTOR_VARIANCE = 0.1, 0.25
_GUESS_WORTH = 2
"""In rows, for each column of a covariance."""
_OVERSHOOT = 0.8


def in_square(matrix: Array, diagonal: float = 0) -> Floats:
    """A square matrix padded to whole lanes."""
    square = np.eye(padded(len(matrix)), dtype=np.float32) * np.float32(diagonal)
    square[: len(matrix), : len(matrix)] = matrix
    return square


class Prior:
    """Vectors are normal around `features @ weights`, and each group of features has weights normal around zero.

    Every covariance is full, and is drawn too. Rows without ratings take no part.
    """

    def __init__(self, groups: Sequence[Sparse], rated: Mask, size: int) -> None:
        self._rated, self._size = rated, size
        self._holders = [group.keep(np.repeat(rated, group.counts)).transposed() for group in groups]
        # Shared so among the factors, the variance of a product of two vectors does not grow with their length.
        self._guess = np.diag([_GUESSED_BIAS_VARIANCE] + [_GUESSED_FACTOR_VARIANCE / (size - 1) ** 0.5] * (size - 1))
        self._strength = _GUESS_WORTH * size
        self.covariance = self._guess.copy()
        self.means = aligned_zeros(len(rated), padded(size))
        self.weights = [aligned_zeros(group.width, padded(size)) for group in groups]
        self._weight_covariances = [self._guess.copy() for _ in groups]

    @property
    def state(self) -> list[Array]:
        return [self.covariance, self.means, *self.weights, *self._weight_covariances]

    def continue_from(self, earlier: Prior) -> None:
        for mine, theirs in zip(self.state, earlier.state, strict=True):
            mine[:] = theirs
        self.means[:] = 0
        for holders, weights in zip(self._holders, self.weights, strict=True):
            self.means += weighted_sums(holders.transposed(), weights)

    def towards(self, vectors: Floats) -> tuple[Floats, Floats]:
        """The prior as `draw_vectors` takes it."""
        precision = in_square(np.linalg.inv(self.covariance), 1)
        return precision, (self.means - vectors) @ precision

    def draw(self, vectors: Floats, chance: Chance) -> None:
        size, residuals = self._size, vectors - self.means
        root = np.linalg.cholesky(self.covariance)
        whiten, back = np.linalg.inv(root).T, np.eye(size)
        for holders, weights, covariance in zip(self._holders, self.weights, self._weight_covariances, strict=True):
            if not len(holders.columns):
                continue
            # In these axes both covariances are diagonal, so that every column can be drawn at once.
            ratios, turn = np.linalg.eigh(whiten.T @ covariance @ whiten)
            residuals, turned = residuals @ in_square(back @ whiten @ turn), weights @ in_square(whiten @ turn)
            precisions = np.ones(padded(size), np.float32)
            precisions[:size] = 1 / np.maximum(ratios, 1e-6)
            draw_weights(*holders.arrays, precisions, _OVERSHOOT, *chance.for_kernel(), turned, residuals)
            back = turn.T @ root.T
            weights[:] = turned @ in_square(back)
            # A group with few features is taken to vary as the vectors do, only by more or less.
            used = turned[holders.counts > 0, :size]
            alike = (np.vdot(used, used) + 0.1) / (used.size + 1) * np.eye(size)
            covariance[:] = back.T @ self._covariance_of(used, alike, chance) @ back
        residuals = residuals @ in_square(back)
        np.subtract(vectors, residuals, out=self.means)
        self.covariance[:] = self._covariance_of(residuals[self._rated, :size], self._guess, chance)

    def _covariance_of(self, rows: Floats, guess: Doubles, chance: Chance) -> Doubles:
        return chance.covariance(rows.T @ rows + self._strength * guess, len(rows) + self._strength + self._size)
