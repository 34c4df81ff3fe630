"""What every plot shares: a figure that knows what it shows, the house style, and the words for the data."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from penchant.arrays import Array
from penchant.data.interactions import Interactions
from penchant.errors import DataError
from penchant.reporting import printable

BLUE, ORANGE, GREY, INK, MUTED, RULE = "#2857c5", "#d9730d", "#aab1bd", "#1c1f24", "#5d6470", "#e6e7e4"
PALETTE = (BLUE, ORANGE, "#1b9470", "#c2417f", "#7a55c7", "#4fb0dc")
_HALF, _WIDE = (6.0, 3.4), (12.4, 6.4)
_SVG = {
    "svg.fonttype": "none",
    "svg.hashsalt": "penchant",
    "svg.image_inline": True,
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
}


class NothingToPlotError(DataError):
    """The data or the model lacks what a plot needs. A report leaves that plot out."""


class Chart(Figure):
    """A Matplotlib figure, with a heading and a sentence on what it shows."""

    heading = ""
    caption = ""
    wide = False

    def svg(self) -> bytes:
        """The drawing alone. Its text stays text, so the viewer's fonts supply any script."""
        drawing = io.BytesIO()
        with matplotlib.rc_context(_SVG), any_script():  # type: ignore[arg-type]
            self.savefig(drawing, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        return drawing.getvalue()

    def _repr_svg_(self) -> str:
        return self.svg().decode()


def new_chart(
    data: Interactions, heading: str, caption: str, *, x: str = "", y: str = "", grid: Any = "y", wide: bool = False
) -> tuple[Chart, Axes]:
    """An empty chart about this data. A picture travels without its page, so each says if the data is simulated."""
    chart = Chart(_WIDE if wide else _HALF, layout="constrained")
    chart.heading, chart.caption, chart.wide = heading, caption, wide
    axes = chart.add_subplot(axisbelow=True)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(GREY)
    axes.tick_params(which="both", length=0, pad=5, labelcolor=MUTED, labelsize=10)
    axes.set_xlabel(x, color=MUTED, labelpad=6)
    axes.set_ylabel(y, color=MUTED, labelpad=6)
    if grid:
        axes.grid(axis=grid, color=RULE)
    if data.simulated:
        axes.set_title("simulated data", loc="right", fontsize=8, color=MUTED, style="italic")
    return chart, axes


@contextmanager
def any_script() -> Iterator[None]:
    """Lay out titles in scripts that Matplotlib's own font lacks, without a warning for each letter."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def label(text: str, longest: int = 36) -> str:
    """Someone's text, cut to length, which Matplotlib will show and not typeset."""
    text = printable(text).translate({0xFFFE: None, 0xFFFF: None})
    return (text if len(text) <= longest else text[: longest - 1].rstrip() + "…").replace("$", r"\$")


def item_names(data: Interactions, items: Array) -> list[str]:
    """Titles, or ids where there are none."""
    titles = data.titles
    return [(titles is not None and titles[item]) or f"item {data.items.text[item]}" for item in items.tolist()]


def row_noun(data: Interactions) -> str:
    return "rating" if data.kind == "ratings" else "pick"


def percent(share: float) -> str:
    """With as many places as it takes not to round a small share to nothing."""
    return f"{share:.0%}" if share >= 0.1 or not share else f"{100 * share:.2g}%"


def short_number(number: float) -> str:
    size, suffix = next((each for each in ((1e6, "M"), (1e3, "k")) if abs(number) >= each[0]), (1, ""))
    return f"{float(f'{number / size:.3g}'):g}{suffix}"


def short_numbers() -> FuncFormatter:
    return FuncFormatter(lambda number, _: short_number(number))


def percents() -> FuncFormatter:
    return FuncFormatter(lambda share, _: f"{100 * share:.3g}%")
