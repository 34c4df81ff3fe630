"""A model beside simpler ones, on rows that none of them has seen: the source of a report's accuracy figures."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from penchant import registry
from penchant.data.interactions import Interactions
from penchant.data.read import options_like, read
from penchant.errors import SettingError
from penchant.evaluation.evaluate import Candidate
from penchant.evaluation.exams import HeldOut
from penchant.evaluation.jobs import with_probe
from penchant.evaluation.marking import Rubric
from penchant.evaluation.plans import plan_test, probe_for, two_way
from penchant.evaluation.split import as_interactions, generator
from penchant.evaluation.table import Entry, results_table
from penchant.models.recommender import Recommender
from penchant.report.charts import row_noun
from penchant.reporting import counted, tracked
from penchant.threads import using_threads

MOST_ROWS = 2_000_000
RUBRIC = Rubric(max_users=2_000, repeats=False)
_RATERS, _RANKERS = ("mean", "item-mean", "baseline", "svd"), ("popular", "implicit-als")
_HELD_OUT = {
    "latest": "Each user's latest rows (up to nine, and at most half of them) were hidden",
    "next": "Each returning user's last order or sitting was hidden",
    "random": "A random tenth of the rows was hidden",
    "time": "The last tenth of the rows, by time, was hidden",
}


@dataclass(frozen=True, eq=False, repr=False)
class Trial:
    """Fitted models, and rows that they have not seen."""

    name: str
    """The label of the model on trial."""
    models: dict[str, Recommender]
    """By label, with the simpler ones first."""
    test: Interactions
    results: pl.DataFrame
    """A row for each model, as `penchant.evaluate` gives."""
    method: str
    """What was done, in words."""

    @property
    def model(self) -> Recommender:
        return self.models[self.name]


def trial(
    data: Any,
    model: Candidate,
    *,
    split: str | None = None,
    test: Any = None,
    max_rows: int = MOST_ROWS,
    seed: int = 0,
    threads: int | None = None,
) -> Trial:
    """Train the model and some simpler ones on part of the data, and measure them on the rest.

    A fitted model may have seen any of the data, so its settings are trained afresh, on the rows of a sample of the
    users if there are more than `max_rows`. Given a `test` set, a fitted model is measured as it is.
    """
    data = as_interactions(data)
    chosen = model.model if isinstance(model, Recommender) else registry.model(model)
    chosen.check_suits(data)
    if test is not None and split is not None:
        raise SettingError("Give a test set or a split, not both.")
    saved, probe = None, None
    if test is None:
        data, sampling = _sampled(data, max_rows, seed)
        kind, (train, held) = two_way(split, data, seed, 0.1)
        probe = probe_for(kind)
        hidden, shown = (counted(len(part), row_noun(data)) for part in (held, train))
        method = f"{sampling}{_HELD_OUT[kind]}: {hidden} in all. Each model was trained on the {shown} that remained."
        if isinstance(model, Recommender):
            method += " The saved model may have seen the hidden rows, so its settings were trained afresh for this."
    else:
        test = test if isinstance(test, Interactions) else read(test, **options_like(data))
        (fold,) = plan_test(data, test, [model.data] if isinstance(model, Recommender) else []).folds
        train, held = fold.train, fold.exams[""].test  # type: ignore[union-attr]
        method = f"The test set has {counted(len(held), 'row')} that no model here was trained on."
        if isinstance(model, Recommender):
            saved = model
            method += f" The saved {chosen.name} model was measured as it is."

    rungs = (*_RATERS, *_RANKERS) if data.kind == "ratings" and chosen.rates else _RANKERS
    ladder = {name: registry.model(name) for name in rungs if name != chosen.label} | {chosen.label: chosen}
    models, entries = {}, {}
    with using_threads(threads):
        for name in tracked(ladder, "measuring models"):
            is_rung = name != chosen.label
            models[name] = saved if saved and not is_rung else with_probe(ladder[name], probe).fit(train, seed=seed)
            marks = HeldOut(held).sat_by(models[name], replace(RUBRIC, lists=not is_rung or name in _RANKERS))
            entries[name] = Entry(name, marks, is_rung)
    baseline = entries["baseline"].marks if "baseline" in entries else {}
    return Trial(
        chosen.label, models, held, results_table(list(entries.values()), baseline, entries["popular"].marks), method
    )


def _sampled(data: Interactions, most: int, seed: int) -> tuple[Interactions, str]:
    """Whole histories of random users, and a sentence that says so."""
    if most < 1:
        raise SettingError(f"max_rows must be at least 1, not {most}.")
    if len(data) <= most:
        return data, ""
    users = generator(seed, 3).permutation(np.flatnonzero(data.user_counts))
    kept = np.sort(users[: np.searchsorted(data.user_counts[users].cumsum(), most) + 1])
    return data.take_users(kept), (
        f"To save time, this uses a random {len(kept):,} of the {len(users):,} users; "
        "a model trained on all of them usually does somewhat better. "
    )
