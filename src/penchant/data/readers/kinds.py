"""Whether values are ratings or counts, and whether a zero is a rating."""

import numpy as np

from penchant.arrays import Doubles
from penchant.data.interactions import Interactions
from penchant.data.lines import Kind
from penchant.data.readers import names
from penchant.errors import DataError
from penchant.reporting import counted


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


def stray_ratings(data: Interactions) -> list[str]:
    """A notice of a few ratings far off the scale of the rest, such as 99 for `no answer`, if there are any."""
    levels = data.values.levels
    if data.kind != "ratings" or len(levels) < 4:
        return []
    for end, neighbour, other_end in ((-1, -2, 0), (0, 1, -1)):
        is_far = abs(levels[end] - levels[neighbour]) > abs(levels[neighbour] - levels[other_end])
        if is_far and (count := int(data.level_counts[end])) < len(data) / 20:
            return [
                f"Kept {counted(count, 'rating')} of {levels[end]:g}, far off the scale of the rest. Check the data."
            ]
    return []
