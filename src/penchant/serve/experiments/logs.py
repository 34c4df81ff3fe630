"""Each user's outcome, from a server's store or from a log that was kept elsewhere."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import polars as pl

from penchant.data.readers import names
from penchant.data.readers.id_columns import ids_in
from penchant.data.readers.numbers import parse_numbers, refuse_any, tidied
from penchant.data.readers.parts import Hints, Part
from penchant.data.readers.tables import resolved, whole_table
from penchant.data.readers.times import parse_times
from penchant.errors import DataError, SettingError, did_you_mean
from penchant.reporting import counted, notice
from penchant.serve import require_store
from penchant.serve.experiments.design import completed_shares

Outcomes = tuple[pl.DataFrame, dict[str, float]]
"""A row for each user, with `arm`, `converted` and `value`; and each arm's planned share."""

_MOST_ARMS = 50
_NAMES = {
    "user": (*names.USER, "unit", "unitid", "id"),
    "arm": ("arm", "variant", "variation", "group", "testgroup", "bucket", "cohort", "version", "treatment"),
    "converted": ("converted", "conversion", "conversions", "purchased", "bought", "outcome", "event", "eventtype"),
    "value": ("value", "revenue", "amount", "spend", "spent", "ordervalue"),
}
_EXPOSURES = ("exposure", "exposed", "impression", "assignment", "assigned", "shown", "view", "visit", "n", "f")
_CONVERSIONS = ("conversion", "converted", "convert", "purchase", "order", "y", "t")


def read_outcomes(
    source: str, name: str | None, shares: dict[str, float], columns: Mapping[str, str | None]
) -> Outcomes:
    """`name` picks among a store's experiments; `shares` and `columns` describe a log."""
    if isinstance(resolved(source), str):
        if shares or any(columns.values()):
            raise SettingError("A store knows its own shares and columns. Those options are for a log from elsewhere.")
        return _from_store(source, name)
    table = whole_table(Path(source), Hints(names=[names.plain(word) for word in _all_names(columns)]))
    if experiments := names.find_column(table.frame.columns, ("experiment", "experimentid", "experimentname")):
        known = table.frame[experiments].cast(pl.String)
        choices = known.drop_nulls().unique(maintain_order=True).to_list()
        if name is None and len(choices) > 1:
            raise SettingError(f"{source} holds several experiments. Choose one with --experiment: {choices[0]}, ...")
        table = table.keep((known == _chosen(name, choices, source)).fill_null(True))
    users = _by_user(_rows(table, columns))
    arms = users["arm"].unique().sort().to_list()
    if not 2 <= len(arms) <= _MOST_ARMS:
        raise DataError(
            f"{source} has {counted(len(arms), 'arm')}, where 2 to {_MOST_ARMS} are needed. See --arm-column."
        )
    return users, completed_shares(arms, shares)


def _from_store(location: str, name: str | None) -> Outcomes:
    require_store()
    from penchant.serve.store import Store

    with closing(Store(location, create=False)) as store:
        plans = store.experiments()
        name = _chosen(name, list(plans), store.database.name)
        return store.outcomes(name), plans[name]


def _chosen(name: str | None, known: list[str], source: str) -> str:
    if not known:
        raise DataError(f"{source} holds no experiment. Start one with: penchant serve MODEL --holdout 0.1")
    if name is not None and name not in known:
        raise SettingError(f"{source} holds no experiment {name!r}. {did_you_mean(name, known)}")
    return name or known[0]


def _all_names(columns: Mapping[str, str | None]) -> list[str]:
    return [*filter(None, columns.values()), *(word for usual in _NAMES.values() for word in usual)]


def _column(table: Part, role: str, given: str | None) -> pl.Series | None:
    found = names.find_column(table.frame.columns, [names.plain(given)] if given else _NAMES[role])
    if found is None and given:
        raise DataError(f"{table.source} has no column {given!r}. {did_you_mean(given, table.frame.columns)}")
    return None if found is None else table.frame[found]


def _rows(table: Part, columns: Mapping[str, str | None]) -> pl.DataFrame:
    user, arm, converted, value = (_column(table, role, columns.get(role)) for role in _NAMES)
    if user is None or arm is None or (converted is None and value is None):
        role = "user" if user is None else "arm" if arm is None else "converted"
        raise DataError(f"Cannot find the {role} column of {table.source}. Name it with --{role}-column.")
    refuse_any(user.is_null(), user.cast(pl.String).fill_null(""), table.locate, "names no user. Give every row one")
    rows = pl.DataFrame({"user": ids_in(table, user.name), "arm": _spelt_alike(arm)})
    amounts = None if value is None else parse_numbers(value, table.locate, usual_decimal=table.usual_decimal)
    rows = rows.with_columns(value=pl.lit(None, pl.Float64) if amounts is None else amounts)
    if converted is None:
        return rows.with_columns(converted=pl.col("value").fill_null(0) > 0)
    words = tidied(converted.cast(pl.String))
    flags = words.replace(dict.fromkeys(_EXPOSURES, "0") | dict.fromkeys(_CONVERSIONS, "1"))
    try:
        rows = rows.with_columns(converted=parse_numbers(flags, table.locate).fill_null(0) > 0)
    except DataError as error:
        raise DataError(f"{error} The column may hold yes or no, a count, or exposure and conversion.") from None
    if (words.str.len_chars().gt(1) & words.is_in(_EXPOSURES)).any():
        return _after_exposure(rows, table)
    return rows


def _spelt_alike(arms: pl.Series) -> pl.Series:
    """`Control` and `control` are one arm, under its commoner spelling."""
    arms = arms.cast(pl.String).alias("arm")
    spellings = arms.drop_nulls().value_counts().sort("count", "arm", descending=True)
    likeness = pl.col("arm").str.normalize("NFKC").str.to_lowercase().str.strip_chars(" .")
    return arms.replace(spellings["arm"], spellings.select(pl.col("arm").first().over(likeness)).to_series())


def _after_exposure(events: pl.DataFrame, table: Part) -> pl.DataFrame:
    """In a log of events, a conversion counts only once its user has been exposed."""
    column = names.find_column(table.frame.columns, names.TIME)
    times = parse_times(table.frame[column], table.locate) if column else pl.lit(0)
    first_exposure = pl.col("time").filter(~pl.col("converted")).min().over("user")
    kept = events.with_columns(time=times).with_columns(pl.col("time").fill_null(strategy="max"))
    kept = kept.filter(pl.col("time") >= first_exposure)
    if skipped := len(events) - len(kept):
        notice(f"Left out {counted(skipped, 'conversion')} that no exposure came before.")
    return kept


def _by_user(rows: pl.DataFrame) -> pl.DataFrame:
    users = rows.group_by("user", maintain_order=True).agg(
        pl.col("arm").drop_nulls().first(),
        pl.col("converted").any(),
        pl.when(pl.col("value").is_not_null().any()).then(pl.col("value").sum()).alias("value"),
        arms=pl.col("arm").drop_nulls().n_unique(),
    )
    for problem, count in ("no arm", (users["arms"] == 0).sum()), ("more than one arm", (users["arms"] > 1).sum()):
        if count:
            notice(f"Left out {counted(int(count), 'user')} with {problem}.")
    return users.filter(pl.col("arms") == 1).select("arm", "converted", "value")
