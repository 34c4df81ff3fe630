"""The singular value decomposition of a matrix, whole or truncated."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from penchant.arrays import Doubles
from penchant.errors import DataError, SettingError
from penchant.records import Record, all_finite, doubles
from penchant.sparse import Sparse
from penchant.threads import threaded_blas, using_threads

Method = Literal["auto", "exact", "lanczos", "randomized"]

_EXACT_WORK = 1 << 28
"""Below this many multiplications, the whole decomposition is quicker than finding a part of it."""
_MOST_DENSE_CELLS = 1 << 28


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
    if method == "randomized":
        from sklearn.utils.extmath import randomized_svd

        # SciPy's own BLAS may have been loaded only now, and so has no limit yet.
        with using_threads(None):
            basis = randomized_svd(matrix, rank, n_iter=4, random_state=seed % (1 << 32))[2]
    else:
        from scipy.sparse.linalg import svds

        start = np.random.default_rng(seed).standard_normal(min(matrix.shape))
        with using_threads(None):
            basis = svds(matrix.astype(np.float64, copy=False), rank, v0=start)[2]
    # Taking the weights by projection makes the error exact, however nearly the basis was found.
    weights = np.asarray(matrix @ basis.T, np.float64)
    values = np.linalg.norm(weights, axis=0)
    order = np.argsort(-values, kind="stable")
    return _oriented(weights[:, order], values[order], basis[order], max(squares - values @ values, 0) ** 0.5)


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
    except (TypeError, ValueError):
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
