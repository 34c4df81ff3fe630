"""Values and times in as few bytes a row as they allow."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from penchant.arrays import Array, Doubles, Floats, Longs, Narrow, narrowest
from penchant.records import Record, all_finite, expect
from penchant.storage import release

Rows = Array | slice
ALL = slice(None)
_COMPARED_LEVELS = 12


@dataclass(frozen=True, eq=False)
class Values(Record):
    """Each row's value, as a position among the distinct values: one byte a row for any usual rating scale."""

    codes: Narrow
    levels: Doubles
    """The distinct values, rising."""

    @classmethod
    def encode(cls, values: Doubles) -> Self:
        levels = np.unique(values) if len(values) < 10_000 else np.sort(pl.Series(values).unique().to_numpy())
        if len(levels) > _COMPARED_LEVELS:
            return cls(np.searchsorted(levels, values).astype(narrowest(len(levels))), levels)
        codes = np.zeros(len(values), np.uint8)
        for level in levels[1:]:
            codes += values >= level
        return cls(codes, levels)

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
        origin = int(times.min()) if len(times) else 0
        offsets = times - origin
        step = 1 if np.gcd.reduce(offsets[:1000]) == 1 else int(np.gcd.reduce(offsets)) or 1
        if step > 1:
            offsets //= step
        return cls(offsets.astype(cls.code_type(int(offsets.max(initial=0)))), origin, step)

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
    expect(not len(codes) or codes.max() < limit, f"{name} point out of range")
    release(codes)
