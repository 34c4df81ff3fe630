"""The files that teams download. Rows go in the order of the new ids, which says nothing of their ratings or sets."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from penchant.contest.judging import Judging
from penchant.contest.prize_text import prize_text
from penchant.data.interactions import Interactions
from penchant.data.lines import Lines, concatenated
from penchant.evaluation.split import PrizeSplit
from penchant.tables import spreadsheet_safe

Layout = Literal["csv", "prize"]

_ORDERS = {"csv": ["user", "item"], "prize": ["item", "user"]}
_ROWS_PER_SORT = {"csv": 500_000, "prize": 4_000_000}
"""Each range of items takes a pass over all the rows, so there are fewer."""


def judging_of(split: PrizeSplit, layout: Layout) -> Judging:
    sets = (getattr(split, name).to_frame().with_columns(set=pl.lit(name)) for name in ("quiz", "test"))
    return Judging(pl.concat(sets).sort(_ORDERS[layout]))


def publish(split: PrizeSplit, judging: Judging, layout: Layout, public: Path) -> dict[str, int]:
    """Write the files, and give the number of rows in each."""
    qualifying = [judging.rows.drop("rating", "set")]
    probe = _in_order([split.probe], layout)
    if layout == "csv":
        files = {"train.csv": _in_order([split.train], layout), "probe.csv": probe, "qualifying.csv": qualifying}
    else:
        # As in the Prize, the probe's ratings are among the training rows.
        files = {
            "combined_data_1.txt": _in_order([split.train, split.probe], layout),
            "probe.txt": (rows.select("user", "item") for rows in probe),
            "qualifying.txt": qualifying,
        }
    levels = split.train.values.levels
    rating = pl.col("^rating$").cast(pl.Int64 if (levels == np.round(levels)).all() else pl.Float64)
    return {name: _write((b.with_columns(rating) for b in rows), layout, public / name) for name, rows in files.items()}


def write_table(rows: pl.DataFrame, path: Path) -> int:
    spreadsheet_safe(rows).write_csv(path)
    return len(rows)


def _in_order(parts: list[Interactions], layout: Layout) -> Iterator[pl.DataFrame]:
    """A range of ids at a time, so that the whole is never a frame."""
    by_user = layout == "csv"
    numbers = (parts[0].users if by_user else parts[0].items).values.to_numpy()
    edges = np.linspace(1, len(numbers) + 1, sum(map(len, parts)) // _ROWS_PER_SORT[layout] + 2)
    for low, high in pairwise(edges):
        wanted = (numbers >= low) & (numbers < high)
        chosen = (p.take_users(np.flatnonzero(wanted)) if by_user else p.select(wanted[p.item_codes]) for p in parts)
        lines = concatenated([_by_new_ids(part, layout) for part in chosen]).merged("ratings")
        ids = dict(zip(_ORDERS[layout], (lines.users, lines.items), strict=True))
        times = {} if lines.times is None else {"time": lines.times}
        yield pl.DataFrame({"user": ids["user"], "item": ids["item"], "rating": lines.values} | times)


def _by_new_ids(data: Interactions, layout: Layout) -> Lines:
    """With the ids that sort first in place of the users, since lines are merged in that order."""
    lines = data.lines()
    users = data.users.values.to_numpy().astype(np.int32)[lines.users]
    items = data.items.values.to_numpy().astype(np.int32)[lines.items]
    return replace(lines, users=users, items=items) if layout == "csv" else replace(lines, users=items, items=users)


def _write(batches: Iterable[pl.DataFrame], layout: Layout, path: Path) -> int:
    count = 0
    with path.open("wb") as stream:
        for position, rows in enumerate(batches):
            if layout == "csv":
                stream.write(rows.write_csv(include_header=position == 0).encode())
            else:
                stream.write(prize_text(rows.with_columns(pl.from_epoch(pl.col("^time$"), "s").dt.date())))
            count += len(rows)
    return count
