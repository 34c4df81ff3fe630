"""What a lesson is made of, and how it is shown."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from penchant.tables import text_table


@dataclass(frozen=True)
class Step:
    text: str
    table: pl.DataFrame


@dataclass(frozen=True, repr=False)
class Lesson:
    name: str
    title: str
    steps: tuple[Step, ...]

    def __repr__(self) -> str:
        parts = [self.title]
        for number, step in enumerate(self.steps, 1):
            parts.append(textwrap.fill(f"{number}. {step.text}", 96, subsequent_indent="   "))
            parts.append(textwrap.indent(text_table(step.table), "   "))
        return "\n\n".join(parts)

    def to_frame(self) -> pl.DataFrame:
        """Every cell of every table, as `step`, `row`, `column` and `value`."""
        return pl.concat(
            step.table.cast(pl.String)
            .unpivot(index=step.table.columns[0], variable_name="column")
            .select(pl.lit(number).alias("step"), pl.first().alias("row"), "column", "value")
            .drop_nulls()
            for number, step in enumerate(self.steps, 1)
        )


def grid(corner: str, rows: Iterable[object], columns: Iterable[str], values: ArrayLike) -> pl.DataFrame:
    """A labelled matrix, in which NaN is a blank."""
    frame = pl.DataFrame(np.asarray(values, float).round(6) + 0.0, list(columns), orient="row", nan_to_null=True)
    return frame.insert_column(0, pl.Series(corner, list(map(str, rows))))
