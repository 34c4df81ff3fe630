"""The options that say which items a list may hold."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from penchant.errors import DataError
from penchant.reporting import notice

if TYPE_CHECKING:
    from penchant.data.interactions import Interactions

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
    data: Interactions,
    allow: list[str] | None,
    deny: list[str] | None,
    where: list[str] | None,
    in_stock: Path | None,
) -> dict[str, Any]:
    """The options as keywords for `Recommender.recommend`."""
    allowed = None if allow is None else _checked(item_ids(allow), "--allow", data)
    if in_stock is not None:
        from penchant.data.item_lists import read_item_list

        stocked = _checked(set(read_item_list(in_stock)), "--in-stock", data)
        allowed = stocked if allowed is None else allowed & stocked
    return {
        "allow": allowed,
        "deny": None if deny is None else _checked(item_ids(deny), "--deny", data),
        "where": where,
    }


def _checked(ids: set[str], option: str, data: Interactions) -> set[str]:
    """Titles, or the ids of another system, must not pass for a filter that works."""
    known = [data.items, *([data.catalogue.ids] if data.catalogue else [])]
    if ids and not any(each.position(item) >= 0 for each in known for item in ids):
        notice(f"{option} names no item that the model knows. It takes ids, such as {data.items.text[0]}.")
    return ids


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
