"""Biases that move with time (Koren 2009, "The BellKor Solution to the Netflix Grand Prize")."""

from dataclasses import dataclass

from penchant.arrays import padded
from penchant.data.interactions import Interactions
from penchant.kernels.user_descent import Penalties
from penchant.models.biases import Biases
from penchant.models.factors.descent import Descent, Factors, penalties_of
from penchant.models.model import Model
from penchant.models.run import Run
from penchant.models.settings import setting
from penchant.models.time.calendar import Calendar, Diary
from penchant.models.time.scorer import TimeScorer

_MOST_RATINGS_WITH_SITTINGS = 30_000_000
_LEAST = 0.5
_PASSES, _PASSES_WITH_VECTORS = 12, 30
"""To settle a user. They do not follow the epochs, so a newcomer is placed as well after a short fit."""


@dataclass(frozen=True, kw_only=True)
class TimeBaseline(Model):
    """User and item biases that change with time: drift, single days, item time bins and rating frequency."""

    name = "time-baseline"
    needs_times = True

    epochs: int = setting(12, "Passes over the ratings.", low=1, search=(5, 40))
    day_length: int | None = setting(None, "A day, in the unit of the data's times.", low=1)
    bins: int = setting(30, "Periods in which an item has its own bias.", low=1, high=200, search=(5, 60))
    sittings: bool | None = setting(None, "Also give ten-minute and one-minute windows their own effects.")
    day_prior: float = setting(22.0, "Shrinks the effect of a day or a sitting.", low=_LEAST, search=(3, 100))
    drift_prior: float = setting(20.0, "Shrinks the drift of a user's bias.", low=_LEAST, search=(2, 200))
    scale_prior: float = setting(10.0, "Shrinks how a user scales the items' biases.", low=_LEAST, search=(2, 200))
    bin_prior: float = setting(150.0, "Shrinks an item's bias in a period.", low=_LEAST, search=(10, 500))
    frequency_prior: float = setting(
        80.0, "Shrinks an item's bias on busy or quiet days.", low=_LEAST, search=(10, 500)
    )

    def train(self, data: Interactions, run: Run) -> TimeScorer:
        return self._train(data, run, Factors())

    def _train(self, data: Interactions, run: Run, factors: Factors) -> TimeScorer:
        sittings = len(data) <= _MOST_RATINGS_WITH_SITTINGS if self.sittings is None else self.sittings
        calendar = Calendar.of(data, day_length=self.day_length, bins=self.bins, sittings=sittings)
        width = padded(factors.count)
        needs = len(data) * (3 + 8 * len(calendar.lengths)) + 16 * width * len(data.users)
        needs += 8 * (width + calendar.item_terms) * len(data.items)
        if day_width := width * factors.by_day:
            run.reserve(needs + 8 * day_width * Diary.expected_windows(data, calendar), "Set day_factors=false.")
        else:
            run.reserve(needs, "Use fewer factors, or svd." if width else "Use baseline.")
        biases, diary = Biases.fit(data, sweeps=2), Diary.of(data, calendar).with_vectors(day_width)
        penalties = {
            "user_bias": biases.user_penalty,
            "item_bias": biases.item_penalty,
            "window": self.day_prior,
            "drift": self.drift_prior,
            "scale": self.scale_prior,
            "time_bin": self.bin_prior,
            "frequency": self.frequency_prior,
        } | factors.penalties
        counts = diary.item_counts(data, calendar)
        descent = Descent.starting(data, run, biases, factors, counts, diary.windows)
        descent.train(run, self.epochs, penalties_of(**penalties))
        scorer = TimeScorer(
            data=data,
            mean=data.mean,
            unit=data.spread,
            calendar=calendar,
            penalties=dict(zip(Penalties._fields, map(float, penalties_of(**penalties)), strict=True)),
            learning_rate=factors.learning_rate,
            passes=_PASSES_WITH_VECTORS if factors.count else _PASSES,
            item_terms=descent.items.terms,
            item_vectors=descent.items.vectors,
            implicit_vectors=descent.implicit,
            day_width=day_width,
            **TimeScorer.user_fields(descent.users, diary),
        )
        # Users fit better once the items have stopped moving, and then agree with their own folded-in histories.
        scorer.settle(descent.users, diary.windows)
        return scorer
