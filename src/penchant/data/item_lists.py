"""Lists of items: what is in stock, allowed, denied or excluded."""

import os
import re
from pathlib import Path
from typing import Any

import polars as pl

from penchant.data.ids import id_text, id_texts, one_or_several
from penchant.data.readers import names
from penchant.data.readers.id_columns import clean_ids, ids_in
from penchant.data.readers.names import find_column, plain
from penchant.data.readers.numbers import parse_numbers
from penchant.data.readers.parts import Hints, Part
from penchant.data.readers.tables import EmptyTableError, whole_table
from penchant.errors import DataError
from penchant.reporting import notice

_HEADING = re.compile(r"^(item|product|movie|sku|isbn|title|name)s?$|^(item|product|movie|stock)?(id|code|no)s?$")
_MAY_BE_STOCK = re.compile("stock(?!code)|invent|avail|onhand|qty|quantity")
_STOCK_WORDS = {"y": "1", "in stock": "1", "instock": "1", "available": "1"} | dict.fromkeys(
    ("n", "out of stock", "outofstock", "sold out", "unavailable", "discontinued", "onbackorder", "backorder"), "0"
)


def read_item_list(source: Any) -> list[str]:
    """The distinct ids in a plain list or a table. Where a table says how many are in stock, those with any."""
    try:
        table = whole_table(source, Hints(names=("code",)))
    except EmptyTableError:
        return []
    for text in table.notices:
        notice(text)
    frame = table.frame
    if frame.width == 1 or (not table.headed and len(frame) == 1):
        cells = frame.cast(pl.String).get_columns()
        if table.headed and table.from_file and not _HEADING.search(plain(frame.columns[0])):
            # A word such as `book` could head the list, but could also be on it.
            cells.append(pl.Series(frame.columns))
        if not table.from_file:
            return _distinct(id_texts(pl.concat(frame.get_columns())))
        return _distinct(clean_ids(pl.concat(cells), lambda row: table.locate(row % max(len(frame), 1))))
    key = find_column(frame.columns, (*names.ITEM, "id", "code", *names.TITLE)) if table.headed else frame.columns[0]
    if key is None:
        raise DataError(f"Cannot tell which column of {table.source} holds the items. Name that column item.")
    ids = ids_in(table, key)
    stocks = _stock_columns(table, key)
    if not stocks:
        return _distinct(ids)
    # Where a shop does not count a product, it may still say whether it has any.
    amount = pl.coalesce(_amounts(frame[name], table) for name in stocks)
    totals = pl.select(id=ids, amount=amount).group_by("id", maintain_order=True).sum()
    return _distinct(totals.filter(pl.col("amount") > 0)["id"])


def _stock_columns(table: Part, key: str) -> list[str]:
    """The columns that say how many there are, or whether there are any, the likeliest first."""
    others = [name for name in table.frame.columns if name != key]
    if not table.headed:
        words = table.frame[others[0]].cast(pl.String).str.to_lowercase()
        is_stock = words.str.contains(r"^(-?[\d.,]+|yes|no|true|false)$") | words.is_in(list(_STOCK_WORDS))
        if len(others) == 1 and is_stock.all():
            return others
        notice(f"{table.source} has no header, so only its first column was taken for the list of items.")
        return []
    stocks = [column for name in names.STOCK if (column := find_column(others, [name]))]
    if doubtful := [name for name in others if not stocks and _MAY_BE_STOCK.search(plain(name))]:
        notice(f"Every item in {table.source} is on the list. If {doubtful[0]} holds the stock, name it stock.")
    return [*stocks[:1], *(name for name in stocks[1:] if plain(name) in ("instock", "stockstatus"))]


def _amounts(column: pl.Series, table: Part) -> pl.Series:
    words = column.cast(pl.String).str.to_lowercase().replace(_STOCK_WORDS)
    # 1.200 is above zero whatever its point means.
    return parse_numbers(words, table.locate, usual_decimal="point")


def item_ids(items: Any) -> list[str]:
    """The distinct ids in a collection of them, or in a file. Text that names no file is one id."""
    if items is None:
        return []
    is_file = isinstance(items, str) and len(items) < 256 and Path(items).is_file()
    if is_file or isinstance(items, os.PathLike | pl.DataFrame):
        return read_item_list(items)
    return sorted(set(map(id_text, one_or_several(items))))


def _distinct(ids: pl.Series) -> list[str]:
    return ids.drop_nulls().unique(maintain_order=True).to_list()
