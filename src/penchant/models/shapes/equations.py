"""The ridge regressions that give a user's vector from their items' vectors, or an item's from its users'."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from penchant.arrays import Doubles, Floats, aligned_zeros
from penchant.kernels.least_squares import solve_rows
from penchant.records import Record
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans

_LEAST_PENALTY = 1e-4


def _absent(*shape: int) -> Floats:
    return field(default_factory=lambda: np.empty(shape, np.float32))


@dataclass(frozen=True, kw_only=True)
class Equations:
    """For each row, `(penalty I + sum weight q q') x = sum target q`, over the vectors `q` of its columns."""

    targets: Sparse
    fixed: Floats
    penalties: Floats
    weights: Floats = _absent(0)
    """One for each entry. Empty means ones."""
    offsets: Floats = _absent(0)
    """One for each column, to be taken off its targets. Empty means zeros."""
    bias_penalties: Floats = _absent(0)
    """If given, each `q` ends in a further 1 and `x` in a bias."""

    def improve(self, vectors: Floats, biases: Floats, steps: int) -> None:
        """Take a few conjugate-gradient steps in place, from where the vectors stand."""
        system = (*self.targets.arrays, self.offsets, self.weights, self.fixed, self.penalties, self.bias_penalties)
        ranges = row_spans(self.targets.starts, 1 << 15)
        over_spans(solve_rows, ranges, *map(_read_only, system), steps, vectors, biases)

    def solve(self) -> tuple[Floats, Floats]:
        """Each row's vector and bias, to rounding."""
        rows, width = self.targets.shape[0], self.fixed.shape[1]
        vectors, biases = aligned_zeros(rows, width), np.zeros(rows, np.float32)
        self.improve(vectors, biases, 2 * width + 2)
        return vectors, biases

    def contributions(self, queries: Floats) -> Doubles:
        """For the first row: what each entry adds to `query . x` plus the bias, for each query."""
        columns, targets = self.targets.row(0)
        known, asked = self.fixed[columns].astype(np.float64), queries.astype(np.float64)
        penalties = np.full(known.shape[1], self.penalties[0], np.float64)
        if len(self.bias_penalties):
            known, asked = (np.column_stack([part, np.ones(len(part))]) for part in (known, asked))
            penalties = np.append(penalties, self.bias_penalties[0])
        weights = self.weights[: len(columns), None] if len(self.weights) else 1.0
        matrix = known.T @ (known * weights) + np.diag(penalties)
        targets = targets - self.offsets[columns] if len(self.offsets) else targets
        return (known @ np.linalg.solve(matrix, asked.T)).T * targets


@dataclass(frozen=True, kw_only=True)
class Ridge(Record):
    """Least squares on known ratings. A row with `n` of them has the penalty `constant + per_rating * n`."""

    constant: float = 0.0
    per_rating: float = 0.0
    bias_constant: float | None = None
    """None fits no bias."""
    bias_per_rating: float = 0.0

    def equations(self, rows: Sparse, fixed: Floats, offsets: Floats) -> Equations:
        """To fit each row's ratings, less their columns' offsets."""
        counts = rows.counts.astype(np.float32)
        biased = self.bias_constant is not None
        return Equations(
            targets=rows,
            offsets=np.ascontiguousarray(offsets, np.float32),
            fixed=fixed,
            penalties=_penalties(self.constant, self.per_rating, counts),
            bias_penalties=_penalties(self.bias_constant or 0, self.bias_per_rating, counts if biased else counts[:0]),
        )


def _read_only(array: Any) -> Any:
    """A cluster's workers share their arrays read-only. Passing all arrays so keeps the kernel to one signature."""
    view = array.view()
    view.setflags(write=False)
    return view


def _penalties(constant: float, per_rating: float, counts: Floats) -> Floats:
    return np.maximum(constant + per_rating * counts, _LEAST_PENALTY).astype(np.float32)
