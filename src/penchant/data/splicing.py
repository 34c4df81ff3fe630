"""Replacing some users' rows, in no more memory than the result takes."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from penchant.arrays import Array, Codes, Longs, Mask, Narrow, gather_runs, narrowest, starts_from
from penchant.data.columns import Times, Values
from penchant.data.interactions import CHUNK_ROWS, Interactions
from penchant.sparse import Sparse
from penchant.storage import release
from penchant.threads import row_spans


def spliced(old: Interactions, patch: Interactions, users: Codes) -> Interactions:
    """The patch, which has rows for these users alone, with the old rows of everyone else. Its ids extend the old."""
    is_kept = np.ones(len(patch.users), bool)
    is_kept[users] = False
    old_starts = np.pad(old.starts, (0, len(patch.users) - len(old.users)), mode="edge")
    starts = starts_from(np.diff(old_starts) * is_kept + patch.user_counts)
    splice = _Splice(old_starts, patch.starts, starts, is_kept)
    return replace(
        patch,
        starts=starts,
        item_codes=splice.column(old.item_codes, patch.item_codes),
        values=_values(old, patch, splice, gather_runs(old_starts, users)[1]),
        times=_times(old.times, old.time_span, patch.times, splice) if old.times and patch.times else None,
        unrated=_unrated(old, patch, users),
    )


class _Splice:
    def __init__(self, old_starts: Longs, patch_starts: Longs, starts: Longs, is_kept: Mask) -> None:
        self._old_starts, self._patch_starts, self._starts, self._is_kept = old_starts, patch_starts, starts, is_kept

    def column(self, old: Narrow, patch: Narrow, recode: Callable[[Narrow], Any] = np.asarray) -> Narrow:
        """Both columns woven together, in the type of the patch's. `recode` turns old codes into its codes."""
        column = np.empty(self._starts[-1], patch.dtype)
        for first, last in row_spans(self._starts, CHUNK_ROWS):
            changes = first + 1 + np.flatnonzero(np.diff(self._is_kept[first:last]))
            for start, end in pairwise([first, *changes.tolist(), last]):
                rows = column[self._starts[start] : self._starts[end]]
                if self._is_kept[start]:
                    rows[:] = recode(old[self._old_starts[start] : self._old_starts[end]])
                else:
                    rows[:] = patch[self._patch_starts[start] : self._patch_starts[end]]
            release(old[self._old_starts[first] : self._old_starts[last]])
        return column


def _values(old: Interactions, patch: Interactions, splice: _Splice, replaced: Array) -> Values:
    left = old.level_counts - np.bincount(old.values.codes[replaced], minlength=len(old.values.levels))
    levels = np.union1d(old.values.levels[left > 0], patch.values.levels)
    moved, added = (
        np.searchsorted(levels, values).astype(narrowest(len(levels)))
        for values in (old.values.levels, patch.values.exact())
    )
    stay = np.array_equal(moved, np.arange(len(moved)))
    return Values(splice.column(old.values.codes, added, np.asarray if stay else moved.take), levels)


def _times(old: Times, span: tuple[int, int] | None, patch: Times, splice: _Splice) -> Times:
    added, end = patch.seconds(), span[1] if span else old.origin
    origin, end = int(added.min(initial=old.origin)), int(added.max(initial=end))
    step = int(np.gcd.reduce(added - old.origin, initial=old.step))
    codes = ((added - origin) // step).astype(Times.code_type((end - origin) // step))
    stretch, shift = old.step // step, (old.origin - origin) // step

    def recode(kept: Narrow) -> Array:
        return kept if (stretch, shift) == (1, 0) else kept.astype(np.int64) * stretch + shift

    return Times(splice.column(old.codes, codes, recode), origin, step)


def _unrated(old: Interactions, patch: Interactions, users: Codes) -> Sparse | None:
    if old.unrated is None:
        return patch.unrated
    theirs = (patch.unrated or Sparse.empty(*patch.shape)).take(users)
    unrated = old.unrated.grown(*patch.shape).with_rows(users, theirs)
    return unrated if len(unrated.columns) else None
