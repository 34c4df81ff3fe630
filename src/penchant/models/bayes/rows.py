"""The ratings as the users see them, or as the items do."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from penchant.arrays import Array, Floats, Indices, Longs, starts_from
from penchant.kernels.gibbs import draw_vectors
from penchant.models.bayes.chance import Chance
from penchant.threads import over_spans, row_spans

_RATINGS_PER_SOLVE = 40
"""Solving for a vector costs about as much as gathering this many ratings."""


@dataclass(frozen=True)
class Rows:
    """Row `r` has the ratings at `starts[r]` to `starts[r + 1]`, in order of time."""

    starts: Longs
    others: Indices
    """The item of each of a user's ratings, or the user of each of an item's."""
    entries: Indices
    """Where each rating stands in the arrays that both sides share."""

    @classmethod
    def of(cls, owners: Array, others: Array, count: int, ticks: Indices | None = None) -> Self:
        keys = owners if ticks is None else owners.astype(np.int64) << 32 | ticks
        order = np.argsort(keys, kind="stable").astype(np.uint32)
        return cls(starts_from(np.bincount(owners, minlength=count)), others[order].astype(np.uint32), order)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def counts(self) -> Longs:
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def spans(self) -> list[tuple[int, int]]:
        return row_spans(self.starts + _RATINGS_PER_SOLVE * np.arange(len(self.starts)), 1 << 15)

    def draw_vectors(
        self,
        design: Floats,
        roots: tuple[Floats, Floats],
        prior: tuple[Floats, Floats],
        size: int,
        overshoot: float,
        chance: Chance,
        vectors: Floats,
        means: Floats,
        errors: Floats,
    ) -> Floats:
        """See the kernel. `roots` are the other side's and then these rows'. Returns the sums of squared errors."""
        squares = np.empty(len(self), np.float32)
        known = (self.starts, self.others, self.entries, design, *roots, *prior, size, overshoot)
        over_spans(draw_vectors, self.spans, *known, *chance.for_kernel(), vectors, means, errors, squares)
        return squares
