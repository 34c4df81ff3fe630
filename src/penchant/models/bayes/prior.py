"""What a vector is expected to be before its ratings are seen: the sum of its features' weights, give or take."""

from collections.abc import Sequence

import numpy as np

from penchant.arrays import Array, Doubles, Floats, Mask, aligned_zeros, padded
from penchant.kernels.gibbs import draw_weights
from penchant.models.bayes.chance import Chance
from penchant.models.bayes.features import weighted_sums
from penchant.models.bayes.knobs import K
from penchant.sparse import Sparse


def in_square(matrix: Array, diagonal: float = 0) -> Floats:
    """A square matrix padded to whole lanes."""
    square = np.eye(padded(len(matrix)), dtype=np.float32) * np.float32(diagonal)
    square[: len(matrix), : len(matrix)] = matrix
    return square


class Prior:
    """Vectors are normal around `features @ weights`. So are the weights of each group of features, around zero.

    Every covariance is full, and is drawn too. A row's is divided by its own scale, which makes the tails heavy.
    """

    def __init__(self, groups: Sequence[Sparse], rated: Mask, size: int) -> None:
        self._rated, self._size = rated, size
        self._holders = [group.keep(np.repeat(rated, group.counts)).transposed() for group in groups]
        self._guess = np.diag([0.1] + [K.get("v0", 0.25) / max(size - 1, 1) ** 0.5] * (size - 1))
        self.covariance = self._guess.copy()
        self.means = aligned_zeros(len(rated), padded(size))
        self.scales = np.ones(len(rated), np.float32)
        self.weights = [aligned_zeros(group.width, padded(size)) for group in groups]
        self._weight_covariances = [self._guess * K.get("y0", 1.0) for _ in groups]

    @property
    def state(self) -> list[Array]:
        return [self.covariance, self.means, self.scales, *self.weights, *self._weight_covariances]

    def continue_from(self, earlier: "Prior") -> None:
        for mine, theirs in zip(self.state, earlier.state, strict=True):
            mine[:] = theirs
        self.means[:] = 0
        for holders, weights in zip(self._holders, self.weights, strict=True):
            self.means += weighted_sums(holders.transposed(), weights)

    def towards(self, vectors: Floats) -> tuple[Floats, Floats, Floats]:
        """The prior as `draw_vectors` takes it."""
        precision = in_square(np.linalg.inv(self.covariance), 1)
        return precision, self.scales, (self.means - vectors) @ precision

    def draw(self, vectors: Floats, chance: Chance) -> None:
        size, residuals = self._size, vectors - self.means
        root = np.linalg.cholesky(self.covariance)
        whiten, colour = np.linalg.inv(root).T, np.eye(size)
        for holders, weights, covariance in zip(self._holders, self.weights, self._weight_covariances, strict=True):
            if not len(weights):
                continue
            # In this basis both covariances are diagonal, so that every column can be drawn at once.
            ratios, turn = np.linalg.eigh(whiten.T @ covariance @ whiten)
            into, back = whiten @ turn, turn.T @ root.T
            residuals, turned = residuals @ in_square(colour @ into), weights @ in_square(into)
            precisions = np.pad(1 / np.maximum(ratios, 1e-6), (0, weights.shape[1] - size), constant_values=1)
            known = (*holders.arrays, self.scales, precisions.astype(np.float32), K.get("yover", 0.6))
            draw_weights(*known, *chance.for_kernel(), turned, residuals)
            weights[:], colour = turned @ in_square(back), back
            used = turned[holders.counts > 0, :size]
            scatter = (used.T @ used).astype(np.float64)
            strength = K.get("ys", 3.0) * size
            usual = (np.trace(scatter) + 0.1) / (size * len(used) + 1)
            scatter += strength * usual * np.eye(size)
            covariance[:] = back.T @ chance.covariance(scatter, len(used) + strength + K.get("yd", 1) * size) @ back
        if nu := K.get("tail", 0):
            distances = np.einsum("ij,ij->i", residuals[:, :size], residuals[:, :size])
            self.scales[:] = chance.rng.standard_gamma((nu + size) / 2, len(distances)) / ((nu + distances) / 2)
        residuals = residuals @ in_square(colour)
        np.subtract(vectors, residuals, out=self.means)
        residuals *= np.sqrt(self.scales * self._rated)[:, None]
        strength = K.get("s", 4.0) * size
        scatter: Doubles = (residuals.T @ residuals)[:size, :size] + strength * self._guess
        self.covariance[:] = chance.covariance(scatter, self._rated.sum() + strength + K.get("d", 1) * size)
