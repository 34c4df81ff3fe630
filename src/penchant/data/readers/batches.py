"""Lines that carry their own ids, so that they can be read apart and joined later."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from penchant.arrays import Codes, Mask
from penchant.data.ids import Ids
from penchant.data.lines import Lines

NO_TIME = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Batch:
    """A line whose time is blank has `NO_TIME`."""

    lines: Lines
    users: Ids
    items: Ids

    def keep(self, wanted: Mask) -> "Batch":
        """These lines, and only the ids that they use."""
        if wanted.all():
            return self
        lines = self.lines.take(wanted)
        (users, user_codes), (items, item_codes) = _used(self.users, lines.users), _used(self.items, lines.items)
        return Batch(replace(lines, users=user_codes, items=item_codes), users, items)


def joined(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    users, user_positions = united([batch.users for batch in batches])
    items, item_positions = united([batch.items for batch in batches])
    parts = [batch.lines for batch in batches]

    def column(name: str, blank: Any) -> Any:
        pieces = [getattr(part, name) for part in parts]
        if all(piece is None for piece in pieces):
            return None
        filled = zip(pieces, parts, strict=True)
        return np.concatenate([np.full(len(part), blank) if piece is None else piece for piece, part in filled])

    lines = Lines(
        _renumbered([part.users for part in parts], user_positions),
        _renumbered([part.items for part in parts], item_positions),
        column("values", np.nan),
        column("times", NO_TIME),
        column("orders", -1),
    )
    return Batch(lines, users, items)


def united(several: Sequence[Ids]) -> tuple[Ids, list[Codes]]:
    """All the ids, and where those of each set then stand. One more entry, the last, keeps -1 as -1."""
    columns = [ids.values for ids in several]
    if len({column.dtype for column in columns}) > 1:
        columns = [ids.text for ids in several]
    everyone, positions = Ids.encode(pl.concat(columns))
    pieces = np.split(positions, np.cumsum([len(ids) for ids in several])[:-1])
    return everyone, [np.append(piece, np.int32(-1)) for piece in pieces]


def _renumbered(pieces: list[Codes], positions: list[Codes]) -> Codes:
    codes, first = np.empty(sum(map(len, pieces)), np.int32), 0
    for piece, new in zip(pieces, positions, strict=True):
        np.take(new, piece, out=codes[first : first + len(piece)], mode="wrap")
        first += len(piece)
    return codes


def _used(ids: Ids, codes: Codes) -> tuple[Ids, Codes]:
    is_used = np.zeros(len(ids) + 1, bool)
    is_used[codes] = True
    positions = np.cumsum(is_used, dtype=np.int32) - 1
    positions[-1] = -1
    return ids.take(np.flatnonzero(is_used[:-1])), positions[codes]
