"""The training that `autorec` and `factor-neighbours` share: predicting a row's hidden entries from its shown ones."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from penchant.arrays import Doubles, Floats, Longs, Mask, aligned_zeros, random_vectors, summed
from penchant.kernels.masked import learn_inputs, learn_outputs, sum_shown, tally_shown
from penchant.kernels.networks import Pace
from penchant.models.neural.batches import Batch, in_turn, over_tasks
from penchant.models.run import Run
from penchant.sparse import Sparse

Side = tuple[Floats, Floats, Floats]
"""The weights in or out, their moments and their penalties."""


def starting_weights(counts: Longs, factors: int, spread: float, run: Run) -> dict[str, Floats]:
    """The `inputs` and `outputs` of columns with these numbers of entries."""
    weights = {}
    for name, slots in (("inputs", 2), ("outputs", 1)):
        vectors = random_vectors(run.rng(0, slots), slots * len(counts), factors, spread)
        weights[name] = vectors.reshape(len(counts), slots, -1)
        weights[name][counts == 0] = 0
    return weights


def sums_of_all(columns: Sparse, offsets: Floats, inputs: Floats) -> Floats:
    """What each row receives when nothing is hidden."""
    return sum_shown(np.flatnonzero(columns.counts), *columns.arrays, offsets, inputs)


@dataclass(frozen=True, kw_only=True)
class MaskedNetwork:
    """A row's vector comes from the sum of its shown columns' `inputs`, and meets the hidden columns' `outputs`.

    Each batch hides a random share of the columns. A subclass says how a sum becomes a vector.
    """

    inputs: Floats
    outputs: Floats
    learning_rate: float

    def offsets(self, sums: Floats, counts: Floats) -> Floats:
        """What each row's values are measured from, given the sum and number of those shown."""
        raise NotImplementedError

    def encode(self, batch: Batch, sums: Floats, counts: Floats) -> tuple[Floats, Floats]:
        """The rows' vectors, and their slopes in the sums."""
        raise NotImplementedError

    def pace(self, to_come: float) -> Pace:
        """When this share of training is still to come."""
        raise NotImplementedError

    def train(
        self, batches: list[Batch], hidden: float, on_inputs: Doubles, on_outputs: Doubles, epochs: int, run: Run
    ) -> Iterator[tuple[int, float]]:
        """Yield each epoch and its RMSE. A column pays the penalties on its weights for each hidden entry."""
        columns = len(self.inputs)
        # Inputs step when they are shown, so their penalty is restated for each shown entry.
        inward = self.inputs, aligned_zeros(columns, 2, 2), (on_inputs * (hidden / (1 - hidden))).astype(np.float32)
        outward = self.outputs, aligned_zeros(columns, 1, 2), on_outputs.astype(np.float32)
        for epoch in run.epochs(epochs, state=(*inward[:2], *outward[:2])):
            rng, sums = run.rng(2, epoch), np.zeros(2)
            for batch, to_come in in_turn(batches, epoch, epochs, rng):
                sums += self.step(batch, rng.random(columns, np.float32) < hidden, inward, outward, self.pace(to_come))
            yield epoch, (sums[0] / max(sums[1], 1)) ** 0.5

    def step(self, batch: Batch, is_hidden: Mask, inward: Side, outward: Side, pace: Pace) -> tuple[float, float]:
        """Returns the sum of the hidden entries' squared errors, and their number."""
        entries = batch.columns.arrays
        shown, hidden = ([task.compress(mask.take(task)) for task in batch.tasks] for mask in (~is_hidden, is_hidden))
        totals, counts = tally_shown(np.concatenate(shown), *entries, len(batch.members)).T
        offsets = self.offsets(totals, counts)
        sums = summed(over_tasks(sum_shown, shown, *entries, offsets, self.inputs))
        vectors, slopes = self.encode(batch, sums, counts)
        pulls, squares = zip(
            *over_tasks(learn_outputs, hidden, *entries, offsets, vectors, *outward, pace), strict=True
        )
        over_tasks(learn_inputs, shown, *entries, offsets, summed(pulls) * slopes, *inward, pace)
        return sum(squares), len(batch.columns.values) - float(counts.sum(dtype=np.float64))
