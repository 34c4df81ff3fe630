"""What a trained model knows of users in general, or of items."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from penchant.arrays import Codes, Floats, Longs, Mask
from penchant.models.bayes.average import SideAverage
from penchant.models.bayes.drift import Clock
from penchant.models.bayes.newcomers import of_a_stranger
from penchant.records import Record, expect, floats
from penchant.sparse import Sparse


@dataclass(frozen=True, eq=False, kw_only=True)
class Profile(Record):
    """A noise is a variance of ratings about their scores, and a doubt is a posterior variance of the scores."""

    stranger: Floats = floats("width")
    """The bias and factors of one with no ratings."""
    noise: float
    counts: Floats = floats("knots")
    doubts: Floats = floats("knots")
    """The usual doubt at each of `counts` ratings."""
    clock: Clock | None

    @classmethod
    def of(cls, average: SideAverage) -> Self:
        counts, drift = average.side.rows.counts, average.side.drift
        rated = counts > 0
        bands, sizes = np.unique(np.log2(counts[rated]).astype(int), return_inverse=True, return_counts=True)[1:]
        return cls(
            stranger=of_a_stranger(average.vectors, counts),
            noise=float(average.noises[rated].mean()),
            counts=np.r_[0, np.bincount(bands, counts[rated]) / sizes].astype(np.float32),
            doubts=np.r_[average.prior_doubt, np.bincount(bands, average.doubts[rated]) / sizes].astype(np.float32),
            clock=replace(drift.clock, variances=average.variances) if drift else None,
        )

    def doubts_at(self, counts: Longs) -> Floats:
        # Precision grows about in step with the number of ratings.
        return (1 / np.interp(counts, self.counts, 1 / np.maximum(self.doubts, 1e-9))).astype(np.float32)

    def check(self) -> None:
        super().check()
        expect(len(self.counts) and self.noise > 0, "a profile is empty")


@dataclass(frozen=True)
class Wandering:
    """What one side adds to a liking through time."""

    profile: Profile
    pulls: Sparse
    usual_drifts: Floats
    doubts: Floats

    def effects(self, rows: Codes, times: Longs | None, undated: Mask | None = None) -> tuple[Floats, Floats]:
        """Each row's drift at its time, and all of its doubt. A row may be -1."""
        clock, doubts = self.profile.clock, own_or(self.doubts, rows, self.profile.doubts[0])
        drifts = own_or(self.usual_drifts, rows, 0)
        if clock is None:
            return drifts, doubts
        drift_doubts = np.full_like(doubts, clock.variances.sum())
        if times is not None and (undated is None or not undated.all()):
            dated = slice(None) if undated is None else ~undated
            drifts[dated], drift_doubts[dated] = clock.drifts(self.pulls, rows[dated], times[dated])
        return drifts, doubts + drift_doubts


def own_or(values: Floats, rows: Codes, stranger: float) -> Floats:
    found = values[rows]
    found[rows < 0] = stranger
    return found
