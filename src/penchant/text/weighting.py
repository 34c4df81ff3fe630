"""How much each occurrence of a term counts."""

from typing import Literal

import numpy as np

from penchant.arrays import Array, Floats
from penchant.sparse import Sparse

Weighting = Literal["log-entropy", "tfidf", "binary", "counts"]


def term_weights(counts: Sparse, weighting: Weighting) -> Floats:
    """A weight for each term, lower the more evenly it is spread over the documents."""
    documents, terms = counts.shape
    if weighting == "log-entropy":
        shares = counts.values / np.bincount(counts.columns, counts.values, terms)[counts.columns]
        entropies = -np.bincount(counts.columns, shares * np.log(shares), terms)
        # With the 1 added, a term that is in every document still counts for a little.
        return np.asarray(1 - entropies / np.log(documents + 1), np.float32)
    if weighting == "tfidf":
        holders = np.bincount(counts.columns, minlength=terms)
        return np.asarray(1 + np.log((1 + documents) / (1 + holders)), np.float32)
    return np.ones(terms, np.float32)


def weighted(counts: Sparse, weights: Floats, weighting: Weighting) -> Sparse:
    """Rows of length 1, so that long documents do not outweigh short ones. Raw counts are left as they are."""
    if weighting == "counts":
        return counts
    local = np.log1p(counts.values) if weighting == "log-entropy" else 1 if weighting == "binary" else counts.values
    return unit_rows(counts.with_values(local * weights[counts.columns]))


def unit_rows(matrix: Sparse) -> Sparse:
    return matrix.with_values(matrix.values / np.repeat(np.maximum(lengths(matrix), 1e-30), matrix.counts))


def lengths(matrix: Sparse) -> Array:
    return np.sqrt(np.bincount(matrix.rows, np.square(matrix.values, dtype=np.float64), matrix.shape[0]))


def directions(vectors: Array, negligible: Array | float = 0.0) -> Floats:
    """Each row at length 1. One no longer than `negligible` is only rounding, and becomes zero."""
    sizes = np.linalg.norm(vectors, axis=1)
    return np.asarray(vectors / np.where(sizes > negligible, sizes, np.inf)[:, None], np.float32)
