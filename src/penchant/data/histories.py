"""One person's own ratings or purchases, in terms of a model's items and on its scale."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from penchant.arrays import Codes, Doubles
from penchant.data.ids import Ids
from penchant.data.interactions import Interactions
from penchant.data.lines import Lines
from penchant.data.merging import as_histories
from penchant.data.titles import Titles, titles_of
from penchant.errors import DataError
from penchant.reporting import counted, notice, remark

if TYPE_CHECKING:
    from penchant.data.readers.own_lists import OwnList

GUEST = Ids(pl.Series("id", ["you"]))

_LIKED_FROM = 0.6
_MOST_LISTED = 200


def read_history(source: Any, data: Interactions) -> Interactions:
    """From a mapping of ids or titles to values, a list of them, a frame or a file. An item merely named is liked."""
    lines = _exact_lines(source, data)
    if lines is None:
        lines = _matched_lines(source.to_frame() if isinstance(source, Interactions) else source, data)
    return as_histories(data, lines, GUEST)


def _exact_lines(source: Any, data: Interactions) -> Lines | None:
    """The quick way, for known ids whose values need nothing done to them."""
    if not isinstance(source, Mapping | list | tuple | set) or not source:
        return None
    items = data.items.find(source)
    if items.min() < 0:
        return None
    values = np.full(len(items), _liked(data))
    if isinstance(source, Mapping):
        try:
            values = np.fromiter(source.values(), np.float64, len(items))
        except TypeError, ValueError:
            return None
        low, high = data.scale if data.kind == "ratings" else (-1e30, 1e30)
        if not low <= values.min() <= values.max() <= high or any(mark in values for mark in data.unrated_marks):
            return None
    return Lines(np.zeros(len(items), np.int32), items, values)


def _matched_lines(source: Any, data: Interactions) -> Lines:
    from penchant.data.readers.own_lists import read_own_list

    if isinstance(source, Mapping | list | tuple | set) and not source:
        raise DataError("The history is empty. Give at least one item.")
    own = read_own_list(source, data.items, lambda text: bool(titles_of(data).match(text)))
    if own.rows.is_empty():
        raise DataError(f"There are no rows in {own.source}. Give at least one item.")
    values = _ratings(own, data) if data.kind == "ratings" else _counts(own)
    items = _items(own, data)
    lines = Lines(np.zeros(len(items), np.int32), items, values)
    if "time" in own.rows.columns and own.rows["time"].count():
        times = own.rows["time"].fill_null(strategy="max").to_numpy()
        # In order, so that the latest rating stands even where the model has no use for times.
        lines = replace(lines, times=times).take(np.argsort(times, kind="stable"))
    return lines.take(lines.items >= 0)


def _liked(data: Interactions) -> float:
    return data.scale[1] if data.kind == "ratings" else 1.0


def _items(own: OwnList, data: Interactions) -> Codes:
    """Each row's item, or -1."""
    titles = titles_of(data)
    if _has_foreign_ids(own, titles):
        notice(f"The ids in {own.source} are not the model's, so its items were found by their titles.")
        own = replace(own, rows=own.rows.drop("item"))
    by_id = titles.ids.find(own.rows["item"]) if "item" in own.rows.columns else np.full(len(own.rows), -1)
    # Among titles, `300` is a title too. Among ids, an unknown `2012` is not.
    is_number = own.rows.get_column("item", default=pl.Series([""])).fill_null("").str.contains(r"^\d+$").to_numpy()
    titles_first = ((by_id < 0) & ~is_number).sum() >= max((by_id >= 0).sum(), 1)
    items, missed = np.full(len(own.rows), -1, np.int32), []
    for place, row in enumerate(own.rows.iter_rows(named=True)):
        position = int(by_id[place])
        if position < 0 and not titles_first and (row.get("item") or "").isdigit() and not row.get("year"):
            row |= {"item": None, "id": row["item"]}
        found = _candidates(row, titles) if titles_first or position < 0 else []
        if position >= 0 and not (found and titles.namesakes(row["item"], position)):
            found = [position]
        if len(found) == 1 and found[0] < len(data.items):
            items[place] = found[0]
        else:
            missed.append((row, found))
    if missed:
        listed = "; ".join(_missed(row, found, titles, len(missed) <= 10) for row, found in missed[:_MOST_LISTED])
        listed += f"; and {len(missed) - _MOST_LISTED:,} more" * (len(missed) > _MOST_LISTED)
        if len(missed) < len(items):
            notice(f"Matched {len(items) - len(missed):,} of {counted(len(items), 'item')}. Not matched: {listed}.")
        else:
            advice = " The model has no titles: train it with --items, or give ids." * (data.titles is None)
            first = "; ".join(_missed(row, found, titles, True) for row, found in missed[:3])
            raise DataError(f"Nothing in {own.source} matches an item that the model knows: {first}.{advice}")
    return items


def _has_foreign_ids(own: OwnList, titles: Titles) -> bool:
    """Whether its titles mostly name other items than its ids do, as in an export from another site."""
    if not {"item", "title"} <= set(own.rows.columns):
        return False
    first = own.rows.drop_nulls(["item", "title"]).head(_MOST_LISTED)
    both = zip(titles.ids.find(first["item"]), first.iter_rows(named=True), strict=True)
    named = ((at, titles.match(row["title"], row.get("year"))) for at, row in both if at >= 0)
    agree = [at in found for at, found in named if found]
    return sum(agree) < len(agree) / 2


def _candidates(row: dict[str, Any], titles: Titles) -> list[int]:
    year = row.get("year")
    if const := row.get("const"):
        linked = titles.by_imdb_id(const if const.startswith("tt") else f"tt{const:0>7}", year)
        if linked >= 0 or row.get("by_id_only"):
            return [linked] * (linked >= 0)
    tried = (titles.match(row[name], year) for name in ("item", "title", "other_title") if row.get(name))
    return next(filter(None, tried), [])


def _missed(row: dict[str, Any], found: list[int], titles: Titles, suggest: bool) -> str:
    name = str(row.get("title") or row.get("item") or row.get("const") or row.get("id") or "a blank")[:100]
    shown = f"{name} ({row['year']})" if row.get("year") else name
    if len(found) == 1:
        return f"{shown} [nobody has rated or chosen it]"
    near = found[:3] or (titles.near(name, 1) if suggest else [])
    return f"{shown} [{' or '.join(map(titles.name, near))}?]" if near else shown


def _ratings(own: OwnList, data: Interactions) -> Doubles:
    """On the model's scale, with NaN for what was seen and not rated."""
    if "value" not in own.rows.columns:
        return np.full(len(own.rows), _liked(data))
    values: Doubles = own.rows["value"].to_numpy()
    if data.unrated_marks and not own.out_of:
        values = np.where(np.isin(values, data.unrated_marks), np.nan, values)
    low, high = data.scale
    scale = f"the model's scale of {low:g} to {high:g}"
    out_of = own.out_of or _evident_top(values, high)
    if out_of:
        if out_of != high or low < 0:
            (remark if own.out_of else notice)(f"Converted ratings out of {out_of:g} to {scale}.")
        # Where both scales count up from nothing, 8 of 10 is 4 of 5.
        if 0 <= low <= high / 2:
            return np.clip(values * high / out_of, low, high)
        return np.clip(low + (values / out_of - 0.1) / 0.9 * (high - low), low, high)
    is_half_star = (values < low) & (values >= low / 2) & (low > 0)
    if (outside := ((values < low) | (values > high)) & ~is_half_star).any():
        row = int(outside.argmax())
        raise DataError(
            f"{own.locate(row)}: the rating {values[row]:g} is outside {scale}. "
            "Correct it, or say what the ratings are out of, as in 8/10."
        )
    if is_half_star.any():
        notice(f"Raised {counted(int(is_half_star.sum()), 'rating')} to {low:g}, the bottom of {scale}.")
    elif np.isfinite(values).sum() >= 3 and 0 <= low < np.nanmax(values) <= high / 2 and high >= 10:
        notice(f"Every rating is in the lower half of {scale}. If they are out of less, write them like 4/5.")
    return np.maximum(values, low)


def _evident_top(values: Doubles, high: float) -> float | None:
    """10 or 100, if too many ratings pass the model's best to be slips."""
    rated = values[np.isfinite(values)]
    for top, beyond in ((10.0, high), (100.0, max(high, 10))):
        if (rated > beyond).sum() >= max(2, len(rated) / 4) and rated.min() >= 0 and rated.max() <= top:
            return top
    return None


def _counts(own: OwnList) -> Doubles:
    """A poor rating is no purchase: it counts as seen, and not as liked."""
    if "value" not in own.rows.columns:
        return np.ones(len(own.rows))
    values: Doubles = own.rows["value"].to_numpy()
    best = np.nan_to_num(values).max()
    out_of = own.out_of or next((top for top in (1, 5, 10, 100) if own.holds_ratings and best <= top), None)
    if out_of is None:
        return np.nan_to_num(values, nan=1.0)
    remark(f"The model knows only what people chose, so ratings from {_LIKED_FROM * out_of:g} up count as choices.")
    return np.where(values < _LIKED_FROM * out_of - 1e-9, 0.0, 1.0)
