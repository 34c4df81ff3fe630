"""Ratings dealt into fixed batches of users or of items, each stored by the other side."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from penchant.arrays import Floats, Longs, even_cuts, narrowest, starts_from
from penchant.data.interactions import Interactions
from penchant.errors import DamagedFileError
from penchant.kernels.networks import Pace
from penchant.models.run import Run
from penchant.sparse import Sparse
from penchant.threads import over_spans, parallel_map, row_spans

_REMEMBERED_STEPS = 50
_FEWEST_BATCHES = 16
_USUAL_ENTRIES, _ENTRIES_PER_COLUMN = 1 << 18, 12
_ENTRIES_PER_TASK, _ENTRIES_PER_SUM, _MOST_TASKS = 1 << 15, 8, 8
_COST_OF_A_COLUMN = 4
"""In entries."""


@dataclass(frozen=True)
class Batch:
    members: Longs
    """The users or items that are its rows."""
    columns: Sparse
    """For each of the other side, its entries: a place in `members`, and a value."""
    tasks: list[Longs]
    """The columns that have entries, in equal shares for the threads. They depend on the data alone."""

    @classmethod
    def of(cls, members: Longs, columns: Sparse) -> Self:
        used, size = np.flatnonzero(columns.counts), len(columns.columns)
        # Kernels have room for one entry of each row in a column.
        if columns.counts.max() > len(members):
            raise DamagedFileError("The data holds a user's item more than once. Prepare it again from its source.")
        # Each task has its own sum for every row, which must cost little beside its entries.
        wanted = size / max(_ENTRIES_PER_TASK, _ENTRIES_PER_SUM * len(members))
        tasks = int(np.clip(2 * round(wanted / 2), 1, _MOST_TASKS))
        cuts = even_cuts(columns.counts[used] + _COST_OF_A_COLUMN, tasks)
        # A fresh matrix lets go of the cached counts.
        return cls(members, Sparse(*columns.arrays, len(members)), np.split(used, cuts))


def batches_of_users(
    data: Interactions, counts: Longs, entries_of: Callable[[Interactions], Sparse], run: Run
) -> list[Batch]:
    """`entries_of` gives the rows of some users' data, and `counts` how many entries each user will have."""

    def batch(members: Longs) -> Batch:
        return Batch.of(members, entries_of(data.take_users(members)).transposed())

    batches = parallel_map(batch, _dealt(counts, len(data.items), run))
    data.release(0, len(data.users))
    return batches


def batches_of_items(data: Interactions, user_offsets: Floats, item_offsets: Floats, run: Run) -> list[Batch]:
    """A value is its rating less the two offsets, in standard deviations."""
    groups = _dealt(data.item_counts, len(data.users), run)
    homes, places = np.zeros(len(data.items), narrowest(len(groups))), np.zeros(len(data.items), np.uint32)
    for number, members in enumerate(groups):
        homes[members], places[members] = number, np.arange(len(members))
    parts, counts = row_spans(data.starts, 1 << 18), np.empty((len(groups), len(data.users)), np.uint32)

    def count(first: int, last: int) -> None:
        origins = np.repeat(np.arange(last - first) * len(groups), data.user_counts[first:last])
        cells = origins + homes.take(data.item_codes[data.starts[first] : data.starts[last]])
        counts[:, first:last] = np.bincount(cells, minlength=(last - first) * len(groups)).reshape(-1, len(groups)).T

    over_spans(count, parts)
    tables = [
        (starts, np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.float32))
        for starts in map(starts_from, counts)
    ]

    def fill(first: int, last: int) -> None:
        chunk = data.chunk(first, last)
        data.release(first, last)
        expected = np.repeat(user_offsets[first:last], chunk.counts) + item_offsets.take(chunk.columns)
        left = (chunk.values - expected) / np.float32(data.spread)
        order = np.argsort(homes.take(chunk.columns), kind="stable")
        shares = np.split(order, counts[:, first:last].sum(axis=1, dtype=np.int64).cumsum()[:-1])
        for (starts, rows, values), share in zip(tables, shares, strict=True):
            entries = slice(starts[first], starts[last])
            rows[entries], values[entries] = places.take(chunk.columns.take(share)), left.take(share)

    over_spans(fill, parts)
    return [Batch.of(members, Sparse(*table, len(members))) for members, table in zip(groups, tables, strict=True)]


def in_turn(batches: list[Batch], epoch: int, epochs: int, rng: np.random.Generator) -> Iterator[tuple[Batch, float]]:
    """The batches in a random order, each with the share of training that is still to come."""
    for place, number in enumerate(rng.permutation(len(batches)).tolist()):
        yield batches[number], 1 - (epoch + place / len(batches)) / epochs


def steady_pace(rate: float) -> Pace:
    """Steps that are divided by the size of the latest ones, as in RMSProp."""
    return np.float32(rate), np.float32(_REMEMBERED_STEPS)


def over_tasks[R](kernel: Callable[..., R], tasks: Sequence[Longs], *arguments: Any) -> list[R]:
    """Call `kernel(columns, *arguments)` for each task, on all threads."""
    return parallel_map(lambda columns: kernel(columns, *arguments), tasks)


def _dealt(counts: Longs, columns: int, run: Run) -> list[Longs]:
    """Random groups with about equal numbers of entries. Large data has more, while a column has enough in each."""
    order = run.rng(1).permutation(np.flatnonzero(counts))
    number = max(int(counts.sum()) // max(_USUAL_ENTRIES, _ENTRIES_PER_COLUMN * columns), _FEWEST_BATCHES)
    return [np.sort(members) for members in np.split(order, even_cuts(counts[order], number)) if len(members)]
