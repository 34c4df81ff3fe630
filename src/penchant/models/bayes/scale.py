"""How a hidden liking becomes a rating."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from penchant.arrays import Array, Doubles, Floats
from penchant.data.interactions import Interactions
from penchant.kernels.ordinal import draw_cuts, draw_likings, expect_ratings
from penchant.models.bayes.chance import Chance
from penchant.models.bayes.rows import Rows
from penchant.records import Record, doubles, expect, floats
from penchant.threads import over_spans, spans

MOST_STEPS = 21
LEVELS = np.r_[0:0.99:100j, 0.995, 0.998, 0.999, 0.9999]
_FAR, _LEAST_WIDTH = 50.0, 1e-6
_GUESSED_VARIETY, _GUESS_WORTH = 0.25, 20
"""How much the logarithm of a step's width differs between users, and how many users that guess counts for."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Scale(Record):
    """Likings have a mean of about 0 and a spread of about 1. Without steps, a liking is the standardised rating."""

    mean: float
    spread: float
    values: Doubles = doubles("steps")
    """The rating at each step."""
    cuts: Floats = floats("cuts")
    """Where the steps begin and end for the usual user."""

    @classmethod
    def of(cls, data: Interactions, *, stepped: bool) -> Self:
        used = (data.level_counts > 0) & stepped
        shares = np.cumsum(data.level_counts[used]) / len(data)
        cuts = [-_FAR, *map(NormalDist().inv_cdf, shares[:-1].tolist()), _FAR] if stepped else [0]
        return cls(mean=data.mean, spread=data.spread, values=data.values.levels[used], cuts=np.array(cuts, np.float32))

    @property
    def stepped(self) -> bool:
        return len(self.values) > 0

    def steps(self, ratings: Array) -> Array:
        """The nearest step to each rating."""
        return np.searchsorted((self.values[1:] + self.values[:-1]) / 2, ratings).astype(np.uint8)

    def standardised(self, ratings: Array) -> Floats:
        return ((ratings - self.mean) / self.spread).astype(np.float32)

    def bounds(self, ratings: Array, cuts: Floats, rows: Array | int) -> tuple[Floats, Floats]:
        """Between what the liking behind each rating lies."""
        if not self.stepped:
            return self.standardised(ratings), self.standardised(ratings)
        steps = self.steps(ratings)
        return cuts[rows, steps], cuts[rows, steps + 1]

    def expected(
        self, scores: Floats, spreads: Floats, cuts: Floats, rows: Array, values: Array | None = None
    ) -> Floats:
        """The mean rating, where the liking has this score and spread and is cut by these rows of `cuts`.

        With `values`, it is the mean of those, one for each step.
        """
        if not self.stepped:
            return scores * np.float32(self.spread) + np.float32(self.mean)
        means = np.empty(len(scores), np.float32)
        values = self.values if values is None else values
        known = (rows.astype(np.uint32), scores, spreads, cuts, values.astype(np.float32))
        over_spans(expect_ratings, spans(len(scores), 1 << 16), *known, means)
        return means

    def deviations(self, scores: Floats, spreads: Floats, cuts: Floats, rows: Array) -> Floats:
        """The standard deviation of the rating."""
        if not self.stepped:
            return spreads * np.float32(self.spread)
        values = self.standardised(self.values)
        means, squares = (self.expected(scores, spreads, cuts, rows, each) for each in (values, values**2))
        return np.sqrt(np.maximum(squares - means**2, np.float32(1e-8))) * np.float32(self.spread)  # type: ignore[no-any-return]

    def reaches(self, scores: Floats, spreads: Floats, cuts: Floats, rows: Array) -> Floats:
        """How many standard deviations around the mean hold each of `LEVELS` of such ratings, taken together.

        On a scale of steps no one interval can hold exactly 90%, but a large number of them can.
        """
        if not self.stepped:
            return np.array([NormalDist().inv_cdf((1 + level) / 2) for level in LEVELS], np.float32)
        known = (scores, spreads, cuts, rows)
        distances = (np.abs(self.values[:, None] - self.expected(*known)) / self.deviations(*known)).ravel()
        shares = np.concatenate([self.expected(*known, step) for step in np.eye(len(self.values))], dtype=np.float64)
        order = np.argsort(distances)
        return np.asarray(np.interp(LEVELS, np.cumsum(shares[order]) / len(scores), distances[order]), np.float32)

    def check(self) -> None:
        super().check()
        expect(len(self.cuts) == len(self.values) + 1 <= 256, "the scale's steps and cuts differ in number")


class Likings:
    """The hidden liking behind each rating, and the cuts by which each user turns likings into ratings."""

    def __init__(self, scale: Scale, by_user: Rows, ratings: Doubles) -> None:
        self._rows, self._steps = by_user, scale.steps(ratings)
        self.cuts = np.tile(scale.cuts, (len(by_user), 1))
        ends = np.clip(scale.cuts, scale.cuts[1] - 0.5, scale.cuts[-2] + 0.5)
        self.values = ((ends[1:] + ends[:-1]) / 2)[self._steps]
        self._span = scale.cuts[-2] - scale.cuts[1]
        self._anchor = 1 + int(np.abs(scale.cuts[1:-1]).argmin())
        self._usual_logs = np.log(np.maximum(np.diff(scale.cuts), _LEAST_WIDTH))
        self._log_precisions = np.full_like(self._usual_logs, _GUESSED_VARIETY**-2)

    @property
    def state(self) -> list[Array]:
        return [self.cuts, self.values, self._usual_logs, self._log_precisions]

    def continue_from(self, earlier: Likings) -> None:
        self.cuts[:], self._usual_logs[:] = earlier.cuts, earlier._usual_logs
        self._log_precisions[:] = earlier._log_precisions

    def draw(self, roots: tuple[Floats, Floats], chance: Chance, errors: Floats) -> None:
        rows = self._rows
        known = (rows.starts, rows.others, self._steps, *roots)
        over_spans(draw_likings, rows.spans, *known, self.cuts, chance.seed(), self.values, errors)
        if not self._span:
            return
        widths = (self._anchor, self._usual_logs, self._log_precisions)
        over_spans(draw_cuts, rows.spans, *known, *widths, chance.seed(), self.cuts, self.values, errors)
        logs = np.log(np.maximum(np.diff(self.cuts[rows.counts > 0]), _LEAST_WIDTH))
        # Likings have no unit of their own, so the usual steps keep their total width, or all would swell together.
        usual = logs.mean(axis=0)
        self._usual_logs[:] = usual - np.log(np.exp(usual[1:-1]).sum() / self._span)
        scatter = len(logs) * logs.var(axis=0) + _GUESS_WORTH * _GUESSED_VARIETY**2
        self._log_precisions[:] = (len(logs) + _GUESS_WORTH) / scatter
