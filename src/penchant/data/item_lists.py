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
from penchant.data.readers.parts import Hints
from penchant.data.readers.tables import EmptyTableError, whole_table
from penchant.errors import DataError
from penchant.reporting import notice

_HEADING = re.compile(r"^(item|product|movie|sku|isbn|title|name)s?$|^(item|product|movie|stock)?(id|code|no)s?$")
_STOCK_WORDS = {"y": "1", "in stock": "1", "instock": "1", "available": "1"} | dict.fromkeys(
    ("n", "out of stock", "outofstock", "sold out", "unavailable", "discontinued"), "0"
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
    stock = find_column([name for name in frame.columns if name != ids.name], names.STOCK)
    if not table.headed and frame.width == 2 and frame[:, 1].cast(pl.String).str.contains(r"^-?[\d.,]+$").all():
        stock = frame.columns[1]
    if stock:
        words = frame[stock].cast(pl.String).str.to_lowercase().replace(_STOCK_WORDS)
        # 1.200 is above zero whatever its point means.
        amounts = parse_numbers(words, table.locate, usual_decimal="point")
        totals = pl.DataFrame({"id": ids, "amount": amounts}).group_by("id", maintain_order=True).sum()
        ids = totals.filter(pl.col("amount") > 0)["id"]
    return _distinct(ids)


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
