"""A bias that wanders through time: a sum of Ornstein-Uhlenbeck processes, one time scale to a lane.

Tables over the gap between two times have a row for each `gap_code`: its logarithm, in steps of about 1%.
"""

from typing import Any

import numpy as np

from penchant.arrays import LANES, Codes, Floats, Indices, Longs
from penchant.kernels.jit import inlined, kernel
from penchant.kernels.lanes import load, splat, store, total
from penchant.kernels.random import random_below

_DROPPED_BITS = 17
_CODE_OF_ONE = 127 << (23 - _DROPPED_BITS)
GAP_CODES = (32 << (23 - _DROPPED_BITS)) + 1
_SPREAD, _SEEN, _FAKE, _FAKE_DRIFT, _SURPRISE, _FAKE_SURPRISE = range(6)


def coded_gaps() -> Floats:
    """The gap that each code stands for."""
    return ((np.arange(GAP_CODES, dtype=np.int32) + _CODE_OF_ONE) << _DROPPED_BITS).view(np.float32) - 1


@inlined
def gap_code(one: Any, other: Any) -> Any:
    bits = np.float32(abs(np.int64(one) - np.int64(other)) + 1).view(np.int32)
    return np.uint64((bits >> _DROPPED_BITS) - _CODE_OF_ONE)


@kernel
def draw_drifts(
    first: int,
    last: int,
    starts: Longs,
    ticks: Indices,
    entry_starts: Longs,
    others: Indices,
    entries: Indices,
    other_roots: Floats,
    roots: Floats,
    decays: Floats,
    renewals: Floats,
    variances: Floats,
    scale_count: int,
    noise: Floats,
    seed: int,
    drifts: Floats,
    pulls: Floats,
    errors: Floats,
) -> Floats:
    """Draw each row's drift at its moments, by Durbin and Koopman's (2002) smoother, and keep `errors` up to date.

    The mean drift at any time is the sum of each moment's `pulls` times its covariance with that time. Returns how
    much of each time scale the ratings call for, and how much ratings made up under these `variances` do.
    """
    most = 0
    for row in range(first, last):
        most = max(most, starts[row + 1] - starts[row])
    gains, notes = np.empty((most, LANES), np.float32), np.empty((most, 6), np.float32)
    explained, called_for = np.empty((LANES, LANES), np.float32), np.zeros((2, LANES), np.float32)
    for row in range(first, last):
        begin, count = starts[row], starts[row + 1] - starts[row]
        for scale in range(scale_count):
            store(explained, (scale, 0), splat(0))
        state = fake_state = fake_drift = splat(0)
        for forth in range(count):
            place, moment = np.uint64(forth), np.uint64(begin + forth)
            weight = seen = np.float32(0)
            for at in range(np.uint64(entry_starts[moment]), np.uint64(entry_starts[moment + np.uint64(1)])):
                weight += other_roots[others[at]] ** 2
                seen += other_roots[others[at]] ** 2 * errors[entries[at]]
            seen, spread = seen / weight + drifts[moment], np.float32(1) / (weight * roots[row] ** 2)
            gap = gap_code(ticks[moment], ticks[moment - np.uint64(1)]) if place else np.uint64(GAP_CODES - 1)
            decay, shakes = load(decays, (gap, 0)), random_below(seed, moment, len(noise) - LANES)
            fake_drift = decay * fake_drift + load(renewals, (gap, 0)) * load(noise, shakes)
            fake = total(fake_drift) + np.sqrt(spread) * noise[shakes + np.uint64(LANES)]
            covariance = load(variances, 0)
            for scale in range(np.uint64(scale_count)):
                part = load(explained, (scale, 0)) * (decay * decays[gap, scale])
                store(explained, (scale, 0), part)
                covariance -= part
            precision = np.float32(1) / (total(covariance) + spread)
            gain = covariance * precision
            store(gains, (place, 0), gain)
            for scale in range(np.uint64(scale_count)):
                store(explained, (scale, 0), load(explained, (scale, 0)) + covariance * gains[place, scale])
            state, fake_state = state * decay, fake_state * decay
            surprise, fake_surprise = seen - total(state), fake - total(fake_state)
            state, fake_state = state + gain * surprise, fake_state + gain * fake_surprise
            notes[place, _SPREAD], notes[place, _SEEN] = spread, seen
            notes[place, _FAKE], notes[place, _FAKE_DRIFT] = fake, total(fake_drift)
            notes[place, _SURPRISE], notes[place, _FAKE_SURPRISE] = surprise * precision, fake_surprise * precision
        later = fake_later = called = fake_called = splat(0)
        for back in range(count):
            place, moment = np.uint64(count - 1 - back), np.uint64(begin + count - 1 - back)
            pull = notes[place, _SURPRISE] - total(load(gains, (place, 0)) * later)
            fake_pull = notes[place, _FAKE_SURPRISE] - total(load(gains, (place, 0)) * fake_later)
            called += pull * (later + later + pull)
            fake_called += fake_pull * (fake_later + fake_later + fake_pull)
            if place:
                decay = load(decays, (gap_code(ticks[moment], ticks[moment - np.uint64(1)]), 0))
                later, fake_later = decay * (later + pull), decay * (fake_later + fake_pull)
            drift = notes[place, _FAKE_DRIFT] + notes[place, _SEEN] - notes[place, _FAKE]
            drift -= (pull - fake_pull) * notes[place, _SPREAD]
            for at in range(np.uint64(entry_starts[moment]), np.uint64(entry_starts[moment + np.uint64(1)])):
                errors[entries[at]] -= drift - drifts[moment]
            drifts[moment], pulls[moment] = drift, pull
        store(called_for, (0, 0), load(called_for, (0, 0)) + called)
        store(called_for, (1, 0), load(called_for, (1, 0)) + fake_called)
    return called_for


@kernel
def drifts_at(
    first: int,
    last: int,
    order: Longs,
    rows: Codes,
    asked: Indices,
    starts: Longs,
    ticks: Indices,
    pulls: Floats,
    decays: Floats,
    variances: Floats,
    sums: Floats,
) -> None:
    """Sum up the covariances of each asked time with its row's moments: times their pulls, plain, and the largest.

    `order` sorts the questions by row and time, so that one pass in each direction answers all of a row's.
    """
    for way in (1, -1):
        row, moment, end, latest = -1, 0, 0, 0
        pulled = plain = nearest = splat(0)
        for place in range(first, last):
            pair = order[place if way > 0 else first + last - 1 - place]
            if rows[pair] < 0:
                continue
            if rows[pair] != row:
                row, pulled, plain, nearest = rows[pair], splat(0), splat(0), splat(0)
                moment, end = (starts[row], starts[row + 1]) if way > 0 else (starts[row + 1] - 1, starts[row] - 1)
            while moment != end and (ticks[moment] <= asked[pair]) == (way > 0):
                decay, nearest = load(decays, (gap_code(ticks[moment], latest), 0)), load(variances, 0)
                pulled, plain = decay * pulled + pulls[moment] * nearest, decay * plain + nearest
                latest, moment = ticks[moment], moment + way
            decay = load(decays, (gap_code(asked[pair], latest), 0))
            sums[pair, 0] += total(decay * pulled)
            sums[pair, 1] += total(decay * plain)
            sums[pair, 2] = max(sums[pair, 2], total(decay * nearest))
