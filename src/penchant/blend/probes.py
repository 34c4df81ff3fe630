"""Rows that the members are trained without, so that a blender can learn how they err on what they have not seen."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from penchant.arrays import Mask
from penchant.data.interactions import Interactions
from penchant.errors import DataError
from penchant.evaluation import recency, split
from penchant.evaluation.split import Split

_FEWEST_ROWS = 100
"""Fewer held-out rows than this cannot tell one member from another."""
_MOST_ROWS = 150_000
_FOLDS = 10
_LATEST = 9


def has_rows_to_spare(data: Interactions) -> bool:
    return len(data) >= 2 * _FEWEST_ROWS


def draw_probes(data: Interactions, kind: str, rows: int, seed: int) -> tuple[str, Iterator[Split]]:
    """The kind that could be drawn, and splits that share no held-out row, until they hold about this many.

    A split holds out about a tenth of the data at most. Members trained on much less would be so much weaker than the
    final ones that the blender would learn to correct faults which those do not have. Where too few users have
    anything later to hold out, the kind is `random`. Tiny data gives no splits.
    """
    rows = max(rows, 5 * _FEWEST_ROWS)
    later = None if kind == "random" else _later_rows(data, kind, seed)
    if not has_rows_to_spare(data):
        return "random", iter(())
    if later is not None and np.count_nonzero(later) >= _FEWEST_ROWS:
        return kind, _by_users(data, later, rows, seed)
    if len(data) > _FOLDS * _MOST_ROWS:
        tenth = split.generator(seed).integers(_FOLDS, size=len(data), dtype=np.uint8) == 0
        return "random", _by_users(data, tenth, rows, seed)
    return "random", islice(split.folds(data, _FOLDS, seed=seed), max(round(rows * _FOLDS / len(data)), 1))


def _by_users(data: Interactions, spare: Mask, rows: int, seed: int) -> Iterator[Split]:
    """Splits that each hold out the spare rows of one group of users, so that few histories need be read for each."""
    count = int(np.count_nonzero(spare))
    groups = max(round(count * _FOLDS / len(data)), -(-count // _MOST_ROWS))
    group_of = split.generator(seed, 1).permutation(len(data.users)) % groups
    masks = (spare & np.repeat(group_of == group, data.user_counts) for group in range(groups))
    return islice((split.by_mask(data, mask) for mask in masks if mask.any()), max(round(rows * groups / count), 1))


def _later_rows(data: Interactions, kind: str, seed: int) -> Mask:
    if data.times is None:
        raise DataError(
            f"probe={kind} needs the time of each rating, and this data has no times. "
            "Name their column with --time-column, or use probe=random."
        )
    if kind == "latest":
        return recency.latest_rows(data, _LATEST, split.generator(seed))
    return recency.last_sitting_rows(data, recency.usual_gap(data))
