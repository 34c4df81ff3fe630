"""Titles from a log that describes the item on every line."""

import polars as pl

from penchant.arrays import Codes
from penchant.data.catalogue import Catalogue
from penchant.data.ids import Ids
from penchant.data.readers import names
from penchant.data.readers.catalogues import catalogue_of
from penchant.data.readers.names import find_column
from penchant.data.readers.numbers import tidy_text
from penchant.data.readers.parts import Part
from penchant.data.readers.roles import Roles

# In a log, a bare `name` is as often the customer's.
_TITLES = (*(name for name in names.TITLE if name != "name"), *names.DESCRIPTION, "product", "item", "movie")


class Descriptions:
    """An item's title is its commonest description that is not blank, and likewise its genres."""

    def __init__(self) -> None:
        self._counts: dict[str, pl.DataFrame] = {}

    def add(self, part: Part, roles: Roles, items: Ids, item_codes: Codes) -> None:
        free = [name for name in part.frame.columns if name not in vars(roles).values()]
        for field, usual in (("title", _TITLES), ("genres", names.GENRES)):
            if (name := find_column(free, usual)) is None or (column := part.frame[name]).dtype.is_nested():
                continue
            lines = pl.DataFrame({"item": item_codes, "text": column}).filter(pl.col("item") >= 0)
            counts = lines.group_by("item", "text").len()
            counts = counts.select(id=items.text.gather(counts["item"]), text=tidy_text(counts["text"]), len="len")
            both = pl.concat([counts.drop_nulls(), self._counts.get(field, counts.clear())])
            self._counts[field] = both.group_by("id", "text").agg(pl.col("len").sum())

    def catalogue(self) -> Catalogue | None:
        commonest = [
            counts.sort("id", "len", "text", descending=[False, True, False])
            .unique("id", keep="first", maintain_order=True)
            .select("id", pl.col("text").alias(field))
            for field, counts in self._counts.items()
            if len(counts)
        ]
        return catalogue_of(pl.concat(commonest, how="align")) if commonest else None
