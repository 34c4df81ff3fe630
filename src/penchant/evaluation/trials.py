"""One trial of a search, which may be cut short, and the journal that lets a search resume."""

import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from penchant.errors import PenchantError
from penchant.evaluation.jobs import Job, run_job
from penchant.evaluation.table import figure
from penchant.files import PathLike, check_writable, replacing
from penchant.models.model import Model
from penchant.models.run import Point
from penchant.reporting import notice

_JOURNAL = "penchant tuning journal 1"
_CHECKS = (1 / 3, 1 / 2, 2 / 3)
"""The shares of its epochs at which a trial is compared with others."""
_FEWEST_TO_COMPARE = 4


@dataclass(frozen=True)
class Trial:
    job: Job
    metric: str
    bars: tuple[float, ...] = ()
    """The validation RMSE to have reached by each check, or be pruned."""
    usual_epochs: int = 0
    """Stands in for `epochs` where the model leaves that open."""


@dataclass(frozen=True)
class Result:
    state: str
    """`complete`, `pruned` or `failed`."""
    score: float | None = None
    checks: list[float] = field(default_factory=list)
    """The best validation RMSE by each check, for a model that reports one."""
    epochs: int = 0
    """How many epochs reported one."""
    error: str | None = None


class _PrunedError(Exception):
    pass


def run_trial(trial: Trial) -> Result:
    model = trial.job.model
    epochs = (model.settings.get("epochs") if isinstance(model, Model) else None) or trial.usual_epochs
    seen: list[float] = []

    def watch(point: Point) -> None:
        # Training error says nothing here: the trial that overfits most has the least.
        if "validation_rmse" not in point:
            return
        seen.append(point["validation_rmse"])
        due = [bar for check, bar in zip(_checked_epochs(epochs), trial.bars, strict=False) if check == len(seen)]
        if due and min(seen) > due[0]:
            raise _PrunedError

    try:
        marks = run_job(trial.job, watch).marks[""]
    except _PrunedError:
        return Result("pruned")
    except PenchantError as error:
        return Result("failed", error=str(error))
    score = figure(marks, trial.metric)
    if score is None or not math.isfinite(score):
        return Result("failed", error=f"There is no {trial.metric} for this model and data. Choose another --metric.")
    checks = [min(seen[:check]) for check in _checked_epochs(epochs or len(seen))] if seen else []
    return Result("complete", score, checks, len(seen))


def _checked_epochs(epochs: int) -> list[int]:
    return [math.ceil(share * epochs) for share in _CHECKS]


def median_bars(results: list[Result]) -> tuple[float, ...]:
    """At each check, the median of the trials that finished."""
    curves = [result.checks for result in results if result.checks]
    return tuple(map(median, zip(*curves, strict=True))) if len(curves) >= _FEWEST_TO_COMPARE else ()


class Journal:
    """The results so far, by settings. With a path, each is on disk before the next trial ends."""

    def __init__(self, path: PathLike | None, task: dict[str, Any]) -> None:
        self._path = None if path is None else check_writable(path)
        self._task = task
        self.results: dict[str, Result] = {}
        if self._path and self._path.exists() and self._path.stat().st_size:
            self._resume(self._path)

    def add(self, key: str, result: Result) -> None:
        self.results[key] = result
        if self._path:
            results = {key: asdict(each) for key, each in self.results.items()}
            with replacing(self._path) as draft:
                draft.write_text(json.dumps({"format": _JOURNAL, "task": self._task, "results": results}), "utf-8")

    def _resume(self, path: Path) -> None:
        try:
            stored = json.loads(path.read_bytes())
            results = {key: Result(**each) for key, each in stored["results"].items()}
            is_journal, task = stored["format"] == _JOURNAL, stored["task"]
        except ValueError, KeyError, TypeError, AttributeError:
            is_journal = False
        if not is_journal:
            raise PenchantError(f"{path} is not a tuning journal that this version can read. Move it, or name another.")
        if task == self._task:
            self.results = results
        else:
            notice(f"{path} is from a search on other data or options, so this one starts afresh.")
