"""Counting rows by their codes, without widening them."""

import numpy as np

from penchant.arrays import Longs, Narrow
from penchant.kernels.jit import kernel


@kernel
def count_codes(codes: Narrow, size: int, grades: Narrow, least: int) -> Longs:
    """How often each code comes with a grade of at least `least`."""
    counts = np.zeros(size, np.int64)
    for row in range(len(codes)):
        counts[codes[row]] += grades[row] >= least
    return counts
