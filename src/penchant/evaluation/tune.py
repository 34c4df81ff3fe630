"""Searching for a model's best settings on a validation split."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from penchant import __version__, registry
from penchant.data.interactions import Interactions
from penchant.data.merging import fingerprint
from penchant.errors import PenchantError, SettingError, did_you_mean
from penchant.evaluation import metrics
from penchant.evaluation.exams import HeldOut
from penchant.evaluation.jobs import Executor, Job, with_probe
from penchant.evaluation.marking import Rubric
from penchant.evaluation.plans import Fold, probe_for, two_way
from penchant.evaluation.search import Search, search_named, space_of
from penchant.evaluation.settings_file import plain, write_settings
from penchant.evaluation.split import as_interactions, generator
from penchant.evaluation.trials import Journal, Result, Trial, median_bars, run_trial
from penchant.files import PathLike
from penchant.models.lists import check_length
from penchant.models.model import Model, setting_text
from penchant.reporting import counted, progress, remark
from penchant.threads import spans

METRICS = (*metrics.ERRORS, *metrics.RANKING, "half_life")
_SCREENED_SHARE = 0.25
"""Of the users in a screening, and of the candidates that pass it."""
_FEWEST_SCREENED_ROWS = 50_000


@dataclass(frozen=True)
class Tuned:
    model: Model
    """The best settings found, not yet fitted."""
    metric: str
    score: float
    """On the validation rows. Being the best of many flatters it, so measure the model again on other rows."""
    starting_score: float | None
    trials: pl.DataFrame
    """Best first. Trial 0 is the model as it was given."""

    def save(self, path: PathLike) -> None:
        """Write the file that `penchant train --settings` takes."""
        write_settings(self.model, path)


def tune(
    model: str | Model,
    data: Any,
    *,
    search: str = "random",
    trials: int | None = None,
    space: Mapping[str, Sequence[Any]] | None = None,
    fixed: Collection[str] = (),
    metric: str | None = None,
    split: str | None = None,
    n: int = 10,
    max_users: int | None = 20_000,
    prune: bool = True,
    journal: PathLike | None = None,
    batch: int = 8,
    seed: int = 0,
    threads: int | None = None,
    executor: Executor = map,
) -> Tuned:
    """Try the model as given and then other settings, by a `random`, `grid` or `optuna` search, and keep the best.

    `space` maps settings to a list of choices or a `(low, high)` range. By default it is every setting that declares a
    search, except those changed from their defaults or named in `fixed`. With a `journal` file, the same call picks up
    where it was stopped. The executor gets `batch` trials at a time, and each batch learns from those before it.
    """
    model = registry.model(model)
    searched = space_of(model, space, fixed)
    searcher = search_named(search, searched, trials, seed)
    check_length(n)
    if batch < 1:
        raise SettingError(f"batch must be at least 1, not {batch}.")
    data = as_interactions(data)
    model.check_suits(data)
    metric = _checked_metric(metric, model, data)
    kind, (train, validation) = two_way(split, data, seed, 0.1)
    by_error = metric in metrics.ERRORS
    rubric = Rubric(n=n, ratings=by_error, lists=not by_error, repeats=False, max_users=max_users)
    task = {"version": __version__, "data": [fingerprint(train), fingerprint(validation)], "metric": metric}
    log = Journal(journal, task | {"n": n, "max_users": max_users, "prune": prune, "seed": seed})
    if log.results:
        remark(f"Resuming with {counted(len(log.results), 'result')} from {journal}.")
    job = Job(model, Fold(train, {"": HeldOut(validation)}), rubric, seed, threads)
    study = _Study(job, probe_for(kind), metric, log, executor)
    study.run(model, searcher, batch, prune, _screening(train, validation, seed) if prune else None)
    return study.best(list(searched))


class _Study:
    """Runs trials, unless the journal has them. Nothing else here has a memory, so a rerun takes the same course."""

    def __init__(self, job: Job, probe: str | None, metric: str, journal: Journal, executor: Executor) -> None:
        self._job, self._probe, self._metric, self._journal, self._executor = job, probe, metric, journal, executor
        self._models: list[Model] = []
        self._results: list[Result] = []
        self._screened_losses: list[float] = []

    def run(self, start: Model, searcher: Search, batch: int, prune: bool, screening: Fold | None) -> None:
        with progress(f"tuning {start.name}", searcher.size + 1) as self._advance:
            self._models, self._results = [start], self._tried([start], self._job)
            for first, last in spans(searcher.size, batch):
                models = [start.with_settings(**searcher.ask(number)) for number in range(first, last)]
                watched = prune and self._has_curves()
                if screening and not watched and searcher.size * _SCREENED_SHARE > 1:
                    results = self._halved(models, screening)
                else:
                    results = self._tried(models, self._job, median_bars(self._results) if watched else ())
                for number, result in enumerate(results, first):
                    searcher.tell(number, None if result.score is None else self._loss(result))
                self._models += models
                self._results += results

    def best(self, searched: list[str]) -> Tuned:
        order = sorted(range(len(self._results)), key=lambda number: self._loss(self._results[number]))
        score = self._results[order[0]].score
        if score is None:
            raise PenchantError(f"Every trial failed. {self._results[0].error}")
        columns: dict[str, Any] = {"trial": range(len(order)), self._metric: [each.score for each in self._results]}
        columns["state"] = [each.state for each in self._results]
        columns |= {name: _column([getattr(model, name) for model in self._models]) for name in searched}
        if any(errors := [each.error for each in self._results]):
            columns["error"] = errors
        return Tuned(self._models[order[0]], self._metric, score, self._results[0].score, pl.DataFrame(columns)[order])

    def _has_curves(self) -> bool:
        """Whether the latest trial to finish reported a validation error, and error is what counts."""
        finished = [result for result in self._results if result.state == "complete"]
        return self._metric in metrics.ERRORS and bool(finished and finished[-1].checks)

    def _halved(self, models: list[Model], screening: Fold) -> list[Result]:
        """Try all on a sample of the users, and in full only those that are among the best screened so far."""
        screened = self._tried(models, replace(self._job, fold=screening))
        self._screened_losses += [self._loss(result) for result in screened]
        bar = sorted(self._screened_losses)[int(len(self._screened_losses) * _SCREENED_SHARE)]
        passed = [place for place, result in enumerate(screened) if self._loss(result) <= bar]
        results = [Result("pruned") if result.state == "complete" else result for result in screened]
        self._advance(len(models) - len(passed))
        for place, result in zip(passed, self._tried([models[place] for place in passed], self._job), strict=True):
            results[place] = result
        return results

    def _tried(self, models: list[Model], job: Job, bars: tuple[float, ...] = ()) -> list[Result]:
        in_full, known = job is self._job, self._journal.results
        keys = [json.dumps(["full" if in_full else "screening", plain(model)], default=repr) for model in models]
        new = {key: with_probe(model, self._probe) for key, model in zip(keys, models, strict=True) if key not in known}
        self._advance(in_full * (len(models) - len(new)))
        usual_epochs = self._results[0].epochs if self._results else 0
        trials = [Trial(replace(job, model=model), self._metric, bars, usual_epochs) for model in new.values()]
        for key, result in zip(new, self._executor(run_trial, trials) if trials else (), strict=True):
            self._journal.add(key, result)
            self._advance(in_full)
        return [known[key] for key in keys]

    def _loss(self, result: Result) -> float:
        return np.inf if result.score is None else result.score if self._metric in metrics.ERRORS else -result.score


def _screening(train: Interactions, validation: Interactions, seed: int) -> Fold | None:
    """The same task on a sample of the users, if that is still enough to tell settings apart."""
    if len(train) * _SCREENED_SHARE < _FEWEST_SCREENED_ROWS:
        return None
    users = np.flatnonzero(generator(seed, 4).random(len(train.users)) < _SCREENED_SHARE)
    return Fold(train.take_users(users), {"": HeldOut(validation.take_users(users))})


def _checked_metric(metric: str | None, model: Model, data: Interactions) -> str:
    rates = model.rates and data.kind == "ratings"
    if metric is not None and metric not in METRICS:
        raise SettingError(f"There is no metric named {metric!r} to tune for. {did_you_mean(metric, METRICS)}")
    if metric in metrics.ERRORS and not rates:
        raise SettingError(f"{model.name} predicts no ratings on this data, so it has no {metric}. Use --metric ndcg.")
    return metric or ("rmse" if rates else "ndcg")


def _column(values: list[Any]) -> list[Any]:
    are_plain = all(value is None or isinstance(value, int | float | str) for value in values)
    return values if are_plain else [setting_text(value) for value in values]
