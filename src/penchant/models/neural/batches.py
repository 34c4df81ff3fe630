"""Training a network in batches of rows: threads take rows on the way forward, and columns for the step."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from penchant.arrays import Floats, aligned_zeros, starts_from
from penchant.kernels.networks import add_directions, follow_directions
from penchant.models.factors.descent import even_cuts
from penchant.models.run import Run
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans, thread_count

Forward = Callable[[int, int, Sparse, int, Floats, Floats], float]
"""Given a range of a batch's rows and a seed, it fills their coefficients and vectors and returns a squared error."""

_BATCHES = 64
_FEWEST_IN_A_BATCH, _MOST_IN_A_BATCH = 1000, 1 << 18
_ENTRIES_PER_TASK = 4096


def descend_in_batches(
    rows: Sparse, weights: Floats, penalties: Floats, forward: Forward, run: Run, epochs: int, learning_rate: float
) -> Iterator[tuple[int, float]]:
    """Yield each epoch and its sum of squared errors. A slot pays its penalty once for each entry of its column."""
    columns, slots, width = weights.shape
    directions, touches = aligned_zeros(*weights.shape), np.zeros(columns, np.float32)
    moments = np.zeros((columns, slots + 1), np.float32)
    size = int(np.clip(len(rows.columns) // _BATCHES, _FEWEST_IN_A_BATCH, _MOST_IN_A_BATCH))
    # A column's sum has one order however columns are shared out, so these ranges may follow the threads.
    shares = thread_count() if size > _ENTRIES_PER_TASK else 1
    ranges = list(pairwise([0, *even_cuts(np.bincount(rows.columns, minlength=columns), shares).tolist(), columns]))

    def step(first: int, last: int, batch: Sparse, coefficients: Floats, vectors: Floats, rate: np.float32) -> None:
        add_directions(first, last, batch.starts, batch.columns, coefficients, vectors, directions, touches)
        follow_directions(first, last, directions, touches, penalties, rate, moments, weights)

    for epoch in run.epochs(epochs, state=(weights, moments)):
        order = run.rng(1, epoch).permutation(np.flatnonzero(rows.counts))
        seed, squares = run.kernel_seed(2, epoch), 0.0
        batches = row_spans(starts_from(rows.counts[order]), size)
        for number, (first, last) in enumerate(batches):
            batch = rows.take(order[first:last])
            coefficients = np.zeros((len(batch.columns), slots, 2), np.float32)
            vectors = aligned_zeros(last - first, 2, width)
            tasks = row_spans(batch.starts, _ENTRIES_PER_TASK)
            squares += sum(over_spans(forward, tasks, batch, seed + number, coefficients, vectors))
            rate = np.float32(learning_rate * (1 - (epoch + number / len(batches)) / epochs))
            over_spans(step, ranges, batch, coefficients, vectors, rate)
        yield epoch, squares
