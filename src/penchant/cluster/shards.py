"""A matrix kept in Ray's object store as ranges of users and ranges of items, for alternating least squares."""

import pickle
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import ray

from penchant.arrays import Array, starts_from
from penchant.cluster.parcels import fetched, whole
from penchant.data.interactions import Interactions
from penchant.models.workers import Rows, Side
from penchant.reporting import tracked
from penchant.sparse import Sparse
from penchant.threads import row_spans, using_threads

_MOST_ROWS_IN_SHARD = 1 << 23


class Shards:
    """No process ever has more than a shard of the matrix. Ray rebuilds a lost one from the step that made it."""

    def __init__(self, data: Interactions, rows_of: Rows, workers: int, moved: list[int]) -> None:
        size = min(_MOST_ROWS_IN_SHARD, max(len(data) // (2 * workers), 1))
        users, items = row_spans(data.starts, size), row_spans(starts_from(data.item_counts), size)
        by_user, pieces = [], []
        for first, last in tracked(users, "sharding"):
            part = replace(data, log=None, catalogue=None, user_attributes=None).take_users(np.arange(first, last))
            data.release(first, last)
            shard, *cut = ray.remote(_cut).options(num_returns=1 + len(items)).remote(rows_of, whole(part), items)
            by_user.append(shard)
            pieces.append(cut)
        by_item = [ray.remote(_gather).remote(*column) for column in zip(*pieces, strict=True)]
        self._sides = {"users": list(zip(users, by_user, strict=True)), "items": list(zip(items, by_item, strict=True))}
        self._improve, self._moved = ray.remote(_improve), moved

    def sweep(self, side: Side, improve: Callable[..., None], arrays: tuple[Array, ...]) -> None:
        rule = whole(improve)
        shared_rule = ray.put(rule)
        pending = {
            self._improve.remote(shared_rule, shard, *(array[first:last] for array in arrays)): slice(first, last)
            for (first, last), shard in self._sides[side]
        }
        for result, rows in pending.items():
            for array, improved in zip(arrays, fetched(result), strict=True):
                array[rows] = improved
        nodes = sum(node["Alive"] for node in ray.nodes())
        self._moved.append(nodes * len(rule) + 2 * sum(array.nbytes for array in arrays))


def _cut(rows_of: Rows, part: bytes, item_ranges: list[tuple[int, int]]) -> list[Sparse]:
    """Some users' rows, and then their share of each range of items."""
    rows = rows_of(pickle.loads(part))
    pieces = ((rows.keep((rows.columns >= first) & (rows.columns < last)), first, last) for first, last in item_ranges)
    return [rows, *(replace(piece, columns=piece.columns - first, width=last - first) for piece, first, last in pieces)]


def _gather(*pieces: Sparse) -> Sparse:
    starts = starts_from(np.concatenate([piece.counts for piece in pieces]))
    columns = np.concatenate([piece.columns for piece in pieces])
    values = np.concatenate([piece.values for piece in pieces])
    with using_threads(1):
        return Sparse(starts, columns, values, pieces[0].width).transposed()


def _improve(rule: bytes, shard: Sparse, *arrays: Array) -> list[Array]:
    # Copies, since what Ray hands over is read-only.
    rows = Sparse(shard.starts.copy(), shard.columns.copy(), shard.values.copy(), shard.width)
    own = [array.copy() for array in arrays]
    with using_threads(1):
        pickle.loads(rule)(rows, *own)
    return own
