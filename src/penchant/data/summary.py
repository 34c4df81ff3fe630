"""What was understood of some data, and which of a shop's items deserve a second look."""

from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from penchant.arrays import Longs
from penchant.data.interactions import CHUNK_ROWS, Interactions
from penchant.data.lines import DAY, LEAST_DATE
from penchant.data.readers.tally import count_repeats
from penchant.threads import spans

_SHOWN = 10
_MOST_LEVELS_SHOWN = 21
_DORMANT_AFTER = 90 * DAY
_SERVICE = (
    r"(postage|packing|packaging|carriage|shipping|delivery|freight|handling|discounts?|coupon|voucher|manual|"
    r"charges?|fees?|commission|adjust(ment)?|samples|tax|vat|refund|gift ?(card|wrap))"
)
_QUALIFIER = r"(and|&|bank|gift|standard|express|free|next day|online|service|insurance|cost|\W+|[\d.]+)"


def summarise(data: Interactions) -> dict[str, Any]:
    """Plain values first, and then frames."""
    facts: dict[str, Any] = {"kind": data.kind, "users": len(data.users), "items": len(data.items)}
    facts |= {"interactions": len(data), "simulated": data.simulated}
    if data.kind == "ratings" and len(data):
        facts |= {"mean": data.mean, "lowest": data.scale[0], "highest": data.scale[1]}
    facts["density"] = len(data) / max(len(data.users) * len(data.items), 1)
    for name, counts in (("per_user", data.user_counts), ("per_item", data.item_counts)):
        if len(counts):
            facts[name] = {"least": int(counts.min()), "median": float(np.median(counts)), "most": int(counts.max())}
    if data.time_span:
        facts["first_time"], facts["last_time"] = (_time_text(data, time) for time in data.time_span)
    if data.unrated:
        facts["seen_only"] = len(data.unrated.columns)
    facts |= _log_facts(data)
    for name, catalogue in (("item_attributes", data.catalogue), ("user_attributes", data.user_attributes)):
        if catalogue:
            facts[name] = catalogue.table.columns[1:]
    facts |= {"excluded_items": list(data.excluded), "notices": list(data.notices)}
    if data.kind == "ratings" and len(data.values.levels) <= _MOST_LEVELS_SHOWN:
        counts = data.level_counts
        facts["rating_counts"] = pl.DataFrame(
            {"rating": data.values.levels, "count": counts, "share": counts / len(data)}
        )
    facts["most_popular"] = _items(data).head(_SHOWN)
    if data.kind == "implicit":
        dormant, doubtful = dormant_items(data), likely_non_products(data)
        facts |= {"dormant_items": len(dormant), "most_popular_dormant_items": dormant.head(_SHOWN)}
        facts["likely_non_products"] = doubtful.head(5 * _SHOWN)
    return facts


def dormant_items(data: Interactions) -> pl.DataFrame:
    """Items that nobody chose in the last 90 days of the data, or in its last quarter if times are not dates."""
    if data.time_span is None:
        return _items(data).clear()
    first, last = data.time_span
    latest = _latest_times(data)
    quiet = _DORMANT_AFTER if is_dated(data) else (last - first) / 4
    items = _items(data, last_time=pl.Series(latest)).filter(
        pl.col("last_time").is_between(first, last - quiet, "left")
    )
    if not is_dated(data):
        return items
    return items.with_columns(pl.from_epoch("last_time").dt.date().cast(pl.String))


def likely_non_products(data: Interactions) -> pl.DataFrame:
    """Postage, fees and the like: a title that names a service, or an id with no digit where nearly all have one."""
    ids = data.items.text
    titles = (ids if data.titles is None else data.titles.fill_null(ids)).str.to_lowercase()
    is_service = titles.str.contains(rf"^({_QUALIFIER}\s*)*{_SERVICE}(\s*({_QUALIFIER}|{_SERVICE}))*$")
    starts_with_digit = ids.str.contains("^[0-9]")
    is_numbered = starts_with_digit.sum() > 0.95 * len(ids)
    names_service = is_service | (titles.str.contains(rf"\b{_SERVICE}\b") & ~starts_with_digit & is_numbered)
    has_digit = ids.str.contains("[0-9]")
    has_odd_id = ~has_digit & (has_digit.sum() > 0.95 * len(ids))
    why = pl.when(names_service).then(pl.lit("names a service")).when(has_odd_id).then(pl.lit("has an unusual id"))
    return _items(data, why=pl.select(why).to_series()).drop_nulls("why")


def _items(data: Interactions, **more: pl.Series) -> pl.DataFrame:
    """Every item, from the most popular down."""
    columns = {"item": data.items.values, "title": data.titles, "users": data.item_counts, **more}
    table = pl.DataFrame({name: column for name, column in columns.items() if column is not None})
    return table.sort("users", descending=True, maintain_order=True)


def _latest_times(data: Interactions) -> Longs:
    latest = np.full(len(data.items), np.iinfo(np.int64).min)
    if data.log is not None and data.log.times is not None:
        for first, last in spans(len(data.log), CHUNK_ROWS):
            bought = first + np.flatnonzero(data.log.values[first:last] > 0)
            np.maximum.at(latest, data.log.items[bought], data.log.times[bought])
    elif data.times:
        for first, last in spans(len(data), CHUNK_ROWS):
            np.maximum.at(latest, data.item_codes[first:last], data.times.seconds(slice(first, last)))
    return latest


def _log_facts(data: Interactions) -> dict[str, Any]:
    if (log := data.log) is None:
        return {}
    facts: dict[str, Any] = {"lines": len(log), "returns": int(np.count_nonzero(log.values < 0))}
    if log.orders is not None:
        facts["orders"] = pl.Series(log.orders[(log.orders >= 0) & (log.values > 0)]).n_unique()
        facts["anonymous_lines"] = int(np.count_nonzero(log.users < 0))
    purchases, repeats = count_repeats(log)
    return facts | {"share_of_repeats": repeats / max(purchases, 1)}


def is_dated(data: Interactions) -> bool:
    """Whether times are seconds since 1970, and not a count of days or steps."""
    return data.time_span is not None and data.time_span[1] > LEAST_DATE and max(map(abs, data.time_span)) < 5 * 10**10


def _time_text(data: Interactions, time: int) -> str | int:
    if not is_dated(data):
        return time
    return f"{datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=time):%Y-%m-%d %H:%M:%S}".removesuffix(" 00:00:00")
