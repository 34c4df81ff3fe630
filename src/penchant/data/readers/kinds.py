"""Whether values are ratings or counts, and whether one of them stands for no rating."""

import numpy as np

from penchant.arrays import Array, Doubles
from penchant.data.interactions import Interactions
from penchant.data.lines import Kind
from penchant.data.readers import names
from penchant.errors import DataError
from penchant.reporting import counted

_NINES = (99, 999, 9999)
_RARE = 1 / 20


def evident_kind(column: str | None, values: Doubles) -> Kind:
    """From the name of the column of values and a sample of them."""
    if column is None or names.plain(column) in names.COUNT:
        return "implicit"
    levels, counts = np.unique(values, return_counts=True)
    if not len(levels) or (levels != np.round(levels)).any():
        return "ratings"
    all_ones = levels.tolist() == [1] and counts[0] > 1
    long_tail = levels[-1] > 100 and np.median(values) < levels[-1] / 10
    if names.plain(column) in names.RATING:
        # Logs of plays are often labelled `rating`, to suit other tools. One stray value must not look like that.
        return "implicit" if all_ones or (long_tail and len(levels) > 101) else "ratings"
    positive = counts[levels > 0]
    mostly_ones = len(values) >= 20 and values[values == 1].size > positive.sum() / 2 and levels[-1] > 1
    return "implicit" if all_ones or long_tail or (mostly_ones and (np.diff(positive[:3]) < 0).all()) else "ratings"


def refuse_doubtful_zeros(values: Doubles, source: str) -> None:
    """Zeros that are common, under a lowest rating that is rare, probably stand for no rating at all."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) >= 4 and levels[0] == 0 and counts[0] >= max(10, len(values) / 5, 4 * counts[1]):
        raise DataError(
            f"In {source}, {counts[0] / len(values):.0%} of the ratings are 0 while {levels[1]:g} is rare, so 0 may "
            "mean 'not rated'. Say which with --zeros rating or --zeros unrated."
        )


def refuse_doubtful_marks(values: Doubles, source: str) -> None:
    """-1 under a scale that has no other negative rating, or many a 99 far off it, probably stands for no rating."""
    levels, counts = np.unique(values, return_counts=True)
    for end in _odd_ends(levels, counts):
        is_common = counts[end] >= max(3, _RARE * len(values))
        if (levels[end] == -1 and levels[-1] >= 4) or (abs(levels[end]) in _NINES and is_common):
            mark, rest = f"{levels[end]:g}", np.delete(levels, end)
            raise DataError(
                f"In {source}, the ratings run from {rest[0]:g} to {rest[-1]:g}, but {counts[end] / len(values):.1%} "
                f"are {mark}, which may mean 'not rated'. If so, pass --unrated {mark}; if not, --unrated none."
            )


def stray_ratings(data: Interactions) -> list[str]:
    """A notice of a few ratings far off the scale of the rest, such as 99 for `no answer`, if there are any."""
    if data.kind != "ratings":
        return []
    levels, counts = data.values.levels, data.level_counts
    return [
        f"Kept {counted(int(counts[end]), 'rating')} of {levels[end]:g}, off the scale of the rest. "
        f"If that means 'not rated', pass --unrated {levels[end]:g}."
        for end in _odd_ends(levels, counts)
        if counts[end] < _RARE * len(data)
    ]


def _odd_ends(levels: Doubles, counts: Array) -> list[int]:
    """Which of the lowest level (0) and the highest (-1) do not belong to the scale of the others."""
    if len(levels) < 4:
        return []
    # A signed scale goes about as far down as up, and passes through 0.
    stands_out = levels[1] > 0 or (levels[1] == 0 and counts[0] >= max(10, 2 * counts[1]))
    is_minus_one = levels[0] == -1 and levels[-1] >= 4 and stands_out
    is_low = is_minus_one or levels[1] - levels[0] > levels[-1] - levels[1]
    is_high = levels[-1] - levels[-2] > levels[-2] - levels[0]
    return [end for end, is_odd in ((0, is_low), (-1, is_high)) if is_odd]
