"""Plots of what a model noted while it was trained."""

from typing import Literal

import polars as pl

from penchant.errors import SettingError
from penchant.models.recommender import Recommender
from penchant.report.charts import (
    BLUE,
    GREY,
    MUTED,
    ORANGE,
    Chart,
    NothingToPlotError,
    label,
    new_chart,
    percent,
    percents,
)

_FEWEST_ROWS = 5
_CURVES = {
    "validation_rmse": "RMSE on rows set aside",
    "train_rmse": "RMSE on the training rows",
    "noise": "noise left in the training rows",
    "share_out_of_order": "share of training pairs out of order",
}


def learning_curve(model: Recommender) -> Chart:
    """What the model recorded after each pass over the data."""
    curve = model.learning_curve
    if not len(curve):
        raise NothingToPlotError(f"This {model.model.name} model recorded no learning curve.")
    names = {column: _CURVES.get(column, column.replace("_", " ")) for column in curve.columns if column != "epoch"}
    if "validation_rmse" in names:
        best = curve.sort("validation_rmse", nulls_last=True).row(0, named=True)
        caption = (
            f"On random rows that {model.model.name} set aside to decide when to stop, the error was least after pass "
            f"{best['epoch']:g}. The error on training rows shows how closely it fits them, not how well it predicts."
        )
    else:
        caption = (
            f"How {model.model.name} settled over {len(curve)} passes. This is measured on the training rows, so it "
            "shows whether training has converged, not how well the model predicts."
        )
    chart, axes = new_chart(model.data, "Learning curve", caption, x="passes over the data")
    for column, name in names.items():
        colour = ORANGE if column == "validation_rmse" else BLUE
        axes.plot(curve["epoch"], curve[column], color=colour, label=label(name), marker=".", markersize=4)
    axes.locator_params(axis="x", integer=True)
    axes.legend(frameon=False, labelcolor=MUTED)
    return chart


def blend_weights(model: Recommender, head: Literal["ratings", "lists"] = "ratings") -> Chart:
    """How much each member counts in the blend that predicts ratings, or in the one that orders lists."""
    if head not in ("ratings", "lists"):
        raise SettingError(f"head must be 'ratings' or 'lists', not {head!r}.")
    table, column = ("members", "weight") if head == "ratings" else ("list_members", "share")
    if not isinstance(members := model.details.get(table), pl.DataFrame):
        raise NothingToPlotError(f"This {model.model.name} model has no blend for {head}.")
    members = members.drop_nulls(column).sort(column, maintain_order=True)
    names, weights = members["member"].to_list(), members[column].to_list()
    if head == "ratings":
        x = "weight"
        lead = f"{names[-1]} counts most" if len(names) > 1 else f"{names[-1]} is the only one"
        caption = f"Of the members that predict ratings, {lead}. The blender is {model.details['blender']}."
        if weights[0] < 0:
            caption += " A negative weight corrects the other members."
    else:
        x = "share of the movement in scores"
        caption = f"How far each member moves scores within a list; {names[-1]} leads with {percent(weights[-1])}."
    chart, axes = new_chart(model.data, f"Inside the blend for {head}", caption, x=x, grid="x")
    colours = [BLUE if weight >= 0 else GREY for weight in weights]
    bars = axes.barh(range(len(names)), weights, 0.65, color=colours, tick_label=[label(name, 28) for name in names])
    axes.bar_label(bars, fmt=percent if head == "lists" else "%.2f", padding=4, color=MUTED, fontsize=9)
    if head == "lists":
        axes.xaxis.set_major_formatter(percents())
    axes.margins(x=0.14)
    spare = max(_FEWEST_ROWS - len(names), 0) / 2
    axes.set_ylim(-0.6 - spare, len(names) - 0.4 + spare)
    return chart
