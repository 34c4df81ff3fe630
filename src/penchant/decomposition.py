"""The singular value decomposition of a matrix, whole or truncated."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from penchant.arrays import Array, Doubles
from penchant.errors import DataError, SettingError
from penchant.records import Record, all_finite, doubles
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans, spans, threaded_blas, using_threads

Method = Literal["auto", "exact", "lanczos", "randomized"]

_EXACT_WORK = 1 << 28
"""Below this many multiplications, the whole decomposition is quicker than finding a part of it."""
_MOST_DENSE_CELLS = 1 << 28
_ENTRIES_AT_ONCE = 1 << 16
_ROUNDS = 4


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Decomposition(Record):
    """`matrix ≈ weights @ basis`, strongest component first. The largest entry of each basis vector is positive."""

    singular_values: Doubles = doubles("rank")
    basis: Doubles = doubles("rank", "columns")
    """A row of length 1 for each component, at right angles to the others: V transposed."""
    weights: Doubles = doubles("rows", "rank")
    """How much of each basis vector each row holds: U times the singular values."""
    error: float
    """The Frobenius norm of the matrix less its approximation."""

    def __repr__(self) -> str:
        rows, columns = self.shape
        return f"<Decomposition: rank {self.rank} of {rows:,} x {columns:,}, relative error {self.relative_error:.3g}>"

    @property
    def rank(self) -> int:
        return len(self.singular_values)

    @property
    def shape(self) -> tuple[int, int]:
        """That of the matrix."""
        return len(self.weights), self.basis.shape[1]

    @property
    def left_vectors(self) -> Doubles:
        """U. A component whose singular value is zero has a column of zeros."""
        lengths = self.singular_values
        return self.weights / np.where(lengths > 1e-13 * lengths[0], lengths, np.inf)

    @property
    def norm(self) -> float:
        """The Frobenius norm of the matrix."""
        return float(np.hypot(np.linalg.norm(self.singular_values), self.error))

    @property
    def relative_error(self) -> float:
        return self.error / (self.norm or 1)

    @property
    def explained(self) -> Doubles:
        """The share of the matrix's sum of squares that each component holds."""
        return (self.singular_values / (self.norm or 1)) ** 2

    @property
    def compression_ratio(self) -> float:
        """The cells of the matrix for each number in the weights and the basis. Above 1, they are the smaller."""
        rows, columns = self.shape
        return rows * columns / (self.rank * (rows + columns))

    def truncated(self, rank: int) -> Self:
        """Only the strongest components."""
        _check_rank(rank, self.rank, "the rank of this decomposition")
        return type(self)(
            singular_values=self.singular_values[:rank].copy(),
            basis=self.basis[:rank].copy(),
            weights=self.weights[:, :rank].copy(),
            error=float(np.hypot(np.linalg.norm(self.singular_values[rank:]), self.error)),
        )

    def approximation(self, rank: int | None = None) -> Doubles:
        """The nearest matrix of this rank, or of a lower one. It is dense."""
        kept = self if rank is None else self.truncated(rank)
        return kept.weights @ kept.basis

    def project(self, rows: Any) -> Doubles:
        """The weights of a new row, or of a matrix of them."""
        matrix = _as_matrix(rows)
        if matrix.ndim not in (1, 2) or matrix.shape[-1] != self.shape[1]:
            raise DataError(f"Rows to project must have {self.shape[1]:,} numbers each, like those of the matrix.")
        return np.asarray(matrix @ self.basis.T)


def decompose(matrix: Any, rank: int | None = None, *, method: Method = "auto", seed: int = 0) -> Decomposition:
    """The SVD of an array, a list of rows, a frame of numbers or a sparse matrix, with `rank` components or all.

    `exact` decomposes the whole matrix and then truncates. `lanczos` finds only the components asked for, as precisely,
    and keeps a sparse matrix sparse. `auto` takes the quicker of those two. `randomized` is quicker still on a large
    matrix, and its last few components are approximate.
    """
    matrix = _as_matrix(matrix)
    if matrix.ndim != 2 or not min(matrix.shape):
        raise DataError("The matrix must have rows and columns, at least one of each.")
    if method not in ("auto", "exact", "lanczos", "randomized"):
        raise SettingError(f"method must be auto, exact, lanczos or randomized, not {method!r}.")
    side, cells = min(matrix.shape), int(matrix.shape[0]) * int(matrix.shape[1])
    rank = side if rank is None else rank
    _check_rank(rank, side, "the matrix's shorter side")
    is_quicker_whole = cells * side <= _EXACT_WORK or (3 * rank > side and cells <= _MOST_DENSE_CELLS)
    if method == "exact" or rank == side or (method == "auto" and is_quicker_whole):
        return _whole(matrix).truncated(rank)
    return _leading(matrix, rank, method, seed)


def _whole(matrix: Any) -> Decomposition:
    from scipy.linalg import svd

    if not isinstance(matrix, np.ndarray):
        rows, columns = map(int, matrix.shape)
        if rows * columns > _MOST_DENSE_CELLS:
            raise DataError(
                f"A sparse {rows:,} x {columns:,} matrix is too large to decompose whole. Give a lower rank."
            )
        matrix = matrix.toarray()
    with threaded_blas():
        left, values, basis = svd(matrix.astype(np.float64), full_matrices=False, overwrite_a=True, check_finite=False)
    return _oriented(left * values, values, basis, 0.0)


def _leading(matrix: Any, rank: int, method: Method, seed: int) -> Decomposition:
    entries = matrix.ravel() if isinstance(matrix, np.ndarray) else matrix.data
    squares = float(np.einsum("i,i->", entries, entries, dtype=np.float64))
    if not squares:
        return _oriented(np.zeros((matrix.shape[0], rank)), np.zeros(rank), np.eye(rank, matrix.shape[1]), 0.0)
    if (basis := _from_random_block(matrix, rank, seed) if method == "randomized" else None) is None:
        from scipy.sparse.linalg import svds

        start = np.random.default_rng(seed).standard_normal(min(matrix.shape))
        # SciPy's own BLAS may have been loaded only now, and so has no limit yet.
        with using_threads(None):
            basis = svds(matrix.astype(np.float64, copy=False), rank, v0=start)[2]
    # Taking the weights by projection makes the error exact, however nearly the basis was found.
    weights = np.asarray(_product(matrix, basis.T), np.float64)
    values = np.linalg.norm(weights, axis=0)
    order = np.argsort(-values, kind="stable")
    return _oriented(weights[:, order], values[order], basis[order], max(float(squares - values @ values), 0) ** 0.5)


def _from_random_block(matrix: Any, rank: int, seed: int) -> Array | None:
    """The basis by subspace iteration (Halko, Martinsson and Tropp 2011), unless rounding would hide its last rows."""
    from scipy.linalg import lu, qr

    is_wide = matrix.shape[0] < matrix.shape[1]
    turned = matrix.T if isinstance(matrix, np.ndarray) else matrix.T.tocsr()
    tall, wide = (turned, matrix) if is_wide else (matrix, turned)
    width = min(rank + max(10, rank // 4), wide.shape[0])
    block = np.random.default_rng(seed).standard_normal((wide.shape[0], width), matrix.dtype)
    with using_threads(None):
        for left in reversed(range(_ROUNDS)):
            block = _product(wide, _product(tall, block))
            # Triangular factors keep the columns apart for less than it costs to put them at right angles.
            block = (lu(block, True, check_finite=False) if left else qr(block, mode="economic", check_finite=False))[0]
        image = _product(tall, block)
        squares, turns = np.linalg.eigh(image.T @ image)
        squares, turns = squares[-rank:], turns[:, -rank:]
        if squares[0] <= squares[-1] * np.finfo(matrix.dtype).eps ** 0.5:
            return None
        return np.asarray(image @ (turns / np.sqrt(squares)) if is_wide else block @ turns).T


def _product(matrix: Any, dense: Array) -> Array:
    """On all threads, in pieces that depend on the matrix alone."""
    dense = np.ascontiguousarray(dense)
    height, is_dense = matrix.shape[0], isinstance(matrix, np.ndarray)
    rows = spans(height, _ENTRIES_AT_ONCE // 64) if is_dense else row_spans(matrix.indptr, _ENTRIES_AT_ONCE)
    return np.concatenate(over_spans(lambda first, last: matrix[first:last] @ dense, rows))


def _oriented(weights: Doubles, values: Doubles, basis: Doubles, error: float) -> Decomposition:
    signs = np.where(basis[np.arange(len(basis)), np.abs(basis).argmax(axis=1)] < 0, -1.0, 1.0)
    return Decomposition(
        singular_values=values,
        basis=np.ascontiguousarray(basis * signs[:, None]),
        weights=np.ascontiguousarray(weights * signs),
        error=float(error),
    )


def _as_matrix(given: Any) -> Any:
    from scipy.sparse import csr_array, issparse

    given = given.to_scipy() if isinstance(given, Sparse) else given
    is_sparse = bool(issparse(given))
    try:
        matrix: Any = csr_array(given) if is_sparse else np.asarray(given)
        if matrix.dtype.kind == "c":
            raise TypeError(matrix.dtype)
        matrix = matrix if matrix.dtype == np.float32 else matrix.astype(np.float64, copy=False)
    except TypeError, ValueError:
        raise DataError("The matrix must hold real numbers only, and as many in each row.") from None
    if is_sparse and not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if not all_finite(matrix.data if is_sparse else matrix):
        raise DataError("The matrix has blank or infinite cells. Fill them, or use a model such as svd for ratings.")
    return matrix


def _check_rank(rank: int, most: int, limit: str) -> None:
    if isinstance(rank, bool) or not isinstance(rank, int | np.integer) or not 1 <= rank <= most:
        raise SettingError(f"rank must be a whole number from 1 to {most:,} ({limit}), not {rank!r}.")
