"""Where a fit's independent pieces of work run: on this machine, unless a cluster is passed in."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

from penchant.arrays import Array
from penchant.data.interactions import Interactions
from penchant.sparse import Sparse

Side = Literal["users", "items"]
Rows = Callable[[Interactions], Sparse]
"""The matrix to be factorised, for all of the data's users or for any slice of them."""
Sweep = Callable[[Side, Callable[..., None], tuple[Array, ...]], None]
"""`sweep(side, improve, arrays)` has `improve(rows, *arrays)` change in place the arrays' entries for those rows."""


def ratings_of(data: Interactions) -> Sparse:
    return data.by_user


class Workers:
    """This machine. Functions and tasks must be picklable, so that a cluster can stand in."""

    def __call__(self, work: Callable[[Any], Any], tasks: list[Any]) -> Iterable[Any]:
        """The results in the order of the tasks."""
        return map(work, tasks)

    def sweeper(self, data: Interactions, rows_of: Rows) -> Sweep:
        """For alternating least squares, in which each row of one side is solved apart from the others."""
        by_user = rows_of(data)
        sides = {"users": by_user, "items": by_user.transposed()}
        return lambda side, improve, arrays: improve(sides[side], *arrays)


HERE = Workers()
