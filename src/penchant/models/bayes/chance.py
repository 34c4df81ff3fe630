"""The randomness of one sweep."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.arrays import Doubles, Floats

_POOL = 1 << 14
_STILL = np.zeros(1 << 11, np.float32)
_UNUSED = np.random.default_rng(0)


@dataclass(frozen=True)
class Chance:
    rng: np.random.Generator
    noise: Floats
    """Standard normal numbers, which kernels read from random places: far cheaper than making each afresh."""

    @classmethod
    def of(cls, rng: np.random.Generator) -> Self:
        half = rng.standard_normal(_POOL, np.float32)
        # Any bias in the pool would be shared by every draw of the sweep.
        return cls(rng, np.concatenate([half, -half]) / np.sqrt(np.mean(half**2)))

    @classmethod
    def none(cls) -> Self:
        """Under which a kernel's draw is the mean."""
        return cls(_UNUSED, _STILL)

    def for_kernel(self) -> tuple[Floats, int]:
        return self.noise, 0 if self.noise is _STILL else self.seed()

    def seed(self) -> int:
        return int(self.rng.integers(1 << 40, 1 << 62))

    def covariance(self, scatter: Doubles, freedom: float) -> Doubles:
        """A draw from the inverse Wishart distribution, by Bartlett's decomposition."""
        size = len(scatter)
        bartlett = np.tril(self.rng.standard_normal((size, size)), -1)
        bartlett[np.diag_indices(size)] = np.sqrt(self.rng.chisquare(freedom - np.arange(size)))
        root = np.linalg.solve(bartlett, np.linalg.cholesky(scatter).T)
        return root.T @ root
