"""One fit and its exams, as a task that can be sent to another process."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from penchant.evaluation.marking import Marks, Rubric
from penchant.evaluation.plans import Fold
from penchant.models.model import Model
from penchant.models.recommender import Recommender
from penchant.models.run import Point
from penchant.threads import using_threads

Executor = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]
"""Like `map`: it takes a function and a list of tasks, all picklable, and yields the results in order."""


@dataclass(frozen=True)
class Job:
    model: Model | Recommender
    fold: Fold | Callable[[], Fold]
    rubric: Rubric
    seed: int
    threads: int | None


@dataclass(frozen=True)
class Outcome:
    marks: dict[str, Marks]
    """By the name of the exam."""
    fit_seconds: float


def run_job(job: Job, watcher: Callable[[Point], None] | None = None) -> Outcome:
    fold = job.fold if isinstance(job.fold, Fold) else job.fold()
    with using_threads(job.threads):
        began = time.perf_counter()
        fitted = (
            job.model.fit(fold.train, seed=job.seed, watcher=watcher) if isinstance(job.model, Model) else job.model
        )
        seconds = time.perf_counter() - began
        return Outcome({name: exam.sat_by(fitted, job.rubric) for name, exam in fold.exams.items()}, seconds)


def with_probe(model: Model, probe: str | None) -> Model:
    """Tell a model what it will be asked to predict, if it can be told and has not been."""
    return model.with_settings(probe=probe) if probe and model.settings.get("probe", "") is None else model
