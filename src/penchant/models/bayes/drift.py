"""Biases that wander through time, on every scale from one sitting to years."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from penchant.arrays import LANES, Array, Codes, Floats, Indices, Longs, Mask, in_lanes
from penchant.kernels.drift import coded_gaps, draw_drifts, drifts_at
from penchant.models.bayes.chance import Chance
from penchant.models.bayes.rows import Rows
from penchant.records import Record, expect, floats
from penchant.sparse import Sparse
from penchant.threads import over_spans, spans

TICKS = (1 << 32) - 1
_FIRST_TICK = 1 << 30
_START_VARIANCE = 0.01
_LEAST_VARIANCE = 1e-5
_FORGOTTEN_AFTER = 12
_USUAL_NOISE = np.float32(0.5)


@dataclass(frozen=True, eq=False, kw_only=True)
class Clock(Record):
    """Time in whole ticks, and how much a bias wanders on each of some time scales."""

    origin: int
    tick: int
    scales: Floats = floats("scales")
    variances: Floats = floats("scales")

    @classmethod
    def over(cls, span: tuple[int, int], step: int, most_ticks: int, scale_count: int) -> Self:
        tick = max(step, -(-(span[1] - span[0]) // most_ticks))
        longest = max((span[1] - span[0]) / tick / 2, 1)
        scales = np.geomspace(1, longest, min(scale_count, 1 + int(np.log(longest))), dtype=np.float32)
        return cls(origin=span[0], tick=tick, scales=scales, variances=np.full_like(scales, _START_VARIANCE))

    def ticks(self, times: Longs) -> Indices:
        ticks = (times - self.origin) // self.tick + _FIRST_TICK
        return np.minimum(np.maximum(ticks, 0, out=ticks), TICKS - 1, out=ticks).astype(np.uint32)

    def refreshed(self) -> Self:
        """A copy whose tables follow a change in `variances`."""
        clock = replace(self)
        clock.__dict__["decays"] = self.decays
        return clock

    @cached_property
    def decays(self) -> Floats:
        """How much of each scale's drift is left after each coded gap."""
        lapses = coded_gaps()[:, None] / self.scales
        return in_lanes(np.where(lapses < _FORGOTTEN_AFTER, np.exp(-np.minimum(lapses, _FORGOTTEN_AFTER)), 0))

    @cached_property
    def tables(self) -> tuple[Floats, Floats, Floats, int]:
        """The decays, the spread of what each gap renews, the variances as lanes, and how many lanes are in use."""
        variances = in_lanes(self.variances[None])[0]
        return self.decays, np.sqrt((1 - self.decays**2) * variances), variances, len(self.scales)

    def covariances(self, time: int, times: Longs) -> Floats:
        """Of a drift at one time with itself at others."""
        gaps = np.abs(self.ticks(times).astype(np.int64) - self.ticks(np.array([time])))
        return (np.exp(-gaps[:, None] / self.scales) @ self.variances).astype(np.float32)

    def drifts_at_moments(self, pulls: Sparse) -> Floats:
        """The mean drift at each of the ticks that have a pull."""
        times = self.origin + self.tick * (pulls.columns.astype(np.int64) - _FIRST_TICK)
        return self.drifts(pulls, pulls.rows.view(np.int32), times)[0]

    def is_undated(self, pulls: Sparse, rows: Codes, times: Longs, last_time: int) -> Mask:
        """Pairs and histories without times stand at the last time, which is a real one only as a history's end."""
        undated = times == last_time
        if len(pulls.columns) and undated.any():
            ends = pulls.starts[rows + 1]
            ends_then = pulls.columns[ends - 1] == (last_time - self.origin) // self.tick + _FIRST_TICK
            undated &= (rows < 0) | (ends - pulls.starts[rows] < 2) | ~ends_then
        return undated  # type: ignore[no-any-return]

    def drifts(self, pulls: Sparse, rows: Codes, times: Longs) -> tuple[Floats, Floats]:
        """The mean of each row's drift at a time, given its pull at each tick, and roughly its variance.

        A row may be -1. The variance is what it would be if all of the evidence stood at the nearest moment.
        """
        rows, ticks = np.ascontiguousarray(rows, np.int32), self.ticks(times)
        order, sums = np.argsort(rows.astype(np.int64) << 32 | ticks), np.zeros((len(rows), 3), np.float32)
        decays, _, variances, _ = self.tables
        over_spans(drifts_at, spans(len(rows), 1 << 14), order, rows, ticks, *pulls.arrays, decays, variances, sums)
        drifts, evidence, nearest = sums.T
        whole = self.variances.sum()
        doubts = whole - nearest**2 / (whole + _USUAL_NOISE * nearest / (evidence + np.float32(1e-20)))
        return drifts, doubts.astype(np.float32, copy=False)

    def check(self) -> None:
        super().check()
        expect(self.tick >= 1 and 0 < len(self.scales) <= LANES and self.scales.min() > 0, "the clock is malformed")


class Drift:
    """Each row's drift at its moments, which are the ticks at which it has ratings."""

    def __init__(self, rows: Rows, clock: Clock, ticks: Indices) -> None:
        self.rows, self.clock = rows, clock
        ticks = ticks[rows.entries]
        is_first = np.ones(len(ticks) + 1, bool)
        is_first[1:-1] = ticks[1:] != ticks[:-1]
        is_first[rows.starts] = True
        self._entry_starts = np.flatnonzero(is_first)
        self._starts = np.searchsorted(self._entry_starts, rows.starts)
        self._ticks = ticks[self._entry_starts[:-1]]
        self.drifts, self.pulls = np.zeros((2, len(self._ticks)), np.float32)

    def draw(self, roots: tuple[Floats, Floats], chance: Chance, errors: Floats) -> Floats:
        """Returns how much of each time scale the ratings call for, and how much they would if the clock were right."""
        moments = (self._starts, self._ticks, self._entry_starts, self.rows.others, self.rows.entries)
        known = (*moments, *roots, *self.clock.tables, *chance.for_kernel())
        parts = over_spans(draw_drifts, self.rows.spans, *known, self.drifts, self.pulls, errors)
        return np.sum(parts, axis=0)[:, : len(self.clock.scales)]

    def draw_and_adapt(self, roots: tuple[Floats, Floats], chance: Chance, errors: Floats, pace: float) -> None:
        """Then take MacKay's step towards the likeliest variances. Gibbs draws of them would hardly move."""
        variances = self.clock.variances
        self.clock = self.clock.refreshed()
        called_for, expected = np.maximum(self.draw(roots, chance, errors), 0) * variances + 1
        variances[:] = np.maximum(variances * (called_for / expected) ** pace, _LEAST_VARIANCE)

    def by_tick(self, pulls: Floats) -> Sparse:
        return Sparse(self._starts, self._ticks, pulls, TICKS)

    def shares(self) -> Sparse:
        """The share of each row's ratings that stand at each of its moments."""
        counts = self._entry_starts[1:] - self._entry_starts[:-1]
        return self.by_tick((counts / self.rows.counts.repeat(self._starts[1:] - self._starts[:-1])).astype(np.float32))

    def usual(self, drifts: Floats) -> Floats:
        """Each row's mean drift over its ratings, given that at each moment."""
        shares = self.shares()
        return np.bincount(shares.rows, shares.values * drifts, len(self.rows)).astype(np.float32)


def in_time(
    owners: Array, others: Array, count: int, clock: Clock | None, times: Longs | None
) -> tuple[Rows, Drift | None]:
    """Ratings grouped by owner, with the owners' drift if there is a clock."""
    if clock is None or times is None:
        return Rows.of(owners, others, count), None
    ticks = clock.ticks(times)
    rows = Rows.of(owners, others, count, ticks)
    return rows, Drift(rows, clock, ticks)
