"""A matrix kept in Ray's object store as ranges of users and ranges of items, for alternating least squares."""

import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from penchant.arrays import Array, Floats, Indices, aligned_zeros, grouped, starts_from
from penchant.cluster.parcels import fetched, serialised_size, whole
from penchant.data.interactions import Interactions
from penchant.models.workers import Rows, Side, Solve, rows_between
from penchant.reporting import tracked
from penchant.sparse import Sparse
from penchant.threads import row_spans, spans, using_threads

Range = tuple[int, int]
Entries = tuple[Indices, Indices, Floats]
"""Users, items and values. An item's users come in rising order."""
Stored = Any
"""Ray's reference to an object."""

_MOST_ROWS_IN_SHARD = 1 << 22
# Ray hands a result under 100 kB straight to the driver. Few cuts of large shards keep the pieces well above that.
_LARGE_SHARD, _MOST_CUTS = 1 << 20, 50
_remote = cache(ray.remote)


class Shards:
    """No task has more than about a shard of the matrix. Ray rebuilds a lost one from the steps that made it."""

    def __init__(self, data: Interactions, rows_of: Rows, workers: int, moved: list[int]) -> None:
        size, self._homes, self._moved = _shard_size(data, workers), _nodes_by_core(), moved
        users, items = row_spans(data.starts, size), row_spans(starts_from(data.item_counts), size)
        widened = [
            self._task(shard, _widened, results=2).remote(rows_of, part, users[shard][0])
            for shard, part in enumerate(_parts(data, users, "sharding"))
        ]
        by_user, entries = zip(*widened, strict=True)
        by_item = [
            self._task(shard, _by_item).remote(items[shard], len(data.users), *pieces)
            for shard, pieces in enumerate(self._regrouped(entries, items))
        ]
        self._sides = {"users": (users, by_user), "items": (items, by_item)}

    def sweep(self, side: Side, improve: Callable[..., None], arrays: tuple[Array, ...]) -> None:
        (ranges, shards), rule = self._sides[side], ray.put(improve)
        pending = deque(
            self._task(shard, _improved).remote(rule, shards[shard], *(array[first:last] for array in arrays))
            for shard, (first, last) in enumerate(ranges)
        )
        moved = len(set(self._homes[: len(shards)])) * serialised_size(improve)
        for first, last in ranges:
            results = fetched(pending.popleft())
            for array, improved in zip(arrays, results, strict=True):
                array[first:last] = improved
            moved += 2 * serialised_size(results)
        self._moved.append(moved)

    def _task(self, shard: int, work: Callable[..., Any], results: int = 1) -> Any:
        """Work on a shard keeps to one node while that lives. Else Ray would send the shards after the vectors."""
        home = NodeAffinitySchedulingStrategy(self._homes[shard % len(self._homes)], soft=True)
        return _remote(work).options(scheduling_strategy=home, num_returns=results)

    def _regrouped(
        self, pieces: Sequence[Stored], ranges: list[Range], together: int = 1, shards_before: int = 0
    ) -> Iterator[Sequence[Stored]]:
        """The pieces of each range of items, from pieces of all these ranges of which `together` make about a shard.

        Cutting each shard for every range at once would make the square of their number, so it goes in rounds.
        """
        if len(ranges) == 1:
            yield pieces
            return
        groups = spans(len(ranges), -(-len(ranges) // _MOST_CUTS))
        edges = [ranges[first][0] for first, _ in groups[1:]]
        cuts = [
            self._task(shard, _cut, len(groups)).remote(edges, *pieces[first:last])
            for shard, (first, last) in enumerate(spans(len(pieces), together), shards_before)
        ]
        for (first, last), column in zip(groups, zip(*cuts, strict=True), strict=True):
            yield from self._regrouped(column, ranges[first:last], len(groups), shards_before + first)


def user_vectors(data: Interactions, solve: Solve, width: int, workers: int) -> Floats:
    ranges, rule = row_spans(data.starts, min(_shard_size(data, workers), _LARGE_SHARD)), ray.put(solve)
    pending = deque(_remote(_applied).remote(rule, part) for part in _parts(data, ranges, "solving users"))
    vectors = aligned_zeros(len(data.users), width)
    for first, last in ranges:
        vectors[first:last] = fetched(pending.popleft())
    return vectors


def _shard_size(data: Interactions, workers: int) -> int:
    least = min(len(data) // _MOST_CUTS, _LARGE_SHARD)
    return min(max(len(data) // (2 * workers), least) + 1, _MOST_ROWS_IN_SHARD)


def _nodes_by_core() -> list[str]:
    """Each node as often as it has cores, evenly mixed."""
    cores = {node["NodeID"]: int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]}
    turns = sorted(((core + 0.5) / count, node) for node, count in cores.items() for core in range(count))
    return [node for _, node in turns] or list(cores)


def _parts(data: Interactions, ranges: list[Range], label: str) -> Iterator[bytes]:
    for first, last in tracked(ranges, label):
        yield whole(rows_between(data, first, last))
        data.release(first, last)


# What follows runs on the workers, to each of which Ray gives one core.


def _applied(work: Callable[[Interactions], Any], part: bytes) -> Any:
    with using_threads(1):
        return work(pickle.loads(part))


def _widened(rows_of: Rows, part: bytes, first_user: int) -> tuple[Sparse, Entries]:
    rows = _applied(rows_of, part)
    return rows, (rows.rows + np.uint32(first_user), rows.columns, rows.values)


def _cut(edges: list[int], *pieces: Entries) -> list[Entries]:
    """The entries of the items before the first edge, of those from there to the next, and so on."""
    users, items, values = map(np.concatenate, zip(*pieces, strict=True))
    order, starts = grouped(np.searchsorted(np.array(edges, np.uint32), items, side="right"), len(edges) + 1)
    return [(users[rows], items[rows], values[rows]) for rows in np.split(order, starts[1:-1])]


def _by_item(span: Range, width: int, *pieces: Entries) -> Sparse:
    users, items, values = map(np.concatenate, zip(*pieces, strict=True))
    order, starts = grouped(items - np.uint32(span[0]), span[1] - span[0])
    return Sparse(starts, users[order], values[order], width)


def _improved(improve: Callable[..., None], shard: Sparse, *arrays: Array) -> list[Array]:
    # What Ray hands over is read-only, and shared by the node's workers. Only what is to change needs a copy.
    own = [array.copy() for array in arrays]
    with using_threads(1):
        improve(shard, *own)
    return own
