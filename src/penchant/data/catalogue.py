"""What is known about items, or about users, apart from their ratings."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from penchant.data.ids import Ids
from penchant.records import Record, expect


@dataclass(frozen=True, eq=False)
class Catalogue(Record):
    """One row per id, which need not occur in the data.

    `id` is text. Where present, `title` and `description` are text, `year` is an integer and `genres` is a list of
    text. Any other column is an attribute under its own name.
    """

    table: pl.DataFrame

    @cached_property
    def ids(self) -> Ids:
        return Ids(self.table["id"])

    def aligned(self, ids: Ids) -> pl.DataFrame:
        """A row for each of these ids, in their order, with nulls where the catalogue has none."""
        return ids.text.to_frame("id").join(self.table, on="id", how="left", maintain_order="left").rechunk()

    def overlaid(self, newer: Catalogue | None) -> Catalogue:
        """This catalogue with another's rows and values taking precedence."""
        if newer is None:
            return self
        both = pl.concat([self.table, newer.table], how="diagonal_relaxed")
        return Catalogue(both.group_by("id", maintain_order=True).agg(pl.all().drop_nulls().last()))

    def check(self) -> None:
        expect(self.table.schema["id"] == pl.String and self.table["id"].is_unique().all(), "the catalogue repeats ids")
