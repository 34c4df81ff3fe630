"""The plots, gathered on one page that needs no network and runs no script."""

from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import jinja2
import matplotlib.style
import numpy as np

from penchant import __version__, registry
from penchant.data.interactions import Interactions
from penchant.data.summary import summarise
from penchant.errors import DataError, SettingError
from penchant.evaluation.evaluate import Candidate
from penchant.evaluation.split import as_interactions
from penchant.files import PathLike, check_writable, replacing
from penchant.models.recommender import Recommender
from penchant.report import accuracy, factors, shape, timelines, training
from penchant.report.charts import Chart, NothingToPlotError, percent, row_noun
from penchant.report.samples import sample_lists
from penchant.report.trials import MOST_ROWS, Trial, trial
from penchant.reporting import fact_text, printable, progress
from penchant.threads import using_threads

Plot = Callable[..., Chart]
_FACTORS_SHOWN = 4
_LONGEST_TEXT = 600


def write(data: Any, path: PathLike, model: Candidate | None = None, **options: Any) -> None:
    """Save the report as one HTML file. The options are those of `html`."""
    check_writable(path)
    page = html(data, model, **options)
    with replacing(path) as draft:
        draft.write_text(page, "utf-8", "replace")


def html(
    data: Any,
    model: Candidate | None = None,
    *,
    title: str | None = None,
    split: str | None = None,
    test: Any = None,
    max_rows: int = MOST_ROWS,
    seed: int = 0,
    threads: int | None = None,
) -> str:
    """A report on the data, and on a model if one is given: fitted, or to be trained. See `trial` for the options."""
    data = as_interactions(data)
    if not len(data):
        raise DataError("There is nothing to report on: the data has no ratings or purchases.")
    if model is None and (split is not None or test is not None):
        raise SettingError("A split or a test set measures a model. Give one with --model.")
    parts: dict[str, Any] = {"model": None, "simulated": data.simulated}
    with using_threads(threads), matplotlib.style.context("default"):
        if isinstance(model, Recommender):
            data, model = _sharing_titles(data, model)
        if model is not None:
            tried = None
            # A lone row cannot be split, and the rest of the report is still worth having.
            if split is not None or test is not None or len(data) > 1:
                tried = trial(data, model, split=split, test=test, max_rows=max_rows, seed=seed)
            parts["trained_here"] = tried is not None and not isinstance(model, Recommender)
            if not isinstance(model, Recommender):
                model = tried.model if tried else registry.model(model).fit(data, seed=seed)
            parts |= _about_model(model, tried) | {"simulated": data.simulated or model.data.simulated}
        parts |= _about_data(data)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("penchant.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"text": lambda text: printable(str(text)[:_LONGEST_TEXT]), "number": fact_text}
    default_title = "Ratings" if data.kind == "ratings" else "Purchases and plays"
    return environment.get_template("report.html").render(parts, title=title or default_title, version=__version__)


def _about_data(data: Interactions) -> dict[str, Any]:
    facts = summarise(data)
    users, items = (int(np.count_nonzero(counts)) for counts in (data.user_counts, data.item_counts))
    tiles = {f"{row_noun(data)}s": f"{len(data):,}"}
    for name, count in {"users": users, "items": items}.items():
        tiles[name if count == facts[name] else f"{name} with a {row_noun(data)}, of {facts[name]:,}"] = f"{count:,}"
    if data.kind == "ratings":
        tiles["mean rating, from {:g} to {:g}".format(*data.scale)] = f"{data.mean:.2f}"
    if "orders" in facts:
        tiles["orders"] = f"{facts['orders']:,}"
    if "share_of_repeats" in facts:
        tiles["of purchases are repeats"] = percent(facts["share_of_repeats"])
    tiles["of the table is filled"] = percent(len(data) / (users * items))
    plots: list[Plot] = [shape.histogram, shape.sparsity, shape.long_tail, partial(shape.long_tail, side="user")]
    plots += [timelines.activity_by_date, timelines.rating_by_date, timelines.rating_by_item_age]
    return {"facts": facts, "tiles": tiles, "noun": row_noun(data), "data_charts": _drawn(data, *plots)}


def _about_model(model: Recommender, tried: Trial | None) -> dict[str, Any]:
    # A model without vectors borrows the map of a simpler one, which the caption names.
    fitted = [model, *(tried.models.values() if tried else ())]
    mapped = next((each for each in fitted if (found := each.scorer.vectors()) and found[1].shape[1] > 1), model)
    ends = [partial(factors.factor_ends, factor=factor + 1) for factor in range(_FACTORS_SHOWN)]
    measures: list[Plot] = [
        *(partial(accuracy.ladder, metric=metric) for metric in ("rmse", "ndcg")),
        *(partial(accuracy.error_by_activity, side=side) for side in ("user", "item")),
        accuracy.calibration,
    ]
    insides: list[Plot] = [
        training.learning_curve,
        training.blend_weights,
        partial(training.blend_weights, head="lists"),
    ]
    return {
        "model": model,
        "trial": tried,
        "taste_charts": _drawn(mapped, factors.item_map, *ends),
        "model_charts": (_drawn(tried, *measures) if tried else []) + _drawn(model, *insides),
        "samples": sample_lists(model),
    }


def _drawn(subject: Any, *plots: Plot) -> list[dict[str, Any]]:
    """Those of the plots that suit their subject, as the template wants them."""
    drawn = []
    for plot in plots:
        with suppress(NothingToPlotError), progress("drawing"):
            chart = plot(subject)
            image = b64encode(chart.svg()).decode()
            drawn.append({"heading": chart.heading, "caption": chart.caption, "wide": chart.wide, "image": image})
    return drawn


def _sharing_titles(data: Interactions, model: Recommender) -> tuple[Interactions, Recommender]:
    """Whichever of the two lacks a catalogue takes the other's."""
    known = model.data
    if known.kind != data.kind:
        raise DataError(f"The model holds {known.kind} data, but this was read as {data.kind}. Use --kind.")
    if known.catalogue is None and data.catalogue is not None:
        model = replace(model, scorer=replace(model.scorer, data=replace(known, catalogue=data.catalogue)))
    borrowed = {name: getattr(known, name) for name in ("catalogue", "user_attributes") if getattr(data, name) is None}
    return replace(data, **borrowed), model
