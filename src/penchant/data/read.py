"""From a file or a frame to `Interactions`."""

from typing import Any

import numpy as np
import polars as pl

from penchant.data.ids import Ids
from penchant.data.interactions import Interactions
from penchant.data.lines import Kind, Lines


def read(source: Any, *, kind: Kind | None = None) -> Interactions:
    if isinstance(source, Interactions):
        return source
    table = _table(source)
    value = next((name for name in ("rating", "plays", "count") if name in table.columns), None)
    (users, user_codes), (items, item_codes) = Ids.encode(table["user"]), Ids.encode(table["item"])
    values = table[value].cast(pl.Float64).to_numpy(writable=True) if value else np.ones(len(table))
    times = table["time"].cast(pl.Int64).to_numpy(writable=True) if "time" in table.columns else None
    kind = kind or ("ratings" if value == "rating" else "implicit")
    return Interactions.from_lines(Lines(user_codes, item_codes, values, times), kind=kind, users=users, items=items)


def read_pairs(source: Any) -> pl.DataFrame:
    """Every row of a source, in order, as `user` and `item` in their own types and perhaps `time` in seconds."""
    table = _table(source)
    return table.select("user", "item", *([pl.col("time").cast(pl.Int64)] if "time" in table.columns else []))


def _table(source: Any) -> pl.DataFrame:
    if isinstance(source, list):
        return pl.DataFrame(source, ["user", "item"], orient="row")
    table = source if isinstance(source, pl.DataFrame) else pl.read_csv(source, infer_schema=False)
    return table.rename({"timestamp": "time"}, strict=False)
