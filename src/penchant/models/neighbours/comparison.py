"""How alike two users, or two items, are. Both are rows of a sparse matrix here."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from penchant.arrays import Array, Codes, Floats, Indices, Longs, starts_from
from penchant.errors import PenchantError
from penchant.kernels import comparison as kernels
from penchant.models.run import Run
from penchant.records import Record, expect
from penchant.reporting import tracked
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans, spans

_PAIRS_PER_BAND, _PAIRS_PER_TASK, _ENTRIES_PER_TASK = 1 << 22, 1 << 18, 1 << 15
_WEAKEST = 1e-12
_BYTES_PER_NEIGHBOUR, _BYTES_PER_ENTRY = 32, 24
_MOST_PAIRS = 500e9


@dataclass(frozen=True)
class Index:
    """The rows that others are compared with, laid out by column."""

    columns: Sparse
    sizes: Floats
    """Each row's sum of squares."""

    @classmethod
    def of(cls, columns: Sparse) -> Self:
        return cls(columns, np.bincount(columns.columns, columns.values**2, columns.width).astype(np.float32))

    @cached_property
    def all_ones(self) -> bool:
        return bool((self.columns.values == 1).all())


@dataclass(frozen=True)
class _Probes:
    """The rows to be compared, and how far into the index's column each of their entries looks."""

    rows: Sparse
    depths: Indices
    sizes: Floats

    @classmethod
    def into(cls, index: Index, rows: Sparse) -> Self:
        return cls(rows, index.columns.counts[rows.columns].astype(np.uint32), row_sums(rows, rows.values**2))

    @classmethod
    def into_earlier(cls, rows: Sparse, order: Indices, column_counts: Longs) -> tuple[Self, Index, Longs]:
        """An index of the rows by their places in `order`, in which each meets only those before it.

        Also returns how many each place can meet.
        """
        height = rows.shape[0]
        columns = Sparse(starts_from(column_counts), np.empty_like(rows.columns), np.empty_like(rows.values), height)
        depths, reaches, sizes = np.empty_like(rows.columns), np.empty(height, np.int64), row_sums(rows, rows.values**2)
        kernels.index_in_order(order, *rows.arrays, *columns.arrays, depths, reaches)
        # A row meets itself if a forged file holds one of its entries twice, so it has room for that too.
        return cls(rows, depths, sizes), Index(columns, sizes[order]), np.minimum(reaches, np.arange(1, height + 1))

    @cached_property
    def reaches(self) -> Longs:
        return np.diff(starts_from(self.depths)[self.rows.starts])


@dataclass(frozen=True, kw_only=True)
class Comparison(Record):
    """A measure of similarity, and which of the similar are worth keeping."""

    measure: int
    shrinkage: float = 0.0
    """A similarity over `n` shared columns is multiplied by `n / (n + shrinkage)`."""
    signed: bool = False
    """Keep the largest in size, rather than the largest of the positive."""
    equal: bool = False
    """Keep the largest whatever their sign, and give each the weight 1."""
    kept: int = 1
    amplification: float = 1.0
    """The power to which the size of a kept similarity is raised."""

    def between(self, rows: Sparse, index: Index) -> tuple[Sparse, Floats]:
        """Each row's similarity to those of the index with which it shares a column, and how many they share."""
        probes = _Probes.into(index, rows)
        return self._in_full(probes, index, np.minimum(probes.reaches, index.columns.width))

    def with_earlier(self, rows: Sparse, column_counts: Longs) -> tuple[Sparse, Floats]:
        """`between` the rows and themselves, below the diagonal."""
        return self._in_full(*_Probes.into_earlier(rows, np.arange(rows.shape[0], dtype=np.uint32), column_counts))

    def with_all(self, row: Sparse, index: Index, itself: int = -1) -> Floats:
        """One row's similarity to every row of the index: minus infinity where they share nothing, and for itself."""
        found, _ = self.between(row, index)
        similarities = np.full(found.width, -np.inf, np.float32)
        similarities[found.columns] = np.where(found.columns == itself, -np.inf, found.values)
        return similarities

    def nearest_in(self, rows: Sparse, index: Index, selves: Codes) -> Sparse:
        """Each row's nearest in the index, the nearest first. `selves` is its own place there, or -1."""
        probes, others = _Probes.into(index, rows), index.columns.width
        room = np.minimum(probes.reaches, others)
        lists = _Shortlists(self, len(room), int(room.max(initial=0)))

        def fill(first: int, last: int) -> None:
            found, _ = self._compared(probes, np.arange(first, last), index, room[first:last])
            lists.offer(first, lists.eligible(found.keep(found.columns != np.repeat(selves[first:last], found.counts))))

        over_spans(fill, row_spans(starts_from(room), max(_PAIRS_PER_TASK, others)))
        return lists.finished(np.arange(len(room)), np.arange(others, dtype=np.uint32))

    def nearest_among(self, rows: Sparse, column_counts: Longs, run: Run) -> Sparse:
        """Each row's nearest among the others, the nearest first.

        A row is compared only with fuller ones, and the result offered to both. That halves the work, and the sums
        that are busiest lie together in the cache.
        """
        height, most = rows.shape[0], min(self.kept, _most_met(rows.counts, column_counts))
        order = np.argsort(-rows.counts, kind="stable").astype(np.uint32)
        probes, index, room = _Probes.into_earlier(rows, order, column_counts)
        lists = _Shortlists(self, height, most)

        def compare(first: int, last: int) -> Sparse:
            found = lists.eligible(self._compared(probes, order[first:last], index, room[first:last])[0])
            lists.offer(first, found)
            return lists.of_use_to_others(found)

        entries = starts_from(rows.counts[order])
        for first, last in tracked(row_spans(starts_from(room), max(_PAIRS_PER_BAND, 16 * height)), "comparing"):
            by_work = row_spans(entries[first : last + 1] - entries[first], max(_ENTRIES_PER_TASK, height // 4))
            by_room = row_spans(starts_from(room[first:last]), max(_PAIRS_PER_TASK, height))
            tasks = list(pairwise(first + np.union1d(by_work, by_room)))
            lists.offer(0, Sparse.stacked(*over_spans(compare, tasks)).transposed(), offset=int(first))
        return lists.finished(np.argsort(order), order)

    def check(self) -> None:
        expect(type(self.measure) is int and type(self.kept) is int and self.kept > 0, "the comparison is not valid")

    def _in_full(self, probes: _Probes, index: Index, room: Longs) -> tuple[Sparse, Floats]:
        parts = over_spans(
            lambda first, last: self._compared(probes, np.arange(first, last), index, room[first:last]),
            row_spans(starts_from(room), _PAIRS_PER_TASK),
        )
        return Sparse.stacked(*[found for found, _ in parts]), np.concatenate([shared for _, shared in parts])

    def _compared(self, probes: _Probes, chosen: Array, index: Index, room: Longs) -> tuple[Sparse, Floats]:
        size = int(room.sum())
        starts, found = np.empty(len(chosen) + 1, np.int64), np.empty(size, np.uint32)
        similarities, shared = np.empty((2, size), np.float32)
        kernels.compare_rows(
            chosen.astype(np.uint32), *probes.rows.arrays, probes.depths, probes.sizes, *index.columns.arrays,
            index.sizes, index.all_ones, self.measure, np.float32(self.shrinkage), starts, found, similarities, shared,
        )  # fmt: skip
        used = slice(starts[-1])
        return Sparse(starts, found[used], similarities[used], index.columns.width), shared[used]


class _Shortlists:
    """The nearest that each row has met so far."""

    def __init__(self, comparison: Comparison, rows: int, most_met: int) -> None:
        self._kept = max(1, min(comparison.kept, most_met))
        self._equal, self._signed = comparison.equal, comparison.signed and not comparison.equal
        self._power = np.float32(comparison.amplification)
        self._keys = np.full((rows, 2 * self._kept), kernels.NO_KEY)
        self._filled, self._bars = np.zeros(rows, np.int64), np.full(rows, _WEAKEST, np.float32)

    def eligible(self, found: Sparse) -> Sparse:
        """With equal weights every candidate counts, so correlations are lifted clear of zero."""
        return found.with_values(found.values + 2) if self._equal else found

    def offer(self, first: int, found: Sparse, offset: int = 0) -> None:
        """Offer candidates, numbered from `offset`, to the rows from `first` on."""
        lists = (self._keys[first:], self._filled[first:], self._bars[first:])
        over_spans(kernels.offer_rows, row_spans(found.starts), *found.arrays, offset, self._signed, *lists)

    def of_use_to_others(self, found: Sparse) -> Sparse:
        # Bars only rise, so one that another thread is raising lets more through and changes no result.
        kernels.drop_hopeless(*found.arrays, self._signed, self._bars)
        used = slice(found.starts[-1])
        return Sparse(found.starts, found.columns[used].copy(), found.values[used].copy(), found.width)

    def finished(self, rows: Array, names: Indices) -> Sparse:
        """The lists of these rows, with `names[candidate]` for each candidate."""

        def decode(first: int, last: int) -> Sparse:
            keys = np.sort(self._keys[rows[first:last]])[:, : self._kept]
            filled = keys != kernels.NO_KEY
            keys = keys[filled]
            codes, weights = keys.astype(np.uint32), (~keys >> np.uint64(32)).astype(np.uint32).view(np.float32)
            weights = np.ones_like(weights) if self._equal else weights**self._power
            if self._signed:
                weights[codes & 1 == 1] *= -1
            return Sparse(starts_from(np.count_nonzero(filled, axis=1)), names.take(codes >> 1), weights, len(names))

        return Sparse.stacked(*over_spans(decode, spans(len(rows), 1 + (1 << 16) // self._kept) or [(0, 0)]))


def reserve_for_nearest(row_counts: Longs, column_counts: Longs, kept: int, run: Run, instead: str) -> None:
    """State the need of `nearest_among` or refuse, from the counts alone and so before any work."""
    refuse_if_too_slow(column_counts, run, instead)
    neighbours = float(len(row_counts)) * min(kept, _most_met(row_counts, column_counts))
    need = neighbours * _BYTES_PER_NEIGHBOUR + _BYTES_PER_ENTRY * float(row_counts.sum())
    run.reserve(need, f"Use a smaller pool or fewer neighbours. {instead}")


def refuse_if_too_slow(column_counts: Longs, run: Run, instead: str) -> None:
    """Every two entries of a column are compared."""
    if (pairs := np.square(column_counts, dtype=np.float64).sum() / 2) > _MOST_PAIRS:
        raise PenchantError(
            f"{run.name} would compare {pairs / 1e9:,.0f} billion pairs of rows in this data, "
            f"and {_MOST_PAIRS / 1e9:,.0f} billion is its limit. {instead}"
        )


def _most_met(row_counts: Longs, column_counts: Longs) -> int:
    """A bound on the number of others with which any row shares a column."""
    fullest = np.sort(column_counts)[::-1][: row_counts.max(initial=0)]
    return min(int(fullest.sum()), len(row_counts))


def row_sums(rows: Sparse, values: Floats) -> Floats:
    sums, filled = np.zeros(rows.shape[0], np.float32), rows.counts > 0
    sums[filled] = np.add.reduceat(values, rows.starts[:-1][filled])
    return sums
