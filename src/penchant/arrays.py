"""The array types that kernels take, and ways to make them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.uint32]
"""Positions known to exist. Unsigned, so that compiled code need not handle negative indexing."""
Codes = NDArray[np.int32]
"""Positions of users or items, with -1 for none."""
Longs = NDArray[np.int64]
Mask = NDArray[np.bool_]
Narrow = NDArray[np.unsignedinteger[Any]]
Array = NDArray[Any]

LANES = 16
"""Floats in a cache line, and in one vector operation of a kernel."""


def padded(width: int) -> int:
    """The least whole number of lanes that holds `width` floats."""
    return -(-width // LANES) * LANES


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line."""
    size = math.prod(map(int, shape))
    buffer = np.zeros(size + LANES, np.float32)
    skip = -(buffer.__array_interface__["data"][0] // 4) % LANES
    return buffer[skip : skip + size].reshape(shape)


def in_lanes(matrix: Array) -> Floats:
    """An aligned copy whose rows are padded with zeros to whole lanes."""
    result = aligned_zeros(len(matrix), padded(matrix.shape[1]))
    result[:, : matrix.shape[1]] = matrix
    return result


def random_vectors(rng: np.random.Generator, rows: int, factors: int, spread: float) -> Floats:
    """Small starting vectors, aligned and padded with zeros to whole lanes."""
    vectors = aligned_zeros(rows, padded(factors))
    rng.random(dtype=np.float32, out=vectors)
    vectors -= 0.5
    vectors *= spread * 12**0.5
    vectors[:, factors:] = 0
    return vectors


def narrowest(limit: int) -> np.dtype[Any]:
    """The smallest unsigned type for values below `limit`."""
    return np.min_scalar_type(max(limit - 1, 0))


def starts_from(counts: Array) -> Longs:
    """Where each run begins, and where the last ends, given the runs' lengths."""
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts


def gather_runs(starts: Longs, runs: Array) -> tuple[Longs, Longs]:
    """The starts of the chosen runs laid end to end, and the old position of each of their entries."""
    firsts = starts[:-1][runs]
    counts = starts[1:][runs] - firsts
    new_starts = starts_from(counts)
    return new_starts, np.repeat(firsts - new_starts[:-1], counts) + np.arange(new_starts[-1])


def grouped(keys: Array, count: int) -> tuple[Longs, Longs]:
    """The stable order of keys that are below `count`, and where each key starts in it."""
    # NumPy sorts one or two bytes by counting.
    return np.argsort(keys.astype(narrowest(count)), kind="stable"), starts_from(np.bincount(keys, minlength=count))


def even_cuts(counts: Longs, parts: int) -> Longs:
    """Where to cut a sequence so that each part holds about as much."""
    ends = np.cumsum(counts)
    return np.searchsorted(ends, np.arange(1, parts) * (ends[-1] / parts))  # type: ignore[no-any-return]


def summed(parts: Sequence[Floats]) -> Floats:
    """Add the tasks' parts into the first."""
    whole = parts[0]
    for part in parts[1:]:
        whole += part
    return whole
