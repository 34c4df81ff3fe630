"""How well lists find held-back picks, for the choices that models make while they train."""

import numpy as np

from penchant.arrays import Codes, Doubles, Longs, Mask
from penchant.sparse import Sparse

LIST_LENGTH = 10
_DISCOUNTS = 1 / np.log2(np.arange(LIST_LENGTH) + 2)


def hits_in(lists: Codes, wanted: Sparse) -> Mask:
    """Which of each row's items are in the same row of `wanted`."""
    return _is_among(np.arange(len(lists))[:, None] * (wanted.width + 1) + lists, wanted)


def is_in(entries: Sparse, others: Sparse) -> Mask:
    """Which entries of one matrix are entries of another."""
    return _is_among(_cells(entries), others)


def _cells(matrix: Sparse) -> Longs:
    # The spare column is where a list's padding of -1 falls.
    return matrix.rows * np.int64(matrix.width + 1) + matrix.columns


def _is_among(cells: Longs, matrix: Sparse) -> Mask:
    known = np.append(np.sort(_cells(matrix)), np.iinfo(np.int64).max)
    return known[np.searchsorted(known, cells)] == cells  # type: ignore[no-any-return]


def ideal_gains(wanted: Sparse) -> Doubles:
    """The discounted gain of a perfect list for each row, none of which may be empty."""
    return _DISCOUNTS.cumsum().take(np.minimum(wanted.counts, LIST_LENGTH) - 1)


def list_gains(lists: Codes, wanted: Sparse) -> Doubles:
    """The nDCG@10 of each row of items."""
    return hits_in(lists, wanted) @ _DISCOUNTS[: lists.shape[1]] / ideal_gains(wanted)


def is_clear_lead(leads: Doubles) -> bool:
    """Whether one list's lead over another, user by user, is more than its standard error."""
    return bool(leads.mean() > leads.std() / len(leads) ** 0.5)
