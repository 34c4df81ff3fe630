"""Plots of the data over time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from penchant.arrays import Array, Doubles, Longs
from penchant.data.interactions import CHUNK_ROWS, Interactions
from penchant.data.lines import DAY
from penchant.data.summary import is_dated
from penchant.evaluation.split import as_interactions
from penchant.report.charts import BLUE, GREY, Chart, NothingToPlotError, new_chart, percent, short_numbers
from penchant.threads import spans

_MOST_PERIODS = 80
_YEAR = 365.25 * DAY
_PERIODS = {"minute": 60, "hour": 3600, "day": DAY, "week": 7 * DAY, "30 days": 30 * DAY, "quarter": 91 * DAY}
_ENOUGH_RATINGS = 30

Rows = Iterable[tuple[Array, Longs, Doubles]]
"""Items, times and values, a chunk at a time."""


@dataclass(frozen=True)
class _Periods:
    """Rows counted and summed in equal lengths of time."""

    name: str
    length: int
    starts: Longs
    counts: Doubles
    totals: Doubles

    @classmethod
    def of(cls, rows: Rows, first: int, last: int, *, dated: bool) -> _Periods:
        least = (last - first) // _MOST_PERIODS + 1
        usual = [(name, length) for name, length in _PERIODS.items() if dated and length >= least]
        name, length = usual[0] if usual else (f"{least // DAY:,} days" if dated else "period", least)
        starts = np.arange(first, last + 1, length)
        counts, totals = np.zeros((2, len(starts)))
        for _, times, values in rows:
            counts += np.bincount((times - first) // length, minlength=len(starts))
            totals += np.bincount((times - first) // length, values, len(starts))
        return cls(name, length, starts, counts, totals)

    def ends(self) -> tuple[float, float]:
        """The mean value in the periods that hold the first quarter of the rows, and the last."""
        up_to = self.counts.cumsum() / self.counts.sum()
        early, late = slice(int(np.searchsorted(up_to, 0.25)) + 1), slice(int(np.searchsorted(up_to, 0.75)), None)
        return self.totals[early].sum() / self.counts[early].sum(), self.totals[late].sum() / self.counts[late].sum()

    def draw_means(self, axes: Axes, places: Array, overall: float) -> None:
        shown = self.counts >= min(_ENOUGH_RATINGS, np.median(self.counts[self.counts > 0]))
        means, sizes = self.totals[shown] / self.counts[shown], 10 + 70 * self.counts[shown] / self.counts.max()
        axes.axhline(overall, color=GREY, linestyle="--", linewidth=1)
        axes.plot(places[shown], means, color=BLUE, linewidth=1, alpha=0.5)
        axes.scatter(places[shown], means, sizes, color=BLUE, linewidths=0)


def activity_by_date(data: Any) -> Chart:
    """How many ratings or purchases each period saw."""
    data = as_interactions(data)
    log, noun, dated = data.log, "ratings" if data.kind == "ratings" else "purchases or plays", is_dated(data)
    if log is not None and log.times is not None:
        # A row keeps only the time of the last purchase. The log has them all.
        bought = log.values > 0
        times, noun = log.times[bought], noun if log.orders is None else "order lines"
        span = (int(times.min()), int(times.max())) if len(times) else None
        periods = _Periods.of([(log.items[bought], times, log.values[bought])], *_checked(span), dated=dated)
    else:
        periods = _Periods.of(_rows(data), *_checked(data.time_span), dated=dated)
    busiest, places = int(periods.counts.argmax()), _moments(periods.starts, dated)
    began = np.datetime_as_string(places[busiest], "D" if periods.length >= DAY else "m") if dated else places[busiest]
    caption = (
        f"The busiest {periods.name}, from {began}, saw {periods.counts[busiest]:,.0f} {noun}, or "
        f"{percent(periods.counts[busiest] / periods.counts.sum())} of all. The last bar may be incomplete."
    )
    y = f"{noun} per {periods.name}"
    chart, axes = new_chart(data, "Activity over time", caption, x="" if dated else "time", y=y)
    width = np.timedelta64(int(0.85 * periods.length), "s") if dated else 0.85 * periods.length
    axes.bar(places, periods.counts, width, align="edge", color=BLUE)
    axes.yaxis.set_major_formatter(short_numbers())
    _time_axis(axes, dated)
    return chart


def rating_by_date(data: Any) -> Chart:
    """The mean rating in each period."""
    data = _ratings(data)
    dated = is_dated(data)
    periods = _Periods.of(_rows(data), *_checked(data.time_span), dated=dated)
    caption = (
        "The earliest quarter or so of the ratings average {:.2f}, and the latest {:.2f}. "
        "A larger dot stands for more ratings, and the dashed line is the mean of all."
    ).format(*periods.ends())
    chart, axes = new_chart(data, "Mean rating by date", caption, x="" if dated else "time", y="mean rating")
    periods.draw_means(axes, _moments(periods.starts + periods.length // 2, dated), data.mean)
    _time_axis(axes, dated)
    return chart


def rating_by_item_age(data: Any) -> Chart:
    """The mean rating by the time since the item was first rated."""
    data = _ratings(data)
    (first, last), dated = _checked(data.time_span), is_dated(data)
    born = np.full(len(data.items), last)
    for items, times, _ in _rows(data):
        np.minimum.at(born, items, times)
    ages = ((items, times - born[items], values) for items, times, values in _rows(data))
    periods = _Periods.of(ages, 0, last - first, dated=dated)
    caption = (
        "Ratings of young items average {:.2f}, and those of old items {:.2f} (about a quarter of the ratings each). "
        "Age counts from an item's first rating in this data."
    ).format(*periods.ends())
    unit, length = ("time", 1.0) if not dated else ("years", _YEAR) if last - first > 2 * _YEAR else ("days", DAY)
    x = f"{unit} since the item's first rating"
    chart, axes = new_chart(data, "Mean rating by item age", caption, x=x, y="mean rating")
    periods.draw_means(axes, (periods.starts + periods.length // 2) / length, data.mean)
    return chart


def _rows(data: Interactions) -> Iterator[tuple[Array, Longs, Doubles]]:
    assert data.times is not None
    for first, last in spans(len(data), CHUNK_ROWS):
        rows = slice(first, last)
        yield data.item_codes[rows], data.times.seconds(rows), data.values.exact(rows)


def _checked(span: tuple[int, int] | None) -> tuple[int, int]:
    if span is None or span[0] == span[1]:
        raise NothingToPlotError("This plot needs rows from different times. Name their column with time_column.")
    return span


def _ratings(source: Any) -> Interactions:
    if (data := as_interactions(source)).kind != "ratings":
        raise NothingToPlotError("This plot needs ratings, and the data was read as purchases or plays.")
    return data


def _moments(times: Longs, dated: bool) -> Array:
    return times.astype("datetime64[s]") if dated else times


def _time_axis(axes: Axes, dated: bool) -> None:
    if dated:
        locator = AutoDateLocator(minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, show_offset=False))  # type: ignore[no-untyped-call]
