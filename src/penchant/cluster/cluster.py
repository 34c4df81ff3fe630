"""A connection to Ray that stands in for this machine wherever work comes in independent pieces."""

import logging
import pickle
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any, Self

import polars as pl

from penchant.cluster.starting import environment_of_children, private_ray_environment
from penchant.data.interactions import Interactions
from penchant.errors import PenchantError
from penchant.models.recommender import Recommender
from penchant.models.workers import Rows, Sweep, Workers
from penchant.reporting import progress
from penchant.threads import available_cores, spans, using_threads

_MOST_USERS_IN_TASK = 1 << 16


class Cluster(Workers):
    """`with Cluster("local") as cluster:` starts Ray on this machine; `Cluster("host:6379")` joins a running one.

    Pass it as `executor` to `fit`, `evaluate` or `tune`. Every node needs the same version of Penchant.
    """

    def __init__(self, address: str = "local") -> None:
        self.address = address
        self.bytes_moved: list[int] = []
        """For each half-sweep of sharded training: the vectors sent to every node, and those sent out and back."""
        self._exits = ExitStack()
        self._size: int | None = None

    @property
    def size(self) -> int:
        """The cores of all nodes. Every job asks for it first: else Ray would start by itself, reporting its usage."""
        if self._size is None:
            raise PenchantError(f"The cluster is not open. Use it inside `with Cluster({self.address!r}) as cluster:`.")
        return self._size

    def __enter__(self) -> Self:
        with ExitStack() as exits:
            variables, options = {"RAY_USAGE_STATS_ENABLED": "0"}, {}
            if self.address == "local":
                variables = exits.enter_context(private_ray_environment())
                options = {"num_cpus": available_cores(), "include_dashboard": False}
            # Ray reads some of these as it is imported.
            with environment_of_children(variables):
                import ray

                try:
                    ray.init(self.address, logging_level=logging.ERROR, log_to_driver=False, **options)
                except (ConnectionError, RuntimeError, ValueError) as error:
                    raise PenchantError(f"Cannot use the Ray cluster at {self.address}: {error}") from error
            exits.callback(ray.shutdown)
            self._size = max(int(ray.cluster_resources().get("CPU", 1)), 1)
            self._exits = exits.pop_all()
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

    def sweeper(self, data: Interactions, rows_of: Rows) -> Sweep:
        workers = self.size
        from penchant.cluster.shards import Shards

        return Shards(data, rows_of, workers, self.bytes_moved).sweep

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
