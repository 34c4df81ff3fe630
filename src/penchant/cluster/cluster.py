"""A connection to Ray that stands in for this machine wherever work comes in independent pieces."""

import os
import pickle
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any, Self

import polars as pl

from penchant.arrays import Floats
from penchant.cluster.starting import connected
from penchant.data.interactions import Interactions
from penchant.errors import PenchantError
from penchant.models.recommender import Recommender
from penchant.models.workers import Rows, Solve, Sweep, Workers
from penchant.reporting import progress
from penchant.threads import spans, using_threads

_MOST_USERS_IN_TASK = 1 << 16


class Cluster(Workers):
    """`with Cluster("local") as cluster:` starts Ray on this machine; `Cluster("host:6379")` joins a running one.

    Pass it as `executor` to `fit`, `evaluate` or `tune`. Every node needs the same version of Penchant.
    """

    def __init__(self, address: str = "local") -> None:
        self.address = address
        self.bytes_moved: list[int] = []
        """For each half-sweep of a sharded fit: the fixed vectors once for each node, and the others out and back."""
        self._exits = ExitStack()
        self._size: int | None = None

    @property
    def size(self) -> int:
        """The cores of all nodes. Every job asks for it first: else Ray would start by itself, reporting its usage."""
        if self._size is None:
            raise PenchantError(f"The cluster is not open. Use it inside `with Cluster({self.address!r}) as cluster:`.")
        return self._size

    def __enter__(self) -> Self:
        self._exits.enter_context(connected(self.address))
        import ray

        self._size = max(int(ray.cluster_resources().get("CPU", 1)), 1)
        return self

    def __exit__(self, *_: object) -> None:
        self._size = None
        self._exits.close()

    def __call__(self, work: Callable[[Any], Any], tasks: list[Any]) -> Iterator[Any]:
        # Results wait in memory until their turn, so stay only a little ahead.
        most_pending = 4 * self.size
        import ray

        from penchant.cluster.parcels import fetched, pack, unpack, whole

        shared: list[Any] = []
        stored: list[Any] = []
        pending: deque[Any] = deque()
        run = ray.remote(_run)
        for task in tasks:
            parcel, used = pack((work, task), shared, may_add=True)
            stored += [ray.put(whole(part)) for part in shared[len(stored) :]]
            pending.append(run.remote(parcel, used, *(stored[position] for position in used)))
            if len(pending) > most_pending:
                yield unpack(fetched(pending.popleft()), shared)
        while pending:
            yield unpack(fetched(pending.popleft()), shared)

    def read(self, source: Any, **options: Any) -> Interactions:
        """Files and databases are sorted on disk and mapped from there, so that this process never holds the rows."""
        from penchant.data.prepared import read_mapped

        return (read_mapped if isinstance(source, str | os.PathLike) else super().read)(source, **options)

    def sweeper(self, data: Interactions, rows_of: Rows) -> Sweep:
        workers = self.size
        from penchant.cluster.shards import Shards

        return Shards(data, rows_of, workers, self.bytes_moved).sweep

    def sweeper_bytes(self, data: Interactions) -> int:
        return 0

    def user_vectors(self, data: Interactions, solve: Solve, width: int) -> Floats:
        workers = self.size
        from penchant.cluster.shards import user_vectors

        return user_vectors(data, solve, width, workers)

    def recommend_batches(self, recommender: Recommender, n: int = 10, **rules: Any) -> Iterator[pl.DataFrame]:
        """`Recommender.recommend_batches` for everyone, with the users shared among the workers."""
        users = recommender.data.users.values.filter(recommender.scorer.known_users)
        ranges = spans(len(users), min(_MOST_USERS_IN_TASK, len(users) // (2 * self.size) + 1))
        lists = self(partial(Recommender.recommend, recommender, n=n, **rules), [users[a:b] for a, b in ranges])
        with progress("recommending", len(users)) as advance:
            for (first, last), batch in zip(ranges, lists, strict=True):
                yield batch
                advance(last - first)


def _run(parcel: bytes, positions: list[int], *parts: bytes) -> bytes:
    from penchant.cluster.parcels import pack, unpack

    shared: list[Any] = [None] * (max(positions, default=-1) + 1)
    for position, part in zip(positions, parts, strict=True):
        shared[position] = pickle.loads(part)
    work, task = unpack(parcel, shared)
    # Ray gives each task one core.
    with using_threads(1):
        return pack(work(task), shared, may_add=False)[0]
