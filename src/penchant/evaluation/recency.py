"""Finding what each user did last: their latest rows, their last sitting, their last order."""

from collections.abc import Iterator

import numpy as np

from penchant.arrays import Array, Longs, Mask, starts_from
from penchant.data.interactions import CHUNK_ROWS, Interactions
from penchant.data.lines import LEAST_DATE, Lines
from penchant.threads import row_spans

_SITTING_GAP = 30 * 60
_LEAST_HASH = 1 << 62
"""Order ids that are text are read as hashes from here up, which tell nothing of what came first."""
_NEVER = np.iinfo(np.int64).max


def usual_gap(data: Interactions) -> int:
    """The longest pause within one sitting."""
    return _SITTING_GAP if data.time_span and data.time_span[1] >= LEAST_DATE else 0


def latest_rows(data: Interactions, n: int, rng: np.random.Generator) -> Mask:
    """Each user's latest `n` rows, at most half of them, with equal times in a random order."""
    held = np.zeros(len(data), bool)
    first_purchases = _first_purchases(data)
    for rows, counts, users, times in _pieces(data, first_purchases):
        wanted = np.minimum(n, counts // 2)
        # A plain sort finds each user's cut, which leaves few rows for the slower sort that breaks ties.
        cuts = np.append(_by_user_and_time(users, times), _NEVER)[np.cumsum(counts) - wanted]
        late = np.flatnonzero(times >= np.repeat(np.where(wanted > 0, cuts, _NEVER), counts))
        owners = users[late]
        lots = np.where(times[late] > cuts[owners], 0, (1 + rng.random(len(late))) / 4)
        held[rows][late[np.argsort(owners + lots)[places_in_runs(owners) < wanted[owners]]]] = True
    return held


def last_sitting_rows(data: Interactions, gap: int) -> Mask:
    held = np.zeros(len(data), bool)
    for rows, counts, users, times in _pieces(data):
        held[rows] = times >= _sitting_starts(users, times, len(counts), gap)[users]
    return held


def last_order_lines(log: Lines, user_count: int, gap: int) -> Mask:
    """Each user's lines from the start of their last order on."""
    times = _sequence(log)
    bought = np.flatnonzero((log.users >= 0) & (log.values > 0))
    if log.orders is None or not (in_order := log.orders >= 0).any():
        cuts = _sitting_starts(log.users[bought], times[bought], user_count, gap)
        return times >= np.append(cuts, _NEVER)[log.users]
    # An order may take a while to ring up, so each of its lines counts from its first.
    visits = _visits(log.users, log.orders)
    times = np.where(in_order, _least(visits, times, int(visits.max()) + 1)[visits], times)
    held = times >= np.append(_sitting_starts(log.users[bought], times[bought], user_count, 0), _NEVER)[log.users]
    return held | ((log.users < 0) & np.isin(log.orders, log.orders[held & in_order]))


def places_in_runs(runs: Array) -> Longs:
    """0, 1, 2 and so on within each run of equal positions, which must be sorted."""
    lengths = np.bincount(runs)
    return np.arange(len(runs)) - np.repeat(starts_from(lengths)[:-1], lengths)


def _sequence(log: Lines) -> Longs:
    """Each line's time, or else its order's number, or else its place in the log."""
    if log.times is not None:
        return log.times
    if log.orders is not None and log.orders.max(initial=0) < _LEAST_HASH:
        return log.orders
    return np.arange(len(log))


def _visits(users: Array, orders: Longs) -> Longs:
    """A number for each user's own order, since some logs count orders from 1 for every user."""
    keys = (users.astype(np.int64) + 1) * len(users) + np.unique(orders, return_inverse=True)[1]
    return np.unique_inverse(keys).inverse_indices


def _sitting_starts(users: Array, times: Longs, user_count: int, gap: int) -> Longs:
    """When each user's last sitting began, or never if they had just one."""
    times, users = _by_user_and_time(users, times), np.sort(users)
    begins = np.flatnonzero((users[1:] == users[:-1]) & (np.diff(times) > gap)) + 1
    last = begins[np.diff(users[begins], append=-1) != 0]
    starts = np.full(user_count, _NEVER)
    starts[users[last]] = times[last]
    return starts


def _by_user_and_time(users: Array, times: Longs) -> Longs:
    """The times, sorted by user and then by time."""
    origin = int(times.min(initial=_NEVER))
    bits = (int(times.max(initial=origin)) - origin).bit_length()
    if bits + int(users.max(initial=0)).bit_length() > 63:
        return times[np.lexsort((times, users))]
    keys = (users.astype(np.int64) << bits) | (times - origin)
    keys.sort()
    return (keys & ((1 << bits) - 1)) + origin


def _pieces(data: Interactions, times: Longs | None = None) -> Iterator[tuple[slice, Longs, Longs, Longs]]:
    """Some users at a time: their rows, their counts, and each row's user among them and time."""
    assert data.times is not None
    for first, last in row_spans(data.starts, CHUNK_ROWS):
        rows, counts = slice(data.starts[first], data.starts[last]), data.user_counts[first:last]
        users = np.repeat(np.arange(last - first), counts)
        yield rows, counts, users, data.times.seconds(rows) if times is None else times[rows]
        data.release(first, last)


def _first_purchases(data: Interactions) -> Longs | None:
    """When each row's item was first bought, if there is a log to tell."""
    if data.log is None or data.log.times is None or not len(data):
        return None
    bought = (data.log.users >= 0) & (data.log.values > 0)
    row_keys = data.user_codes.astype(np.int64) * len(data.items) + data.item_codes.astype(np.int64)
    line_keys = data.log.users[bought].astype(np.int64) * len(data.items) + data.log.items[bought]
    rows = np.searchsorted(row_keys, line_keys).clip(max=len(data) - 1)
    has_row = row_keys[rows] == line_keys
    return _least(rows[has_row], data.log.times[bought][has_row], len(data))


def _least(groups: Array, times: Longs, group_count: int) -> Longs:
    least = np.full(group_count, _NEVER)
    np.minimum.at(least, groups, times)
    return least
