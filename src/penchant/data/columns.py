"""Values and times in as few bytes a row as they allow."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import gcd
from typing import Any, Self

import numpy as np
import polars as pl

from penchant.arrays import Array, Doubles, Floats, Longs, Narrow, narrowest
from penchant.records import Record, all_finite, expect
from penchant.storage import release
from penchant.threads import over_spans, spans

Rows = Array | slice
ALL = slice(None)
_COMPARED_LEVELS = 12
_SAMPLE = 10_000
_CACHED_ROWS = 1 << 17
_PIECE_ROWS = 1 << 20
_WORTH_A_KERNEL = 1 << 25


@dataclass(frozen=True, eq=False)
class Values(Record):
    """Each row's value, as a position among the distinct values: one byte a row for any usual rating scale."""

    codes: Narrow
    levels: Doubles
    """The distinct values, rising."""

    @classmethod
    def encode(cls, values: Doubles) -> Self:
        # A sample nearly always shows the whole of a rating scale, and then a few comparisons give the codes.
        levels = np.unique(values[:: len(values) // _SAMPLE + 1])
        if len(levels) <= _COMPARED_LEVELS:
            codes = np.zeros(len(values), np.uint8)
            if all(over_spans(_code_by_comparing, spans(len(values), _CACHED_ROWS), values, levels, codes)):
                return cls(codes, levels)
        if len(values) >= _SAMPLE:
            levels = np.sort(pl.Series(values).unique().to_numpy())
        return cls(np.searchsorted(levels, values).astype(narrowest(len(levels))), levels)

    def floats(self, rows: Rows = ALL) -> Floats:
        return self.levels.astype(np.float32)[self.codes[rows]]

    def exact(self, rows: Rows = ALL) -> Doubles:
        return self.levels[self.codes[rows]]

    def take(self, rows: Rows) -> Self:
        return replace(self, codes=self.codes[rows])

    def check(self) -> None:
        expect(self.levels.dtype == np.float64 and self.levels.ndim == 1 and all_finite(self.levels), "bad levels")
        check_codes(self.codes, len(self.levels), "values")


@dataclass(frozen=True, eq=False)
class Times(Record):
    """Each row's time as `origin + step * code`: two bytes a row for dates, four for seconds."""

    codes: Narrow
    origin: int
    step: int

    @classmethod
    def encode(cls, times: Longs) -> Self:
        origin, end = (int(times.min()), int(times.max())) if len(times) else (0, 0)
        step = int(np.gcd.reduce(times[:: len(times) // _SAMPLE + 1] - origin, initial=end - origin)) or 1
        while True:
            codes = np.empty(len(times), cls.code_type((end - origin) // step))
            common = gcd(*over_spans(_code_by_dividing, spans(len(times), _CACHED_ROWS), times, origin, step, codes))
            if common in (0, step):
                return cls(codes, origin, step)
            step = common

    @staticmethod
    def code_type(largest: int) -> np.dtype[Any]:
        return narrowest(max(largest + 1, 1 << 16))

    def seconds(self, rows: Rows = ALL) -> Longs:
        return self.origin + self.step * self.codes[rows].astype(np.int64)

    def take(self, rows: Rows) -> Self:
        return replace(self, codes=self.codes[rows])

    def check(self) -> None:
        expect(self.codes.dtype.kind == "u" and self.codes.ndim == 1 and self.step >= 1, "times have the wrong type")


def check_codes(codes: Narrow, limit: int, name: str) -> None:
    expect(codes.dtype.kind == "u" and codes.ndim == 1, f"{name} have the wrong type")
    expect(not len(codes) or extremes(codes)[1] < limit, f"{name} point out of range")


def pieces_of(column: Array) -> Iterator[Array]:
    """A column a piece at a time. If it is mapped from a file, only the piece in hand takes memory."""
    for first, last in spans(len(column), _PIECE_ROWS):
        yield column[first:last]
        release(column[first:last])


def tally(codes: Narrow, size: int, grades: Narrow | None = None, least: int = 0) -> Longs:
    """How often each code occurs. With `grades`, only the rows whose grade is at least `least` count."""

    def count(first: int, last: int) -> Longs:
        piece, graded = codes[first:last], (codes if grades is None else grades)[first:last]
        if len(codes) >= _WORTH_A_KERNEL:
            from penchant.kernels.tallies import count_codes

            counts = count_codes(piece, size, graded, least)
        else:
            counts = np.bincount(piece[graded >= least] if least else piece, minlength=size)
        release(piece)
        release(graded)
        return counts

    pieces = spans(len(codes), max(_PIECE_ROWS, 16 * size))
    return sum(over_spans(count, pieces), np.zeros(size, np.int64))


def extremes(column: Array) -> tuple[int, int]:
    """The least and the greatest of some integers, of which there must be at least one."""

    def of_piece(first: int, last: int) -> tuple[int, int]:
        piece = column[first:last]
        found = int(piece.min()), int(piece.max())
        release(piece)
        return found

    lows, highs = zip(*over_spans(of_piece, spans(len(column), _PIECE_ROWS)), strict=True)
    return min(lows), max(highs)


def _code_by_comparing(first: int, last: int, values: Doubles, levels: Doubles, codes: Narrow) -> bool:
    """Whether every value was one of the levels."""
    values, codes = values[first:last], codes[first:last]
    for level in levels[1:]:
        codes += values >= level
    return bool((levels.take(codes) == values).all())


def _code_by_dividing(first: int, last: int, times: Longs, origin: int, step: int, codes: Narrow) -> int:
    """The largest part of the step that divides every time."""
    offsets = times[first:last] - origin
    codes[first:last] = whole = offsets // step
    return step if step == 1 or (whole * step == offsets).all() else int(np.gcd.reduce(offsets, initial=step))
