"""Rows as they were logged, in any order and with repeats, and their merging into one row per user and item."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from penchant.arrays import Array, Codes, Doubles, Longs
from penchant.records import Record, expect, stored_fields
from penchant.storage import release
from penchant.threads import over_spans, parallel_map, spans

Kind = Literal["ratings", "implicit"]

LINE_TYPES = (np.int32, np.int32, np.float64, np.int64, np.int64)
NO_TIME = np.iinfo(np.int64).min
DAY = 86_400
LEAST_DATE = 10**8
"""Smaller times are the data's own count of days or steps."""
_WORTH_THREADS = 1 << 18
_PIECE_LINES = 1 << 20


@dataclass(frozen=True, eq=False)
class Lines(Record):
    """Parallel arrays. A user of -1 is anonymous, and a value of NaN means seen but not rated."""

    users: Codes
    items: Codes
    values: Doubles
    times: Longs | None = None
    """Seconds since 1970, or the data's own count of days or steps."""
    orders: Longs | None = None
    """Lines with the same number were bought together; -1 is no order."""

    def __len__(self) -> int:
        return len(self.items)

    def take(self, chosen: Array | slice) -> Self:
        def taken(column: Array | None) -> Any:
            return None if column is None else column[chosen]

        is_long = not isinstance(chosen, slice) and len(chosen) > _WORTH_THREADS
        return type(self)(*(parallel_map(taken, self.columns) if is_long else map(taken, self.columns)))

    def of_users(self, users: Array, everyone: int) -> Lines:
        """The lines of these among so many users, who become users 0, 1, 2 and so on."""
        if len(users) == 1:
            own = self.take(np.flatnonzero(self.users == users[0]))
            return replace(own, users=np.zeros(len(own), np.int32))
        positions, found = np.full(everyone + 1, -1, np.int32), []
        positions[users] = np.arange(len(users))
        for first, last in spans(len(self), _PIECE_LINES) or [(0, 0)]:
            piece = self.take(slice(first, last))
            renumbered = replace(piece, users=positions[piece.users])
            found.append(renumbered.take(np.flatnonzero(renumbered.users >= 0)))
            for column in piece.columns:
                if column is not None:
                    release(column)
        return concatenated(found)

    def followed_by(self, later: Lines) -> Lines:
        """Both sets of lines. Later lines that have no times count as happening at the last time seen."""
        times = None
        if self.times is not None:
            times = np.full(len(later), self.times.max(initial=0)) if later.times is None else later.times
        return concatenated([self, replace(later, times=times)])

    def merged(self, kind: Kind) -> Lines:
        """One line per known user and item, sorted by both. The latest rating stands; counts add up."""
        lines = self if self.users.min(initial=0) >= 0 else self.take(self.users >= 0)
        lines = Lines(lines.users, lines.items, lines.values, lines.times)
        if all(over_spans(_pairs_rise, spans(max(len(lines) - 1, 0), _WORTH_THREADS), lines.users, lines.items)):
            return lines
        lines = lines.take(_pair_order(lines.users, lines.items))
        is_first = np.ones(len(lines), bool)
        is_first[1:] = (lines.items[1:] != lines.items[:-1]) | (lines.users[1:] != lines.users[:-1])
        if is_first.all():
            return lines
        firsts = np.flatnonzero(is_first)
        return lines._latest_rated(firsts) if kind == "ratings" else lines._added_up(firsts)

    def _latest_rated(self, firsts: Longs) -> Lines:
        times = np.zeros(len(self), np.int64) if self.times is None else self.times
        recency = np.where(np.isnan(self.values), NO_TIME, times)
        latest = np.repeat(np.maximum.reduceat(recency, firsts), np.diff(firsts, append=len(self)))
        return self.take(np.maximum.reduceat(np.where(recency == latest, np.arange(len(self)), -1), firsts))

    def _added_up(self, firsts: Longs) -> Lines:
        times = self.times
        if times is not None:
            # A return does not make a purchase more recent.
            times = np.maximum.reduceat(np.where(self.values > 0, times, times.min()), firsts)
        return Lines(self.users[firsts], self.items[firsts], np.add.reduceat(np.nan_to_num(self.values), firsts), times)

    @property
    def columns(self) -> list[Array | None]:
        return [getattr(self, name) for name in stored_fields(Lines)]

    def check(self) -> None:
        for column, dtype in zip(self.columns, LINE_TYPES, strict=True):
            expect(column is None or (column.dtype == dtype and column.shape == (len(self),)), "the log is uneven")


def concatenated(parts: Sequence[Lines]) -> Lines:
    """The lines end to end. Where only some parts have times or orders, the others get `NO_TIME` or no order."""

    def column(position: int) -> Any:
        pieces = [part.columns[position] for part in parts]
        if all(piece is None for piece in pieces):
            return None
        blank = NO_TIME if stored_fields(Lines)[position] == "times" else -1
        both = zip(pieces, parts, strict=True)
        return np.concatenate([np.full(len(part), blank) if piece is None else piece for piece, part in both])

    positions = range(len(LINE_TYPES))
    return Lines(
        *(parallel_map(column, positions) if sum(map(len, parts)) > _WORTH_THREADS else map(column, positions))
    )


def _pairs_rise(first: int, last: int, users: Codes, items: Codes) -> bool:
    """Whether each of these lines comes before the next, by user and then item."""
    this, following = slice(first, last), slice(first + 1, last + 1)
    later_item = (users[following] == users[this]) & (items[following] > items[this])
    return bool((later_item | (users[following] > users[this])).all())


def _pair_order(users: Codes, items: Codes) -> Array | slice:
    """The stable order by user and then item."""
    item_bits, row_bits = int(items.max(initial=0)).bit_length(), len(items).bit_length()
    keys = users.astype(np.int64)
    keys <<= item_bits
    keys |= items
    if (keys[1:] >= keys[:-1]).all():
        return slice(None)
    if int(keys.max()).bit_length() + row_bits > 63:
        return np.argsort(keys, kind="stable")
    # Sorting values is several times faster than sorting positions, so carry the position in the low bits.
    keys <<= row_bits
    keys |= np.arange(len(keys))
    keys.sort()
    keys &= (1 << row_bits) - 1
    return keys
