"""The results of an evaluation as text that fits a terminal."""

import textwrap
from typing import Any

import polars as pl

from penchant.evaluation.metrics import ERRORS
from penchant.reporting import counted, printable
from penchant.tables import text_table

_WIDTH, _LONGEST_LABEL = 80, 22
_SIGNIFICANT = 0.05
_NAMES = {"rmse": "RMSE", "ndcg": "nDCG"}


def summary(results: pl.DataFrame, n: int) -> str:
    """The main figures side by side, then more about the lists, then which differences are real."""
    long_labels = [label for label in results["model"].unique(maintain_order=True) if len(label) > _LONGEST_LABEL]
    short = {label: f"{label.partition('(')[0]}#{number}" for number, label in enumerate(long_labels, 1)}
    legend = "\n".join(_wrapped(f"{name} is {label}") for label, name in short.items())
    results = results.with_columns(model=pl.Series([short.get(label, label) for label in results["model"]]))
    if "part" in results.columns:
        blocks = [f"== {part['part'][0]} ==\n{_one_part(part, n)}" for part in results.partition_by("part")]
    else:
        blocks = [_one_part(results, n)]
    return "\n\n".join(filter(None, [legend, *blocks]))


def _one_part(results: pl.DataFrame, n: int) -> str:
    main = ["rmse", _margin("rmse"), "mae", _percent("improvement"), "ndcg", _margin("ndcg")]
    lists = [pl.col("precision", "recall", "map", "mrr", "hit_rate")]
    variety = [pl.col("half_life", "novelty"), _percent("coverage")]
    first = results.row(0, named=True)
    blocks = [
        _table(f"On {counted(first['rows'], 'held-out row')}; +/- is half of a 95% interval", results, main),
        _table(f"Top {n} unseen items, over {counted(first['lists'], 'list')}", results, lists),
        _table("Votes found, and variety", results, variety),
    ]
    if "repeat_share" in results.columns:
        title = f"Repeat purchases ({first['repeat_share']:.0%} of the held-out rows), in lists that allow repeats"
        blocks.append(_table(title, results, [pl.col("repeat_ndcg", "repeat_precision", "repeat_recall")]))
    blocks.append("\n".join(filter(None, (_verdict(results, metric) for metric in _NAMES))))
    return "\n\n".join(filter(None, blocks))


def _table(title: str, results: pl.DataFrame, columns: list[Any]) -> str:
    figures = results.select(columns)
    figures = figures.select(column.name for column in figures if column.null_count() < len(column))
    if not figures.width:
        return ""
    rows = figures.insert_column(0, results["model"]).filter(pl.any_horizontal(pl.exclude("model").is_not_null()))
    return f"{title}\n{text_table(rows)}"


def _margin(metric: str) -> pl.Expr:
    return ((pl.col(f"{metric}_high") - pl.col(f"{metric}_low")) / 2).round(4).alias(f"{metric} +/-")


def _percent(column: str) -> pl.Expr:
    return pl.col(column).map_elements(lambda share: f"{share:.1%}".rjust(len(column)), pl.String)


def _verdict(results: pl.DataFrame, metric: str) -> str:
    """The paired tests of the leading model, in words."""
    measured = results.drop_nulls(metric).select("model", metric, f"{metric}_p").rows()
    if len(measured) < 2:
        return ""
    leader, leading, _ = next(row for row in measured if row[2] is None)
    findings: dict[str, list[str]] = {"is better than": [], "is worse than": [], "cannot be told apart from": []}
    for model, figure, p in measured:
        if p is not None:
            ahead = "is better than" if (leading < figure) == (metric in ERRORS) else "is worse than"
            chance = "p<0.001" if p < 0.001 else f"p={p:.2g}"
            findings[ahead if p < _SIGNIFICANT else "cannot be told apart from"].append(f"{model} ({chance})")
    clauses = "; it ".join(f"{relation} {', '.join(models)}" for relation, models in findings.items() if models)
    return _wrapped(f"By a paired test of {_NAMES[metric]}, {leader} {clauses}.")


def _wrapped(sentence: str) -> str:
    return textwrap.fill(printable(sentence), _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
