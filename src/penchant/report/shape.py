"""Plots of the data's shape: its values, its long tails and its emptiness."""

from typing import Any, Literal

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.ticker import LogLocator, NullFormatter

from penchant.arrays import Array, Longs
from penchant.errors import SettingError
from penchant.evaluation.split import as_interactions
from penchant.report.charts import (
    BLUE,
    GREY,
    MUTED,
    Chart,
    NothingToPlotError,
    new_chart,
    percent,
    percents,
    row_noun,
    short_number,
    short_numbers,
)
from penchant.reporting import counted

Side = Literal["user", "item"]
_MOST_BARS, _MOST_LABELS = 21, 12
_CELLS = 60


def histogram(data: Any) -> Chart:
    """How often each rating was given, or for purchases and plays how large the counts are."""
    data = as_interactions(data)
    levels, shares = data.values.levels, data.level_counts / max(len(data), 1)
    if data.kind == "ratings":
        caption = (
            f"The mean is {data.mean:.2f} and the commonest rating is {levels[shares.argmax()]:g}. "
            f"Those in blue, {percent(shares[levels >= data.liked_from].sum())} of all, count as liked."
        )
        chart, axes = new_chart(data, "The ratings", caption, x="rating", y="share of ratings")
        if len(levels) > _MOST_BARS:
            shares, edges = np.histogram(levels, _MOST_BARS - 1, weights=shares)
            levels = (edges[:-1] + edges[1:]) / 2
        elif len(levels) <= _MOST_LABELS:
            axes.set_xticks(levels, [f"{level:.3g}" for level in levels])
        width = 0.85 * (np.diff(levels).min() if len(levels) > 1 else 1)
        bars = axes.bar(levels, shares, width, color=[BLUE if level >= data.liked_from else GREY for level in levels])
    else:
        if np.count_nonzero(shares) < 2:
            raise NothingToPlotError("Every pick has the same count, so there is no histogram to draw.")
        caption = (
            "A pick's count is all its units or plays, added up. Half have a count of "
            f"{levels[np.searchsorted(shares.cumsum(), 0.5)]:,.6g} or less, and the largest is {levels[-1]:,.10g}."
        )
        chart, axes = new_chart(data, "The size of a pick", caption, x="count", y="share of picks")
        bands, names = size_bands(levels, 6)
        bars = axes.bar(range(len(names)), np.bincount(bands, shares), 0.85, color=BLUE, tick_label=names)
        axes.tick_params(axis="x", labelsize=8.5)
    if len(bars) <= _MOST_LABELS:
        axes.bar_label(bars, fmt=percent, padding=2, color=MUTED, fontsize=9)
    axes.margins(y=0.1)
    axes.yaxis.set_major_formatter(percents())
    return chart


def long_tail(data: Any, side: Side = "item") -> Chart:
    """Each item's or user's number of rows, from the largest down."""
    data, is_items = as_interactions(data), check_side(side) == "item"
    counts, noun = data.item_counts if is_items else data.user_counts, row_noun(data)
    counts = np.sort(counts[counts > 0])[::-1]
    head = int(np.searchsorted(counts.cumsum(), len(data) / 2)) + 1
    quality = "popular" if is_items else "active"
    caption = (
        f"The most {quality} {percent(head / len(counts))} of {side}s (darker) account for half of all {noun}s. "
        f"The median {side} has {counted(int(np.median(counts)), noun)} and the top one {counts[0]:,}."
    )
    x = f"{side}s, from the most {quality} down"
    chart, axes = new_chart(data, f"The long tail of {side}s", caption, x=x, y=f"{noun}s (log scale)")
    ranks = np.concatenate([np.geomspace(1, len(counts), 150), np.linspace(1, len(counts), 150), [head]])
    ranks = np.unique(ranks.round().astype(int))
    heights, floor = counts[ranks - 1], 0.7 * counts[-1]
    axes.fill_between(ranks, floor, heights, color=BLUE, alpha=0.12, linewidth=0)
    axes.fill_between(ranks, floor, heights, where=ranks <= head, color=BLUE, alpha=0.4, linewidth=0)
    axes.plot(ranks, heights, color=BLUE)
    axes.set(yscale="log", ylim=(floor, 1.5 * counts[0]))
    axes.margins(x=0.01)
    axes.locator_params(axis="x", integer=True)
    axes.yaxis.set_major_locator(LogLocator(subs=(1,) if counts[0] > 300 * floor else (1, 2, 5)))
    axes.yaxis.set_minor_formatter(NullFormatter())
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(short_numbers())
    return chart


def sparsity(data: Any) -> Chart:
    """The table of users by items from afar, with both in order of activity."""
    data = as_interactions(data)
    (user_cells, heights), (item_cells, widths) = _cells(data.user_counts), _cells(data.item_counts)
    filled = np.zeros(len(heights) * len(widths))
    for first, rows in data.chunks():
        cells = user_cells[first:][rows.rows] * len(widths) + item_cells[rows.columns]
        filled += np.bincount(cells, minlength=len(filled))
    shares = filled.reshape(len(heights), -1) / np.outer(heights, widths)
    caption = (
        f"{percent(len(data) / (heights.sum() * widths.sum()))} of the pairs of a user and an item have a "
        f"{row_noun(data)}. In the corner where the most active users meet the most popular items, "
        f"{percent(shares[0, 0])} do. Each shade darker is several times fuller."
    )
    x, y = "items, from the most popular down", "users, from the most active down"
    chart, axes = new_chart(data, "How full the table is", caption, x=x, y=y, grid=None)
    image = axes.imshow(
        np.ma.masked_equal(shares, 0),
        cmap=LinearSegmentedColormap.from_list("blues", ["#f1f5fd", "#9db7f0", BLUE, "#0d1f4f"]),
        norm=LogNorm(shares[shares > 0].min() / 2, 1),
        extent=(0, int(widths.sum()), int(heights.sum()), 0),
        aspect="auto",
        interpolation="none",
    )
    scale = chart.colorbar(image, format=percents(), pad=0.03)
    scale.ax.tick_params(which="both", length=0, labelcolor=MUTED)
    scale.ax.minorticks_off()
    scale.ax.spines[:].set_visible(False)
    axes.locator_params(integer=True, nbins=6)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(short_numbers())
    return chart


def size_bands(sizes: Array, most: int) -> tuple[Longs, list[str]]:
    """Each size's band, and the names of the bands. They widen geometrically, and none is empty."""
    lowest = max(float(sizes.min()), 1)
    steps = np.geomspace(lowest, max(sizes.max(), lowest), most + 1)[1:-1]
    edges = np.unique([np.ceil(float(f"{step:.1g}")) for step in steps])
    used, bands = np.unique(np.searchsorted(edges, sizes, side="right"), return_inverse=True)
    rounded = [[_roughly(end(sizes[bands == band])) for end in (np.min, np.max)] for band in range(len(used))]
    return bands, ["\N{EN DASH}".join(dict.fromkeys(ends)) for ends in rounded]


def check_side(side: Side) -> Side:
    if side not in ("user", "item"):
        raise SettingError(f"side must be 'user' or 'item', not {side!r}.")
    return side


def _roughly(size: float) -> str:
    return short_number(size if size < 1000 else float(f"{size:.2g}"))


def _cells(counts: Longs) -> tuple[Longs, Longs]:
    """Each user's or item's cell along one side of the picture, and how many share each cell."""
    present = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    cells = np.zeros(len(counts), np.int64)
    cells[present] = np.arange(len(present)) * min(_CELLS, len(present)) // len(present)
    return cells, np.bincount(cells[present])
