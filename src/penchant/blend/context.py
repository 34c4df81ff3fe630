"""What a user's other ratings say about a pair: those given at about the same time, and those of similar items.

Factor models see a user as one fixed taste, so much of what they miss is shared by such neighbouring ratings.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from penchant.arrays import Array, Codes, Floats, Longs, gather_runs, in_lanes
from penchant.data.lines import DAY
from penchant.data.pairs import Pairs
from penchant.kernels.context import sum_context
from penchant.models.scorer import Scorer
from penchant.threads import over_spans, spans

HABITS = 2
"""The first features of a context: how far the guide misses the user's ratings, and how widely they spread."""
_MINUTE = 60
_NEVER = 1 << 32
_ALL_TIED = np.array([0, 0, 1, 1])
_SIZE_OF_POWER = {0: 1.0, 2: 2.0, 4: 4.0, 12: 30.0}


class Weighting(NamedTuple):
    """A rating's weight halves so many `seconds` or `steps` away, and grows with a `power` of the items' cosine."""

    seconds: float = np.inf
    steps: float = np.inf
    power: int = 0

    @property
    def recipe(self) -> tuple[float, ...]:
        powers = (size * (power == self.power) for power, size in _SIZE_OF_POWER.items())
        return self.seconds**-2, self.steps**-4, *powers


UNTIMED = (Weighting(), Weighting(power=2), Weighting(power=4), Weighting(power=12))
TIMED = (
    *UNTIMED,
    *(Weighting(seconds=span) for span in (0.01, 15, 2 * _MINUTE, 30 * _MINUTE, 2 * DAY, 60 * DAY)),
    *(Weighting(steps=span) for span in (2, 6, 20)),
    Weighting(seconds=30 * _MINUTE, power=4),
    Weighting(steps=20, power=2),
    Weighting(steps=6, power=4),
)


class Units(NamedTuple):
    """The zero and unit of ratings, and the last time, or None without times."""

    mean: float
    spread: float
    end: int | None

    def standard(self, ratings: Floats) -> Floats:
        return (ratings - np.float32(self.mean)) / np.float32(self.spread)

    def ratings(self, standard: Floats) -> Floats:
        return standard * np.float32(self.spread) + np.float32(self.mean)


def context_widths(timed: bool, lenses: int) -> list[int]:
    """How many features come with each lens."""
    first, further = (3 * _recipes(timed, first_lens)[1] for first_lens in (True, False))
    return [HABITS + 5 * timed + first, *[further] * (lenses - 1)]


def context_of(guide: Scorer, lenses: Sequence[Floats], units: Units, users: Codes, pairs: Pairs) -> Floats:
    """A row for each pair. `users` are the pairs' distinct users, rising, and a user of -1 has no ratings.

    A lens is a unit vector for each item, and so one way of finding items similar. For each lens and weighting there
    is how much weight it found, and the weighted means of the guide's residuals and of the ratings. With times there
    is also how many ratings came before and after, and how long before.
    """
    starts, rated, ratings = _histories(guide, units, users)
    signals = np.empty((len(rated), 2), np.float32)
    signals[:, 0], signals[:, 1] = (ratings - guide.predict(rated)) / units.spread, units.standard(ratings)
    times, row_times = (_times(each, units) for each in (pairs, rated))
    owners = np.searchsorted(users, pairs.users)
    # Without times, all of a user's rows stand at the pair's own.
    places = starts[owners[:, None] + _ALL_TIED] if units.end is None else _places(starts, row_times, owners, times)
    arguments = (places, np.require(pairs.items, np.int32, ["C", "W"]), times, rated.items, row_times, signals)
    columns = [_habits(starts, signals)[owners], *([] if units.end is None else [_timing(places, times, row_times)])]
    for number, lens in enumerate(lenses):
        recipes, used = _recipes(units.end is not None, number == 0)
        sums = np.empty((len(pairs), 3, recipes.shape[1]), np.float32)
        over_spans(sum_context, spans(len(pairs), 1 << 11), *arguments, lens, recipes, sums)
        weights, totals = sums[:, :1, :used], sums[:, 1:, :used]
        if number == 0:
            overall = totals[:, :, :1] / (weights[:, :, :1] + 1)
        # An imagined rating at the user's overall mean steadies each local mean, which is given as a departure from it.
        means = (totals + overall) / (weights + 1) - overall
        if number == 0:
            means[:, :, :1] = overall
        columns += [np.log1p(weights[:, 0]), means[:, 0], means[:, 1]]
    return np.hstack(columns)


@cache
def _recipes(timed: bool, first_lens: bool) -> tuple[Floats, int]:
    """The kernel's table, and how many weightings it holds. Those that ignore the lens are needed only once."""
    used = [each.recipe for each in (TIMED if timed else UNTIMED) if first_lens or each.power]
    return in_lanes(np.array(used).T), len(used)


def _histories(guide: Scorer, units: Units, users: Codes) -> tuple[Longs, Pairs, Floats]:
    """The users' rows, each user's in order of time."""
    data = guide.histories
    starts, rows = gather_runs(data.starts, users[users >= 0])
    if users[0] < 0:
        starts = np.append(0, starts)
    owners, times = np.repeat(users, np.diff(starts)), None
    if data.times is not None and units.end is not None:
        times = data.times.seconds(rows)
        order = np.argsort(_keys(np.arange(len(users)).repeat(np.diff(starts)), times, times), kind="stable")
        rows, times = rows[order], times[order]
    return starts, Pairs(owners, data.item_codes[rows].astype(np.int32), times), data.values.floats(rows)


def _habits(starts: Longs, signals: Floats) -> Floats:
    """Each user's, drawn towards usual values by a few imagined ratings."""
    counts = np.diff(starts)
    owners = np.repeat(np.arange(len(counts)), counts)
    misses, ratings, squares = (
        np.bincount(owners, part, len(counts)) for part in (signals[:, 0] ** 2, signals[:, 1], signals[:, 1] ** 2)
    )
    deviations = np.maximum(squares - ratings**2 / np.maximum(counts, 1), 0)
    return np.sqrt((np.column_stack([misses, deviations]) + 3) / (counts[:, None] + 5)).astype(np.float32)  # type: ignore[no-any-return]


def _times(pairs: Pairs, units: Units) -> Longs:
    if pairs.times is None or units.end is None:
        return np.full(len(pairs), units.end or 0, np.int64)
    return np.require(pairs.times, np.int64, ["C", "W"])


def _places(starts: Longs, row_times: Longs, owners: Array, times: Longs) -> Longs:
    """Where each pair's user's rows begin, where those at the pair's own time begin and end, and where they end."""
    keys = _keys(owners, times, row_times)
    row_keys = _keys(np.arange(len(starts) - 1).repeat(np.diff(starts)), row_times, row_times)
    tied, after = np.searchsorted(row_keys, keys), np.searchsorted(row_keys, keys, side="right")
    return np.column_stack([starts[owners], tied, after, starts[owners + 1]])


def _keys(owners: Array, times: Longs, row_times: Longs) -> Longs:
    """Numbers that sort by owner and then by time. Times outside the rows' own are drawn in to just beyond them."""
    low, high = (int(row_times.min()) - 1, int(row_times.max()) + 1) if len(row_times) else (0, 0)
    return owners * (high - low + 1) + (np.minimum(np.maximum(times, low), high) - low)  # type: ignore[no-any-return]


def _timing(places: Longs, times: Longs, row_times: Longs) -> Floats:
    begin, tied, after, end = places.T
    padded = np.append(row_times, 0)
    since = np.where(tied > begin, times - padded[tied - 1], _NEVER)
    until = np.where(after < end, padded[after] - times, _NEVER)
    tenure = np.where(tied > begin, times - padded[begin], 0)
    return np.log1p(np.column_stack([tied - begin, end - after, since, until, tenure]).astype(np.float32))
