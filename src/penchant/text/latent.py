"""The latent space of a collection (Deerwester et al. 1990), with log-entropy weights by default (Dumais 1991)."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from penchant.arrays import Floats
from penchant.decomposition import Decomposition, decompose
from penchant.errors import SettingError
from penchant.records import Record, floats
from penchant.sparse import Sparse
from penchant.text.weighting import Weighting, directions, lengths, term_weights, weighted

_MOST_TERMS = 100_000
_MOST_FACTORS = 300
_LEAST_NESTED = 8
_EXACT_UP_TO = 2000


@dataclass(frozen=True, kw_only=True, eq=False)
class Latent(Record):
    weighting: Weighting
    weights: Floats = floats("terms")
    basis: Floats = floats("leading terms", "factors")
    """V. It leaves out the rarest terms of a very large vocabulary, and those that came with added documents."""
    singular_values: Floats = floats("factors")

    @classmethod
    def of(cls, counts: Sparse, weighting: Weighting, factors: int | None, seed: int) -> Self:
        weights = term_weights(counts, weighting)
        matrix = weighted(counts, weights, weighting).to_scipy()[:, :_MOST_TERMS]
        most = min(matrix.shape)
        if factors is not None and not (isinstance(factors, int | np.integer) and 1 <= factors <= most):
            raise SettingError(f"factors must be from 1 to {most:,} for this collection, not {factors!r}.")
        found = leading_factors(matrix, factors or usual_factors(*matrix.shape), seed)
        # A factor with nothing in it points anywhere.
        found = found.truncated(int(np.count_nonzero(found.singular_values > 1e-6 * found.singular_values[0])))
        return cls(
            weighting=weighting,
            weights=weights,
            basis=np.ascontiguousarray(found.basis.T, np.float32),
            singular_values=found.singular_values.astype(np.float32),
        )

    @property
    def factors(self) -> int:
        return len(self.singular_values)

    def weighted(self, counts: Sparse) -> Sparse:
        return weighted(counts, self.weights, self.weighting)

    def coordinates(self, counts: Sparse) -> Floats:
        """For the documents that made the space, these are U times the singular values."""
        return np.asarray(self.weighted(counts).to_scipy()[:, : len(self.basis)] @ self.basis)

    def directions(self, counts: Sparse, *, nested: bool = False) -> Floats:
        """Vectors whose dot products are cosines. `nested` makes them the mean cosine at three ranks.

        No one rank suits every query: few factors find a broad subject, and many keep narrow ones apart.
        """
        coordinates, negligible = self.coordinates(counts), 1e-5 * lengths(self.weighted(counts))
        ranks = [self.factors, *(rank for part in (2, 4) if nested and (rank := self.factors // part) >= _LEAST_NESTED)]
        return np.hstack([directions(coordinates[:, :rank], negligible) for rank in ranks]) / np.float32(
            len(ranks) ** 0.5
        )

    def widened(self, counts: Sparse) -> Self:
        """With weights for the further terms of a collection that has grown."""
        return replace(self, weights=np.r_[self.weights, term_weights(counts, self.weighting)[len(self.weights) :]])


def leading_factors(matrix: Any, factors: int, seed: int) -> Decomposition:
    """Exact for a small collection. A large one has so many factors of like strength that any of them will do."""
    return decompose(matrix, factors, method="auto" if min(matrix.shape) <= _EXACT_UP_TO else "randomized", seed=seed)


def usual_factors(documents: int, terms: int) -> int:
    """About 200 for a thousand documents. In a small collection, few enough that synonyms must share a factor."""
    side = min(documents, terms)
    return min(side, max(2, min(round(6 * documents**0.5), side // 3, _MOST_FACTORS)))
