"""Plots of what a model's vectors have found out about the items."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from penchant.arrays import Array, Doubles, Longs
from penchant.data.interactions import Interactions
from penchant.models.recommender import Recommender
from penchant.report.charts import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    RULE,
    Chart,
    NothingToPlotError,
    any_script,
    item_names,
    label,
    new_chart,
    percent,
    row_noun,
)

_WELL_KNOWN = 300
_MOST_USERS = 50_000
_MOST_LABELS = 60
_AT_EACH_END = 6


@dataclass(frozen=True)
class Factors:
    """The best-known items, on the axes along which users disagree most about them.

    Training leaves a model's factors in no order and at any rotation, so these are the principal axes of its scores.
    """

    items: Longs
    places: Doubles
    """A row for each item and a column for each axis, in standard deviations."""
    shares: Doubles
    """The part of the variance that lies along each axis."""

    @classmethod
    def of(cls, model: Recommender, needed: int) -> Factors:
        if (vectors := model.scorer.vectors()) is None:
            raise NothingToPlotError(f"This {model.model.name} model has no factors. Try svd or implicit-als.")
        counts, users = model.data.item_counts, np.flatnonzero(model.scorer.known_users)
        items = np.argsort(-counts, kind="stable")[: min(_WELL_KNOWN, np.count_nonzero(counts))]
        tastes = _centred(vectors[0][users[:: len(users) // _MOST_USERS + 1]])
        axes, spreads, _ = np.linalg.svd(
            _centred(vectors[1][items]) @ np.transpose(np.linalg.qr(tastes, "r")), full_matrices=False
        )
        found = np.count_nonzero(spreads > 1e-5 * spreads.max(initial=0))
        if not 1 <= needed <= found:
            raise NothingToPlotError(f"This {model.model.name} model has no factor {needed}: it found {found}.")
        # An axis has no sign of its own. Point each towards its most extreme item.
        signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
        return cls(items, axes * signs * len(items) ** 0.5, spreads**2 / (spreads**2).sum())


def item_map(model: Recommender) -> Chart:
    """The best-known items on the two leading factors."""
    data, factors = model.data, Factors.of(model, 2)
    caption = (
        f"The {len(factors.items)} best-known items, as {model.model.name} places them. Items that lie close together "
        f"appeal to the same people, and a larger dot has more {row_noun(data)}s. These two factors hold "
        f"{percent(factors.shares[:2].sum())} of the differences in taste that the model finds among these items."
    )
    chart, axes = new_chart(data, "A map of taste", caption, x="factor 1", y="factor 2", grid=None, wide=True)
    points, fame = factors.places[:, :2], data.item_counts[factors.items] / data.item_counts.max()
    genres = np.array([next(iter(each), "") for each in _genres(data, factors.items)])
    common = [genre for genre, _ in Counter(genres[genres != ""].tolist()).most_common(len(PALETTE))]
    groups = [(genres == genre, colour) for genre, colour in zip(common, PALETTE, strict=False)]
    dots = [
        axes.scatter(
            points[chosen, 0], points[chosen, 1], 16 + 110 * fame[chosen], color=colour, alpha=0.55, linewidths=0
        )
        for chosen, colour in [(~np.isin(genres, common), GREY if common else BLUE), *groups]
    ]
    if common:
        names = [*(label(genre, 18) for genre in common), "other"]
        chart.legend(
            [*dots[1:], dots[0]], names, loc="outside upper left", ncols=len(names), frameon=False, handletextpad=0.1
        )
    for line in (axes.axhline, axes.axvline):
        line(0, color=RULE, zorder=0)
    axes.spines["bottom"].set_visible(False)
    axes.set(xticks=[], yticks=[])
    axes.margins(0.07, 0.05)
    first = np.argsort(-(0.3 + np.hypot(*points.T)) * fame**0.5, kind="stable")
    _name_points(chart, axes, points[first], item_names(data, factors.items[first]))
    return chart


def factor_ends(model: Recommender, factor: int = 1) -> Chart:
    """The well-known items at the two ends of a factor, counted from 1."""
    data, factors = model.data, Factors.of(model, factor)
    places = factors.places[:, factor - 1]
    order, each = np.argsort(places, kind="stable"), min(_AT_EACH_END, len(places) // 2)
    shown = np.concatenate([order[:each], order[-each:]])
    caption = f"It holds {percent(factors.shares[factor - 1])} of the differences in taste among the best-known items."
    tenth = max(len(order) // 10, each)
    for colour, end in {"blue": order[-tenth:], "orange": order[:tenth]}.items():
        if genre := _typical_genre(data, factors.items[end], factors.items):
            caption += f" The {colour} end leans to {genre}."
    chart, axes = new_chart(data, f"The two ends of factor {factor}", caption, grid=None)
    rows = np.arange(2 * each) + 0.5 * (np.arange(2 * each) >= each)
    axes.barh(rows, places[shown], 0.7, color=[ORANGE] * each + [BLUE] * each, alpha=0.85)
    for row, place, name in zip(rows, places[shown], item_names(data, factors.items[shown]), strict=True):
        offset, side = (-6, "right") if place > 0 else (6, "left")
        axes.annotate(
            label(name, 34 if name.isupper() else 42),
            (0, row),
            (offset, 0),
            textcoords="offset points",
            ha=side,
            va="center",
            color=INK,
            size=9.5,
        ).set_in_layout(False)
    axes.set_xlim(-np.abs(places).max(), np.abs(places).max())
    axes.margins(y=0.01)
    axes.set_axis_off()
    return chart


def _name_points(chart: Chart, axes: Axes, points: Doubles, names: list[str]) -> None:
    """Name the points in turn, passing over any whose name would cover another."""
    with any_script():
        chart.draw_without_rendering()
        taken: list[Bbox] = []
        for point, name in zip(points[: 3 * _MOST_LABELS], names, strict=False):
            # Measuring text is slow, so first see whether the place above the point is free at all.
            across, up = axes.transData.transform(point)
            if len(taken) == _MOST_LABELS or Bbox.from_bounds(across, up + 10, 1, 1).count_overlaps(taken):
                continue
            text = axes.annotate(
                label(name, 34), tuple(point), (0, 6), textcoords="offset points", ha="center", color=INK, size=9
            )
            text.set_in_layout(False)
            box = text.get_window_extent()
            if box.x0 < axes.bbox.x0 or box.x1 > axes.bbox.x1:
                text.set_horizontalalignment("left" if box.x0 < axes.bbox.x0 else "right")
                box = text.get_window_extent()
            box = box.padded(3, 5)
            if box.count_overlaps(taken):
                text.remove()
            else:
                text.set_bbox({"facecolor": "white", "alpha": 0.65, "linewidth": 0, "pad": 0.5})
                axes.plot(*point, ".", color=INK, markersize=3)
                taken.append(box)


def _genres(data: Interactions, items: Longs) -> list[list[str]]:
    genres = data.item_details.get_column("genres", default=None)
    return [[] for _ in items] if genres is None else [each or [] for each in genres.gather(items).to_list()]


def _typical_genre(data: Interactions, some: Longs, everything: Longs) -> str | None:
    """The genre whose share of these items most exceeds its share of all, if by much."""
    here, overall = (Counter(genre for each in _genres(data, items) for genre in each) for items in (some, everything))
    excess = {genre: count / len(some) - overall[genre] / len(everything) for genre, count in here.items()}
    return max((genre for genre in excess if excess[genre] > 0.2), key=excess.__getitem__, default=None)


def _centred(vectors: Array) -> Doubles:
    return np.asarray(vectors - vectors.mean(axis=0, dtype=np.float64))
