"""The options that say which items a list may hold."""

from pathlib import Path
from typing import Annotated, Any

import typer

from penchant.errors import DataError

Allow = Annotated[
    list[str] | None, typer.Option(metavar="IDS|FILE", help="Only these items: ids with commas between, or a file.")
]
Deny = Annotated[list[str] | None, typer.Option(metavar="IDS|FILE", help="Never these items.")]
InStock = Annotated[
    Path | None, typer.Option("--in-stock", "--stock", metavar="FILE", help="Only the items in this file.")
]
Where = Annotated[
    list[str] | None, typer.Option(metavar="CONDITION", help="Such as genre=Comedy or year>=1990. May be repeated.")
]
Repeats = Annotated[bool, typer.Option("--repeats", help="Include what was already bought or rated.")]


def item_filters(
    allow: list[str] | None, deny: list[str] | None, where: list[str] | None, in_stock: Path | None = None
) -> dict[str, Any]:
    """The options as keywords for `Recommender.recommend`."""
    allowed = None if allow is None else item_ids(allow)
    if in_stock is not None:
        from penchant.data.item_lists import read_item_list

        stocked = set(read_item_list(in_stock))
        allowed = stocked if allowed is None else allowed & stocked
    return {"allow": allowed, "deny": None if deny is None else item_ids(deny), "where": where}


def item_ids(entries: list[str]) -> set[str]:
    """The ids in each entry, which is a file or a list with commas."""
    ids: set[str] = set()
    for entry in entries:
        if len(entry) < 256 and Path(entry).is_file():
            from penchant.data.item_lists import read_item_list

            ids.update(read_item_list(entry))
        elif entry.lower().endswith((".csv", ".txt", ".tsv", ".xlsx", ".parquet", ".json")):
            raise DataError(f"There is no file {entry}.")
        else:
            ids.update(part.strip() for part in entry.split(","))
    return ids
