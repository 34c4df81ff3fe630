"""Where a fit's independent pieces of work run: on this machine, unless a cluster is passed in."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Literal

from penchant.arrays import Array, Floats, aligned_zeros
from penchant.data.interactions import Interactions
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans

Side = Literal["users", "items"]
Rows = Callable[[Interactions], Sparse]
"""The matrix to be factorised, for all of the data's users or for any slice of them."""
Sweep = Callable[[Side, Callable[..., None], tuple[Array, ...]], None]
"""`sweep(side, improve, arrays)` has `improve(rows, *arrays)` change in place the arrays' entries for those rows."""
Solve = Callable[[Interactions], Floats]
"""A vector for each of the data's users, from their own rows alone."""

_ROWS_SOLVED_AT_ONCE = 1 << 18


def ratings_of(data: Interactions) -> Sparse:
    return data.chunk(0, len(data.users))


def rows_between(data: Interactions, first: int, last: int) -> Interactions:
    """A range of users with their rows, and nothing that only describes them."""
    return replace(data, log=None, catalogue=None, user_attributes=None).take_users(slice(first, last))


class Workers:
    """This machine. Functions and tasks must be picklable, so that a cluster can stand in."""

    def __call__(self, work: Callable[[Any], Any], tasks: list[Any]) -> Iterable[Any]:
        """The results in the order of the tasks."""
        return map(work, tasks)

    def read(self, source: Any, **options: Any) -> Interactions:
        """What `penchant.read` gives, held in the way that suits these workers."""
        from penchant.data.read import read

        return read(source, **options)

    def sweeper(self, data: Interactions, rows_of: Rows) -> Sweep:
        """For alternating least squares, in which each row of one side is solved apart from the others."""
        by_user = rows_of(data)
        data.release(0, len(data.users))
        sides = {"users": by_user, "items": by_user.transposed()}
        return lambda side, improve, arrays: improve(sides[side], *arrays)

    def sweeper_bytes(self, data: Interactions) -> int:
        """The memory that `sweeper` takes in this process."""
        return 16 * len(data)

    def user_vectors(self, data: Interactions, solve: Solve, width: int) -> Floats:
        """What `solve` gives for all users, taken a range at a time so that memory stays bounded."""
        if len(data) <= _ROWS_SOLVED_AT_ONCE:
            return solve(data)
        vectors = aligned_zeros(len(data.users), width)

        def fill(first: int, last: int) -> None:
            vectors[first:last] = solve(rows_between(data, first, last))
            data.release(first, last)

        over_spans(fill, row_spans(data.starts, _ROWS_SOLVED_AT_ONCE))
        return vectors


HERE = Workers()
