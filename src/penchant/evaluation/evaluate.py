"""Fit models on part of the data and measure them on the rest."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import polars as pl

from penchant import registry
from penchant.data.interactions import Interactions
from penchant.data.read import options_like, read
from penchant.errors import SettingError
from penchant.evaluation.jobs import Executor, Job, Outcome, run_job, with_probe
from penchant.evaluation.marking import Marks, Rubric
from penchant.evaluation.plans import plan_split, plan_test
from penchant.evaluation.split import as_interactions
from penchant.evaluation.table import Entry, results_table
from penchant.evaluation.tally import Tally
from penchant.models.lists import check_length
from penchant.models.model import Model
from penchant.models.recommender import Recommender
from penchant.reporting import counted, progress, remark

Candidate = str | Model | Recommender


def evaluate(
    models: Candidate | Iterable[Candidate] = registry.DEFAULT_MODEL,
    data: Any = None,
    *,
    split: str | None = None,
    test: Any = None,
    n: int = 10,
    share: float | None = None,
    folds: int | None = None,
    cut: int | str | date | None = None,
    liked: float | None = None,
    lists: bool = True,
    max_users: int | None = None,
    references: bool = False,
    seed: int = 0,
    threads: int | None = None,
    executor: Executor = map,
) -> pl.DataFrame:
    """One row for each model: its rating errors, the quality of its top-`n` lists, intervals and paired tests.

    Give `split` (by default `next` for purchases, `latest` for ratings, or `random` without times) or a `test` set,
    which a fitted recommender needs. With no split named, `share` means `random` and `folds` means `k-fold`.
    `liked` is the least value that makes an item relevant. `max_users` bounds how
    many users get lists. `references` adds rows for the baseline and for popularity.
    """
    wanted = list(models) if isinstance(models, Iterable) and not isinstance(models, str) else [models]
    if not wanted or hasattr(models, "shape") or not all(isinstance(each, Candidate) for each in wanted):
        raise SettingError("Give the models first and then the data, as in evaluate(['svd', penchant.ALS()], ratings).")
    chosen = [each if isinstance(each, Recommender) else registry.model(each) for each in wanted]
    fitted_on = [each.data for each in chosen if isinstance(each, Recommender)]
    _check_options(chosen, data, test, any(each is not None for each in (split, cut, share, folds)), n, max_users)
    data = fitted_on[0] if data is None else as_interactions(data)
    for each in chosen:
        _model_of(each).check_suits(data)
    if test is None:
        plan = plan_split(split, data, seed=seed, share=share, folds=folds, cut=cut, max_users=max_users)
    else:
        plan = plan_test(data, test if isinstance(test, Interactions) else read(test, **options_like(data)), fitted_on)

    rubric = Rubric(n=n, lists=lists, liked=liked, max_users=max_users)
    labels, runs = _labels(chosen), [(each, rubric) for each in chosen]
    if data.kind == "ratings" and any(_model_of(each).rates for each in chosen) and "baseline" not in labels:
        labels.append("baseline")
        runs.append((registry.model("baseline"), replace(rubric, lists=lists and references)))
    if lists and "popular" not in labels:
        labels.append("popular")
        runs.append((registry.model("popular"), rubric))
    jobs = [
        Job(with_probe(each, plan.probe) if isinstance(each, Model) else each, fold, asked, seed, threads)
        for each, asked in runs
        for fold in plan.folds
    ]
    outcomes = _run_all(jobs, labels, len(chosen), executor)

    tables = []
    for part in outcomes[0][0].marks:
        marks = [_pooled([outcome.marks[part] for outcome in each]) for each in outcomes]
        entries = [Entry(label, marks[place], place >= len(chosen)) for place, label in enumerate(labels)]
        baseline, popular = (marks[labels.index(name)] if name in labels else {} for name in ("baseline", "popular"))
        table = results_table(entries if references else entries[: len(chosen)], baseline, popular)
        tables.append(table.insert_column(1, pl.lit(part).alias("part")) if part else table)
    if fallbacks := sum(table["fallbacks"][0] for table in tables):
        remark(f"{counted(fallbacks, 'test row')} had an unknown user or item. They count, with a fallback's answer.")
    return pl.concat(tables)


def _run_all(jobs: list[Job], labels: list[str], announced: int, executor: Executor) -> list[list[Outcome]]:
    """Each model's outcomes, fold by fold."""
    outcomes: list[list[Outcome]] = [[] for _ in labels]
    folds = len(jobs) // len(labels)
    with progress("evaluating", len(jobs)) as advance:
        for number, outcome in enumerate(executor(run_job, jobs)):
            place = number // folds
            outcomes[place].append(outcome)
            if place < announced and len(outcomes[place]) == folds and isinstance(jobs[number].model, Model):
                remark(f"Trained {labels[place]} in {sum(each.fit_seconds for each in outcomes[place]):.1f} s.")
            advance(1)
    return outcomes


def _pooled(folds: Sequence[Marks]) -> Marks:
    names = {name for marks in folds for name in marks}
    return {name: sum((marks[name] for marks in folds if name in marks), Tally()) for name in names}


def _labels(chosen: Sequence[Model | Recommender]) -> list[str]:
    """Alike models, such as last night's and tonight's, are numbered from the second on."""
    labels = [_model_of(each).label for each in chosen]
    copies = [labels[: place + 1].count(label) for place, label in enumerate(labels)]
    return [label if copy == 1 else f"{label} [{copy}]" for label, copy in zip(labels, copies, strict=True)]


def _model_of(candidate: Model | Recommender) -> Model:
    return candidate.model if isinstance(candidate, Recommender) else candidate


def _check_options(
    chosen: Sequence[Model | Recommender], data: Any, test: Any, has_split: bool, n: int, max_users: int | None
) -> None:
    check_length(n)
    if test is not None and has_split:
        raise SettingError("Give a test set or a split, not both.")
    any_fitted = any(isinstance(each, Recommender) for each in chosen)
    if any_fitted and test is None:
        raise SettingError("A fitted model may have seen any part of the data. Give a test set of other rows (--test).")
    if data is None and not any_fitted:
        raise SettingError("Give the data to train on, as in evaluate('svd', ratings).")
    if max_users is not None and max_users < 1:
        raise SettingError(f"max_users must be at least 1, not {max_users}.")
