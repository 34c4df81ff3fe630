"""Time as the time models see it: days, shorter windows within them, bins, and how busy a user's day was."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from penchant.arrays import Array, Floats, Indices, Longs, Narrow, aligned_zeros, narrowest, starts_from
from penchant.data.interactions import Interactions
from penchant.data.lines import DAY, LEAST_DATE
from penchant.kernels.user_descent import Windows
from penchant.records import Record, expect
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans

KEYS = 1 << 32
"""A window's key is its number, with which of the lengths it has in the lowest bits. Far-off numbers wrap around."""
_LENGTH_BITS = 2
_FEWEST_DAYS, _MOST_DAYS = 30, 20_000
_SITTINGS_PER_DAY = (144, 1440)
_DRIFT_POWER = 0.4
_ROWS_TO_JUDGE_BY = 200_000
_FREQUENCY_BOUNDS = np.array([2, 4, 8, 16, 40, 100, 250])
FREQUENCY_CLASSES = len(_FREQUENCY_BOUNDS) + 1


@dataclass(frozen=True, kw_only=True)
class Calendar(Record):
    lengths: tuple[int, ...]
    """Of a day and of any shorter windows, in the data's unit of time."""
    first_day: int
    last_day: int
    bins: int

    @classmethod
    def of(cls, data: Interactions, *, day_length: int | None, bins: int, sittings: bool) -> Self:
        assert data.times
        assert data.time_span
        first, last = data.time_span
        day = day_length or _day_length(first, last)
        shorter = [day // parts for parts in _SITTINGS_PER_DAY if sittings and day // parts >= data.times.step]
        days = last // day - first // day + 1
        return cls(lengths=(day, *shorter), first_day=first // day, last_day=last // day, bins=min(bins, days))

    @property
    def item_terms(self) -> int:
        """An item has a bias, one for each bin and one for each frequency class."""
        return 1 + self.bins + FREQUENCY_CLASSES

    def keys(self, times: Longs) -> Indices:
        """A row for each length of window, with the window of that length that each time falls in."""
        keys = [times // length << _LENGTH_BITS | kind for kind, length in enumerate(self.lengths)]
        return np.array(keys).astype(np.uint32)

    def positions(self, times: Longs) -> Floats:
        """Each time's day as a share of the training span. It stops at the ends, so that no trend runs on for ever."""
        days = np.clip(times // self.lengths[0], self.first_day, self.last_day) - self.first_day
        return (days / (self.last_day - self.first_day + 1)).astype(np.float32)

    def term_columns(self, positions: Floats, day_counts: Array) -> Narrow:
        """The two columns of an item's terms that apply on each of these days."""
        time_bin = 1 + np.minimum(positions * self.bins, self.bins - 1).astype(np.uint8)
        frequency = 1 + self.bins + np.searchsorted(_FREQUENCY_BOUNDS, day_counts, side="right")
        return np.column_stack([time_bin, frequency]).astype(np.uint8)

    def check(self) -> None:
        expect(1 <= len(self.lengths) <= 1 << _LENGTH_BITS and min(self.lengths) >= 1, "the windows have bad lengths")
        expect(self.first_day <= self.last_day and self.bins >= 1 and self.item_terms <= 256, "the bins are wrong")


def deviations(positions: Floats, mean_positions: Floats) -> Floats:
    gaps = positions - mean_positions
    return np.copysign(np.abs(gaps) ** np.float32(_DRIFT_POWER), gaps)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Diary:
    """When each user rated."""

    windows: Windows
    counts: Sparse
    """How many ratings each user gave in each window, by its key."""
    mean_positions: Floats

    @classmethod
    def of(cls, data: Interactions, calendar: Calendar) -> Self:
        most_windows = min(int(data.user_counts.max(initial=0)) * len(calendar.lengths), KEYS)
        slots = np.empty((len(data), len(calendar.lengths)), narrowest(max(most_windows, 1 << 16)))
        mean_positions = np.zeros(len(data.users), np.float32)
        parts = over_spans(_windows_of, row_spans(data.starts, 1 << 17), data, calendar, slots, mean_positions)
        per_user, keys, counts, offsets, columns = map(np.concatenate, zip(*parts, strict=True))
        starts, effects = starts_from(per_user), np.zeros(len(keys), np.float32)
        windows = Windows(slots, starts, counts, offsets, columns, effects, aligned_zeros(len(keys), 0))
        return cls(windows, Sparse(starts, keys, counts, KEYS), mean_positions)

    @classmethod
    def expected_windows(cls, data: Interactions, calendar: Calendar) -> float:
        """About how many there will be, judged by the first users."""
        some = data.take_users(slice(int(np.searchsorted(data.starts, _ROWS_TO_JUDGE_BY))))
        return len(cls.of(some, calendar).counts.columns) * len(data) / len(some)

    def with_vectors(self, width: int) -> Self:
        return replace(self, windows=self.windows._replace(vectors=aligned_zeros(len(self.counts.columns), width)))

    def item_counts(self, data: Interactions, calendar: Calendar) -> Floats:
        """How many ratings each term of each item has."""
        counts = np.zeros((len(data.items), calendar.item_terms), np.float32)
        counts[:, 0] = data.item_counts
        for first, last in row_spans(data.starts):
            rows = slice(data.starts[first], data.starts[last])
            days = (
                np.repeat(self.windows.starts[first:last], data.user_counts[first:last]) + self.windows.slots[rows, 0]
            )
            origins = data.item_codes[rows].astype(np.int64) * calendar.item_terms
            for columns in self.windows.item_terms.take(days, axis=0).T:
                np.add.at(counts.ravel(), origins + columns, np.float32(1))
        return counts


def _windows_of(
    first: int, last: int, data: Interactions, calendar: Calendar, slots: Narrow, mean_positions: Floats
) -> tuple[Longs, Indices, Floats, Floats, Narrow]:
    """Fill in the slots and mean positions of a range of users, and describe their windows."""
    assert data.times
    rows, ratings = slice(data.starts[first], data.starts[last]), data.user_counts[first:last]
    times, users = data.times.seconds(rows), np.repeat(np.arange(last - first), ratings)
    data.release(first, last)
    positions = calendar.positions(times)
    mean_positions[first:last] = np.bincount(users, positions, last - first) / np.maximum(ratings, 1)
    cells, windows, counts = np.unique((users * KEYS + calendar.keys(times)).T, return_inverse=True, return_counts=True)
    owners, windows = cells // KEYS, windows.reshape(len(times), len(calendar.lengths))
    per_user = np.bincount(owners, minlength=last - first)
    slots[rows] = windows - starts_from(per_user)[users, None]
    days = np.zeros(len(cells), np.float32)
    days[windows[:, 0]] = positions
    offsets = deviations(days, mean_positions[first + owners])
    return per_user, cells.astype(np.uint32), counts.astype(np.float32), offsets, calendar.term_columns(days, counts)


def _day_length(first: int, last: int) -> int:
    """A real day if the times are seconds and 1 if they count days, unless the span would hold too few or too many."""
    are_seconds = max(abs(first), abs(last)) > LEAST_DATE or last - first > 1e5
    natural = min(DAY if are_seconds else 1, (last - first) // _FEWEST_DAYS)
    return max(natural, (last - first) // _MOST_DAYS, 1)
