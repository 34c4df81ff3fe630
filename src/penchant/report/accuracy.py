"""Plots of how a model did in its trial."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
import polars as pl

from penchant.data.pairs import Pairs
from penchant.errors import SettingError
from penchant.evaluation.exams import HeldOut
from penchant.evaluation.table import figure
from penchant.evaluation.tally import Tally
from penchant.models.lists import ListRules, make_lists
from penchant.report.charts import (
    BLUE,
    GREY,
    INK,
    MUTED,
    Chart,
    NothingToPlotError,
    label,
    new_chart,
    percent,
    percents,
    row_noun,
)
from penchant.report.shape import Side, check_side, size_bands
from penchant.report.trials import RUBRIC, Trial
from penchant.reporting import counted

_NAMES = {"rmse": "RMSE", "ndcg": f"nDCG@{RUBRIC.n}", "recall": f"recall@{RUBRIC.n}"}
_BANDS, _CALIBRATION_GROUPS = 6, 20
_FEWEST_ROWS, _LEAST_SHARE = 20, 0.01
_FEWEST_USERS = 20
_SIGNIFICANT = 0.05


def ladder(trial: Trial, metric: Literal["rmse", "ndcg"] | None = None) -> Chart:
    """The model among simpler ones, with 95% intervals. By default in RMSE, if it predicts ratings."""
    metric = metric or ("rmse" if trial.model.rates else "ndcg")
    if metric not in ("rmse", "ndcg"):
        raise SettingError(f"metric must be 'rmse' or 'ndcg', not {metric!r}.")
    columns = {"figure": metric, "low": f"{metric}_low", "high": f"{metric}_high", "p": f"{metric}_p"}
    table = trial.results.select("model", "lists", **columns).drop_nulls("figure")
    rows = table.sort("figure", descending=metric == "rmse", maintain_order=True).rows(named=True)
    if (own := next((row for row in rows if row["model"] == trial.name), None)) is None:
        raise NothingToPlotError(f"The {_NAMES[metric]} of {trial.name} could not be measured on these rows.")
    if metric == "rmse":
        heading, meaning = "How close the predictions come", "RMSE is the typical miss in a rating."
    else:
        heading = "How good the lists are"
        wanted = "liked" if trial.test.kind == "ratings" else "picked"
        meaning = (
            f"A list scores 1 if it starts with the hidden items, new to them, that its user {wanted}. "
            f"This is the mean of {counted(own['lists'], 'list')}."
        )
    caption = f"{meaning} {_standing(_short_name(trial), own, rows)} Lines are 95% intervals."
    if metric == "ndcg" and trial.model.scorer.lists_by_rating and own is not rows[-1]:
        caption += " Lists ordered by predicted rating often lose, because they favour obscure items."
    chart, axes = new_chart(trial.model.data, heading, caption, x=_axis_name(metric), grid="x")
    for place, row in enumerate(rows):
        colour, reach = BLUE if row is own else GREY, row["high"] or row["figure"]
        axes.plot([row["low"] or row["figure"], reach], [place, place], color=colour, linewidth=2.5)
        axes.plot(row["figure"], place, "o", color=BLUE if row is own else MUTED, markersize=7)
        text = f"{row['figure']:.4f}"
        axes.annotate(text, (row["figure"], place), (0, 8), textcoords="offset points", ha="center", color=INK)
    axes.set_yticks(range(len(rows)), [label(row["model"], 24) for row in rows], color=INK)
    axes.set_ylim(-0.6, len(rows) - 0.3)
    axes.margins(x=0.1)
    axes.locator_params(axis="x", nbins=6)
    return chart


def error_by_activity(trial: Trial, side: Side = "user") -> Chart:
    """Accuracy by how many training rows the user or the item had, beside the baseline's or popularity's."""
    model, is_users = trial.model, check_side(side) == "user"
    data, test = model.data, replace(trial.test, log=None)
    metric, reference = ("rmse", "baseline") if model.rates else ("ndcg" if is_users else "recall", "popular")
    pairs = Pairs.of(test, within=data)
    counts, positions = (data.user_counts, pairs.users) if is_users else (data.item_counts, pairs.items)
    bands, names = size_bands(np.where(positions >= 0, counts[positions], 0), _BANDS)
    rubric, found = replace(RUBRIC, lists=not model.rates), []
    for band in np.flatnonzero(np.bincount(bands) >= max(_FEWEST_ROWS, _LEAST_SHARE * len(bands))):
        exam = HeldOut(test.select(bands == band))
        own, other = (exam.sat_by(each, rubric) for each in (model, trial.models[reference]))
        tally = own.get(metric, Tally())
        if np.count_nonzero(tally.weights) >= _FEWEST_USERS and (bounds := tally.interval()):
            low, high = np.sqrt(bounds) if metric == "rmse" else bounds
            found.append((names[band], figure(own, metric), low, high, figure(other, metric)))
    if len(found) < 2:
        raise NothingToPlotError(f"Too few held-out rows differ in their {side}'s activity.")
    names, figures, lows, highs, references = map(list, zip(*found, strict=True))
    noun = row_noun(data)
    caption = (
        f"{_NAMES[metric]} is {figures[0]:.3f} for {side}s with {names[0]} {noun}s to learn from, and "
        f"{figures[-1]:.3f} for those with {names[-1]}. The band is a 95% interval."
    )
    if metric == "recall":
        caption += " Recall is the share of a user's hidden picks of such items that their list holds."
    heading = f"{'Error' if model.rates else 'Lists'} by {'user activity' if is_users else 'item popularity'}"
    chart, axes = new_chart(data, heading, caption, x=f"the {side}'s {noun}s in training", y=_axis_name(metric))
    places = range(len(names))
    if reference != trial.name:
        axes.plot(places, references, "o--", color=GREY, markersize=4, label=reference)
    axes.fill_between(places, lows, highs, color=BLUE, alpha=0.12, linewidth=0)
    axes.plot(places, figures, "o-", color=BLUE, markersize=5, label=label(_short_name(trial)))
    axes.set_xticks(places, names)
    axes.legend(frameon=False, labelcolor=MUTED)
    return chart


def calibration(trial: Trial) -> Chart:
    """Predicted against true ratings. For a model that only ranks, how often each place in a list was right."""
    if len(trial.test) < 2 * _FEWEST_ROWS:
        raise NothingToPlotError("There are too few held-out rows to judge calibration by.")
    return _of_ratings(trial) if trial.model.rates else _of_places(trial)


def _of_ratings(trial: Trial) -> Chart:
    groups = min(_CALIBRATION_GROUPS, len(trial.test) // _FEWEST_ROWS)
    rows = trial.model.predict(trial.test).select("prediction", truth=pl.Series(trial.test.values.exact()))
    means = rows.group_by(group=(pl.col("prediction").rank("min").cast(pl.Int64) - 1) * groups // len(rows)).mean()
    predicted, true = means.sort("group").select("prediction", "truth").to_numpy().T
    lean = float((rows["prediction"] - rows["truth"]).to_numpy().mean())
    caption = (
        "Each dot is a group of hidden ratings with like predictions. On the dashed line, a prediction means what it "
        f"says. The widest gap is {np.abs(predicted - true).max():.2f}, and overall the model predicts "
        f"{abs(lean):.3f} too {'high' if lean > 0 else 'low'}."
    )
    chart, axes = new_chart(
        trial.model.data, "Calibration", caption, x="predicted rating", y="mean true rating", grid="both"
    )
    axes.axline((predicted[0], predicted[0]), slope=1, color=GREY, linestyle="--", linewidth=1)
    axes.plot(predicted, true, "o", color=BLUE, markersize=6)
    return chart


def _of_places(trial: Trial) -> Chart:
    scorer, width = trial.model.scorer, len(trial.model.data.items)
    pairs = scorer.masked(Pairs.of(trial.test, within=scorer.data))
    pairs = pairs.take((pairs.users >= 0) & (pairs.items >= 0) & (trial.test.values.exact() >= scorer.data.liked_from))
    if not len(users := np.unique(pairs.users)):
        raise NothingToPlotError("No held-out row has a user and an item that the model knows.")
    users = users[:: len(users) // (2 * (RUBRIC.max_users or 1)) + 1]
    lists = make_lists(scorer, users, ListRules(2 * RUBRIC.n, scorer.placed_items)).items
    wanted = pairs.users.astype(np.int64) * width + pairs.items
    hits = (np.isin(users[:, None].astype(np.int64) * width + lists, wanted) & (lists >= 0)).mean(axis=0)
    caption = (
        f"The first item in a list was among the user's hidden picks {percent(hits[0])} of the time, and the last "
        f"{percent(hits[-1])}, over {counted(len(users), 'user')}. The better the order, the faster the bars fall."
    )
    chart, axes = new_chart(scorer.data, "Hits by place in the list", caption, x="place", y="share of lists")
    axes.bar(np.arange(len(hits)) + 1, hits, 0.8, color=BLUE)
    axes.set_xticks([1, *range(5, len(hits) + 1, 5)])
    axes.yaxis.set_major_formatter(percents())
    return chart


def _standing(name: str, own: dict[str, Any], worst_first: list[dict[str, Any]]) -> str:
    """The paired test against the best of the others, in words."""
    rival = next(row for row in reversed(worst_first) if row is not own)
    if rival["p"] is None or rival["p"] >= _SIGNIFICANT:
        return f"A paired test cannot tell {name} from {rival['model']}, the best of the others."
    verdict = "ahead of" if worst_first[-1] is own else "behind"
    return f"A paired test puts {name} {verdict} {rival['model']}, the best of the others."


def _short_name(trial: Trial) -> str:
    """Without its settings, unless a simpler model has the same name."""
    name = trial.model.model.name
    return trial.name if name in trial.models else name


def _axis_name(metric: str) -> str:
    return f"{_NAMES[metric]} ({'lower' if metric == 'rmse' else 'higher'} is better)"
