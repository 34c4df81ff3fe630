"""Ordered probit: a rating is the step of a scale on which a hidden, normally distributed liking falls.

Each user has a row of `cuts`, in which step `k` runs from `cuts[k]` to `cuts[k + 1]`. The ends lie far out.
"""

from statistics import NormalDist
from typing import Any

import numpy as np

from penchant.arrays import Array, Floats, Indices, Longs
from penchant.kernels.jit import inlined, kernel
from penchant.kernels.random import random_bits, random_uniform

_REACH, _STEPS = 6, 64
_DROPPED_BITS, _LEAST_SHARE = 19, 2.0**-32
_FIRST_CODE = int(np.float32(_LEAST_SHARE).view(np.int32)) >> _DROPPED_BITS
_SHARES = np.array([NormalDist().cdf(step / _STEPS - _REACH) for step in range(2 * _REACH * _STEPS + 2)], np.float32)
_CODED_SHARES = ((np.arange((31 << (23 - _DROPPED_BITS)) + 2, dtype=np.int32) + _FIRST_CODE) << _DROPPED_BITS).view("f")
_QUANTILES = np.array([NormalDist().inv_cdf(share) for share in _CODED_SHARES.tolist()], np.float32)


@inlined
def _share_below(point: Any) -> Any:
    """The normal distribution function, from a table. NaN counts as far below."""
    place = (point + np.float32(_REACH)) * np.float32(_STEPS)
    place = min(place if place > 0 else np.float32(0), np.float32(2 * _REACH * _STEPS))
    step = np.uint32(place)
    return _SHARES[step] + (place - np.float32(step)) * (_SHARES[step + np.uint32(1)] - _SHARES[step])


@inlined
def _quantile(share: Any) -> Any:
    """The inverse of `_share_below`, from a table over the logarithm of the nearer tail."""
    bits = np.float32(max(min(share, np.float32(1) - share), np.float32(_LEAST_SHARE))).view(np.int32)
    step = np.uint32((bits >> _DROPPED_BITS) - _FIRST_CODE)
    within = np.float32(bits & ((1 << _DROPPED_BITS) - 1)) * np.float32(2.0**-_DROPPED_BITS)
    point = _QUANTILES[step] + within * (_QUANTILES[step + np.uint32(1)] - _QUANTILES[step])
    return np.copysign(point, share - np.float32(0.5))


@kernel
def draw_likings(
    first: int,
    last: int,
    starts: Longs,
    items: Indices,
    steps: Array,
    item_roots: Floats,
    roots: Floats,
    cuts: Floats,
    seed: int,
    likings: Floats,
    errors: Floats,
) -> None:
    """Draw each rating's liking within its step, around the model's score, which is `liking - error`."""
    for user in range(first, last):
        for at in range(np.uint64(starts[user]), np.uint64(starts[user + 1])):
            score, root = likings[at] - errors[at], roots[user] * item_roots[items[at]]
            low, high = (cuts[user, steps[at]] - score) * root, (cuts[user, steps[at] + np.uint8(1)] - score) * root
            # Shares are precise only in the lower tail, so a step in the upper one is mirrored.
            side = np.copysign(np.float32(1), -(low + high))
            low, high = min(side * low, side * high), max(side * low, side * high)
            below = _share_below(low)
            point = _quantile(below + random_uniform(seed, at) * (_share_below(high) - below))
            errors[at] = side * min(max(point, low), high) / root
            likings[at] = score + errors[at]


@kernel
def draw_cuts(
    first: int,
    last: int,
    starts: Longs,
    items: Indices,
    steps: Array,
    item_roots: Floats,
    roots: Floats,
    anchor: int,
    usual_logs: Floats,
    log_precisions: Floats,
    seed: int,
    cuts: Floats,
    likings: Floats,
    errors: Floats,
) -> None:
    """A Metropolis move of the width of each of a user's inner steps, working outwards from the cut at `anchor`.

    Likings keep their places within their steps, so they never stand in a cut's way. A width's logarithm is normal.
    """
    count = cuts.shape[1] - 1
    sums, moves = np.empty((count, 6), np.float32), np.empty((count, 3), np.float32)
    for user in range(first, last):
        begin, end = np.uint64(starts[user]), np.uint64(starts[user + 1])
        all_weight = all_error = np.float32(0)
        for step in range(count):
            moves[step, 0] = cuts[user, step + 1 if step < anchor else step]
            for kind in range(6):
                sums[step, kind] = 0
        for at in range(begin, end):
            step, weight = steps[at], (roots[user] * item_roots[items[at]]) ** 2
            depth = likings[at] - moves[step, 0]
            sums[step, 0] += np.float32(1)
            sums[step, 1] += weight
            sums[step, 2] += weight * errors[at]
            sums[step, 3] += weight * depth
            sums[step, 4] += weight * depth * errors[at]
            sums[step, 5] += weight * depth * depth
        stream = random_bits(seed, user)
        for way in (-1, 1):
            inner, outer = (anchor, count - 1) if way > 0 else (anchor - 1, 0)
            all_weight = all_error = shift = np.float32(0)
            for step in range(inner, outer + way, way):
                all_weight, all_error = all_weight + sums[step, 1], all_error + sums[step, 2]
            for step in range(inner, outer, way):
                all_weight, all_error = all_weight - sums[step, 1], all_error - sums[step, 2]
                edge = step + 1 if way > 0 else step
                span = cuts[user, edge] - moves[step, 0]
                slope = sums[step, 4] + shift * sums[step, 3] + span * (all_error + shift * all_weight)
                curvature = sums[step, 5] + span * span * all_weight
                stride = np.float32(7) / np.sqrt(curvature + sums[step, 0] + log_precisions[step])
                leap = stride * (random_uniform(stream, 2 * step) - np.float32(0.5))
                stretch, offside = np.exp(leap) - np.float32(1), np.log(abs(span)) - usual_logs[step]
                gain = leap * (sums[step, 0] - log_precisions[step] * (offside + leap / 2))
                gain -= stretch * (slope + stretch * curvature / 2)
                if np.exp(gain) < random_uniform(stream, 2 * step + 1):
                    stretch = np.float32(0)
                moves[step, 1], moves[step, 2] = shift, stretch
                shift += stretch * span
                cuts[user, edge] += shift
            moves[outer, 1], moves[outer, 2] = shift, 0
        for at in range(begin, end):
            move = moves[steps[at], 1] + moves[steps[at], 2] * (likings[at] - moves[steps[at], 0])
            likings[at] += move
            errors[at] += move


@kernel
def expect_ratings(
    first: int, last: int, users: Indices, scores: Floats, spreads: Floats, cuts: Floats, values: Floats, means: Floats
) -> None:
    """The mean of the steps' `values`, where the liking has this score and spread."""
    for pair in range(np.uint64(first), np.uint64(last)):
        mean, root = values[0], np.float32(1) / spreads[pair]
        for step in range(np.uint64(1), np.uint64(len(values))):
            share = _share_below((scores[pair] - cuts[users[pair], step]) * root)
            mean += share * (values[step] - values[step - np.uint64(1)])
        means[pair] = mean


@kernel
def expect_likings(
    scores: Floats, spreads: Floats, lows: Floats, highs: Floats, errors: Floats, squares: Floats
) -> None:
    """The mean, and the mean square, of how far a liking is from its score, given that it lies between two cuts."""
    for at in range(len(scores)):
        low, high = (lows[at] - scores[at]) / spreads[at], (highs[at] - scores[at]) / spreads[at]
        side = np.copysign(np.float32(1), -(low + high))
        low, high = min(side * low, side * high), max(side * low, side * high)
        share = (_share_below(high) - _share_below(low)) * np.float32(np.sqrt(2 * np.pi))
        mean, square = high, high * high
        if share > 1e-6:
            at_low, at_high = np.exp(-low * low / 2) / share, np.exp(-high * high / 2) / share
            mean, square = min(max(at_low - at_high, low), high), 1 + low * at_low - high * at_high
        errors[at], squares[at] = side * mean * spreads[at], max(square, mean * mean) * spreads[at] ** 2
