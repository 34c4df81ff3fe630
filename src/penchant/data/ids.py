"""Users' and items' own ids, and their positions. Ids compare as text, exactly as written."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, Self

import numpy as np
import polars as pl

from penchant.arrays import Array, Codes
from penchant.records import Record, expect

_FEW = 64
_SEARCHES = 64
"""A table of positions takes about as long to make as this many searches, so it waits until they have been made."""
_ALWAYS_INDEXED = 1000


def id_text(value: object) -> str:
    """One id as text. A whole float is an integer that a spreadsheet or pandas widened."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def one_or_several(ids: Any) -> Iterable[Any]:
    """A collection of ids as it is, and a single id, text included, as a list of one."""
    return ids if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]


def id_texts(values: pl.Series) -> pl.Series:
    if values.dtype.is_integer() or values.dtype in (pl.String, pl.Categorical, pl.Enum):
        return values.cast(pl.String)
    return pl.Series(values.name, [None if each is None else id_text(each) for each in values], pl.String)


def as_integers(texts: pl.Series) -> pl.Series | None:
    """Text as integers, which are quicker to work with, if each is written just as its integer would be."""
    if texts.head(16).cast(pl.Int64, strict=False).null_count() > texts.head(16).null_count():
        return None
    integers = texts.cast(pl.Int64, strict=False)
    low: Any = integers.min()
    high: Any = integers.max()
    if integers.null_count() > texts.null_count() or low is None or low < 0:
        return None
    # A sign or a leading zero would make the text longer than the digits.
    digits = integers.count() + sum(int((integers >= 10**power).sum()) for power in range(1, len(str(high))))
    return integers if digits == texts.str.len_bytes().cast(pl.Int64).sum() else None


@dataclass(frozen=True, eq=False)
class Ids(Record):
    """Distinct ids, in the type they were supplied in."""

    values: pl.Series

    @classmethod
    def encode(cls, column: pl.Series) -> tuple[Self, Codes]:
        """A column's distinct ids, in an order that depends on their text alone, and each row's position (null: -1)."""
        if column.dtype == pl.String and (integers := as_integers(column)) is not None:
            numbered, codes = cls.encode(integers)
            return cls(numbered.text), codes
        if (high := _small_maximum(column)) is not None:
            numbers = column.cast(pl.Int64).fill_null(high + 1).to_numpy()
            occurs = np.zeros(high + 2, bool)
            occurs[numbers] = True
            positions = np.cumsum(occurs, dtype=np.int32) - 1
            positions[-1] = -1
            return cls(pl.Series("id", np.flatnonzero(occurs[:-1])).cast(column.dtype)), positions.take(numbers)
        distinct = column.unique().drop_nulls()
        order = id_texts(distinct).to_frame("id").select(pl.arg_sort_by(pl.col("id").str.len_bytes(), "id"))
        ids = cls(distinct.gather(order.to_series()).rename("id").rechunk())
        return ids, ids.find(column)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def text(self) -> pl.Series:
        return id_texts(self.values)

    def position(self, wanted: object) -> int:
        """Where one id stands, or -1."""
        text = id_text(wanted)
        if "_positions" in vars(self) or len(self) <= _ALWAYS_INDEXED or next(self._searches) >= _SEARCHES:
            return self._positions.get(text, -1)
        try:
            found = self.text.index_of(text)
        except UnicodeEncodeError:
            return -1
        return -1 if found is None else found

    def index(self) -> None:
        """Make every later `position` instant, as a server wants before its first request."""
        _ = self._positions

    def find(self, wanted: pl.Series | Iterable[Any]) -> Codes:
        """Where each id stands, or -1."""
        if not isinstance(wanted, pl.Series) or len(wanted) <= _FEW:
            return np.array([-1 if each is None else self.position(each) for each in wanted], np.int32)
        if wanted.dtype == self.values.dtype and wanted.dtype.is_integer():
            return _look_up(wanted, self.values, np.arange(len(self), dtype=np.int32))
        if wanted.dtype == pl.String:
            return _look_up(wanted, self.text, np.arange(len(self), dtype=np.int32))
        distinct = wanted.unique().drop_nulls()
        return _look_up(wanted, distinct, self.find(id_texts(distinct)))

    def take(self, positions: Array) -> Self:
        return type(self)(self.values.gather(positions))

    def extended(self, other: Ids) -> tuple[Self, Codes]:
        """These ids followed by the other's new ones, and where each of the other's then stands."""
        positions = self.find(other.text)
        is_new = positions < 0
        if not is_new.any():
            return self, positions
        positions[is_new] = len(self) + np.arange(is_new.sum())
        added = self.in_own_type(other.text.filter(is_new))
        old = self.values if added.dtype == self.values.dtype else self.text
        return type(self)(pl.concat([old, added], rechunk=True)), positions

    def in_own_type(self, texts: pl.Series) -> pl.Series:
        """Ids in the type of these, or still as text if that would change any of them."""
        typed = texts.cast(self.values.dtype, strict=False)
        return typed if id_texts(typed).equals(texts) else texts

    def check(self) -> None:
        expect(isinstance(self.values, pl.Series) and not self.values.has_nulls(), "an id is missing")

    @cached_property
    def _searches(self) -> Iterator[int]:
        return count()

    @cached_property
    def _positions(self) -> dict[str, int]:
        return dict(zip(self.text.to_list(), range(len(self)), strict=True))


def _small_maximum(column: pl.Series) -> int | None:
    """The largest of some integers, if a table with a place for every number up to it would be small."""
    if not column.dtype.is_integer() or not column.count():
        return None
    low: Any = column.min()
    high: Any = column.max()
    return int(high) if low >= 0 and high < 8 * len(column) + 4096 else None


def _look_up(wanted: pl.Series, keys: pl.Series, positions: Codes) -> Codes:
    table = pl.LazyFrame({"id": keys, "position": positions})
    found = wanted.to_frame("id").lazy().join(table, on="id", how="left", maintain_order="left")
    return found.select(pl.col("position").fill_null(-1)).collect().to_series().to_numpy(writable=True)
