"""From each model's tallies to the table of results."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from penchant.evaluation.marking import Marks
from penchant.evaluation.metrics import ERRORS, RANKING
from penchant.evaluation.tally import Tally

LIST_METRICS = (*RANKING, "half_life", "half_life_sum", "coverage", "novelty")
_REPEAT_METRICS = tuple(f"repeat_{name}" for name in ("share", *RANKING))
_WITH_INTERVALS = (*ERRORS, *RANKING, "half_life")
_TESTED = ("rmse", "mae", "ndcg")


@dataclass(frozen=True)
class Entry:
    label: str
    marks: Marks
    is_reference: bool = False


def figure(marks: Marks, metric: str) -> float | None:
    """A metric's value, if anything was there to measure it on."""
    mean = marks[metric].mean if metric in marks else None
    return None if mean is None else _finished(metric, mean)


def results_table(entries: Sequence[Entry], baseline: Marks, popular: Marks) -> pl.DataFrame:
    """A row for each entry. The paired tests compare each with the best that is not a reference."""
    has_repeats = any(figure(entry.marks, "repeat_share") for entry in entries)
    baseline_rmse = figure(baseline, "rmse")
    leaders = {metric: _leader(entries, metric) for metric in _TESTED}
    rows = []
    for entry in entries:
        marks, rmse = entry.marks, figure(entry.marks, "rmse")
        row: dict[str, Any] = {"model": entry.label} | {name: figure(marks, name) for name in ERRORS}
        row["improvement"] = 1 - rmse / baseline_rmse if rmse is not None and baseline_rmse else None
        row |= {name: figure(marks, name) for name in (*LIST_METRICS, *(_REPEAT_METRICS if has_repeats else ()))}
        row |= {"baseline_rmse": baseline_rmse, "popular_ndcg": figure(popular, "ndcg")}
        for name in _WITH_INTERVALS:
            bounds = marks[name].interval() if name in marks else None
            row[f"{name}_low"], row[f"{name}_high"] = [_finished(name, b) for b in bounds] if bounds else (None, None)
        for name, leader in leaders.items():
            tested = leader is not entry and figure(marks, name) is not None
            row[f"{name}_p"] = marks[name].p_value(leader.marks[name]) if leader and tested else None
        asked, judged = marks.get("fallbacks", Tally()), marks.get("ndcg", Tally())
        counts = {"rows": asked.weights, "fallbacks": asked.totals, "lists": judged.weights}
        rows.append(row | {name: round(each.sum()) for name, each in counts.items()})
    return pl.DataFrame(rows, infer_schema_length=None).with_columns(pl.col(pl.Null).cast(pl.Float64))


def _leader(entries: Sequence[Entry], metric: str) -> Entry | None:
    sign = 1 if metric in ERRORS else -1
    rivals = [entry for entry in entries if not entry.is_reference and figure(entry.marks, metric) is not None]
    return min(rivals, key=lambda entry: sign * (figure(entry.marks, metric) or 0), default=None)


def _finished(metric: str, mean: float) -> float:
    """RMSE is tallied as squares."""
    return float(mean**0.5) if metric == "rmse" else mean
