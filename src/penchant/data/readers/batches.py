"""Lines that carry their own ids, so that they can be read apart and joined later."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from penchant.arrays import Codes, Mask
from penchant.data.ids import Ids
from penchant.data.lines import Lines, concatenated
from penchant.threads import parallel_map


@dataclass(frozen=True)
class Batch:
    """A line whose time is blank has `NO_TIME`."""

    lines: Lines
    users: Ids
    items: Ids

    def keep(self, wanted: Mask) -> Batch:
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

    def renumbered(position: int) -> Lines:
        lines, user_at, item_at = batches[position].lines, user_positions[position], item_positions[position]
        return replace(lines, users=user_at.take(lines.users), items=item_at.take(lines.items))

    parts = parallel_map(renumbered, range(len(batches)))
    return Batch(concatenated(parts), users, items)


def united(several: Sequence[Ids]) -> tuple[Ids, list[Codes]]:
    """All the ids, and where those of each set then stand. One more entry, the last, keeps -1 as -1."""
    filled = [ids for ids in several if len(ids)] or several[-1:]
    is_mixed = len({ids.values.dtype for ids in filled}) > 1
    columns = [ids.text if is_mixed else ids.values for ids in filled]
    everyone, positions = Ids.encode(pl.concat(columns))
    pieces = np.split(positions, np.cumsum([len(ids) for ids in several])[:-1])
    return everyone, [np.append(piece, np.int32(-1)) for piece in pieces]


def _used(ids: Ids, codes: Codes) -> tuple[Ids, Codes]:
    is_used = np.zeros(len(ids) + 1, bool)
    is_used[codes] = True
    positions = np.cumsum(is_used, dtype=np.int32) - 1
    positions[-1] = -1
    return ids.take(np.flatnonzero(is_used[:-1])), positions[codes]
