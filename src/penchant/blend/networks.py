"""Small neural networks that learn what a linear blend misses. Many train side by side as one wide layer."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.arrays import Array, Floats
from penchant.records import Record, floats
from penchant.threads import parallel_map, spans

_BATCH = 256
_ACTIVATIONS_AT_ONCE = 1 << 19
_ROWS_TO_WEIGH_BY = 1 << 15


@dataclass(frozen=True, kw_only=True, eq=False)
class Network(Record):
    """One layer of rectified units. Many networks, averaged or weighted, are again one such layer."""

    inward: Floats = floats("inputs", "hidden")
    biases: Floats = floats("hidden")
    outward: Floats = floats("hidden")
    offset: float

    @classmethod
    def fit(cls, rows: Floats, targets: Floats, rng: np.random.Generator, copies: int = 2, hidden: int = 48) -> Self:
        """The average of a few networks that see every input."""
        steps = int(np.clip(12 * len(rows) // _BATCH, 100, 8000))
        # The fewer the rows, the sooner a network would learn them by heart.
        decay = (60_000 / len(rows)) ** 0.5
        sees = np.ones((rows.shape[1], 1), bool)
        streams = rng.spawn(copies)
        nets = parallel_map(lambda own: _trained(rows, targets, sees, hidden, steps, 3e-3, decay, own), streams)
        inward, biases, outward, offsets = (np.concatenate(parts, axis=-1) for parts in zip(*nets, strict=True))
        return cls(inward=inward, biases=biases, outward=outward / copies, offset=float(offsets.mean()))

    @classmethod
    def ensemble(cls, rows: Floats, targets: Floats, sees: Array, rng: np.random.Generator, hidden: int = 5) -> Self:
        """A tiny network for each column of `sees`, which marks its inputs, and a ridge regression on their outputs."""
        steps = int(np.clip(3 * len(rows) // _BATCH, 30, 600))
        inward, biases, outward, _ = _trained(rows, targets, sees, hidden, steps, 2e-2, 0.1, rng)
        sample = rng.permutation(len(rows))[:_ROWS_TO_WEIGH_BY]
        outputs = np.concatenate(
            [
                _outputs(np.maximum(rows[sample[first:last]] @ inward + biases, 0), outward, hidden)
                for first, last in spans(len(sample), _BATCH)
            ]
        )
        centres = outputs.mean(axis=0)
        outputs -= centres
        # Each network's weight is expected to be within about a twentieth of zero.
        gram = (outputs.T @ outputs).astype(np.float64) + np.eye(sees.shape[1]) * (targets.var() * 400 + 1e-6)
        weights = np.linalg.solve(gram, outputs.T @ targets[sample])
        outward = (outward * np.repeat(weights, hidden)).astype(np.float32)
        return cls(inward=inward, biases=biases, outward=outward, offset=float(targets.mean() - centres @ weights))

    def predict(self, rows: Floats) -> Floats:
        result = np.empty(len(rows), np.float32)
        for first, last in spans(len(rows), _ACTIVATIONS_AT_ONCE // max(len(self.biases), 1) + 1):
            result[first:last] = np.maximum(rows[first:last] @ self.inward + self.biases, 0) @ self.outward
        return result + np.float32(self.offset)


def gradients(rows: Floats, targets: Floats, parameters: list[Floats]) -> list[Array]:
    """Of the sum, over the networks, of half of each one's mean squared error."""
    inward, biases, outward, offsets = parameters
    hidden = len(biases) // len(offsets)
    active = np.maximum(rows @ inward + biases, 0)
    errors = (_outputs(active, outward, hidden) + offsets - targets[:, None]) / len(rows)
    unit_errors = np.repeat(errors, hidden, axis=1)
    backward = unit_errors * (active > 0)
    outward_gradient = np.einsum("ij,ij->j", unit_errors, active)
    return [rows.T @ backward * outward, backward.sum(axis=0) * outward, outward_gradient, errors.sum(axis=0)]


def _outputs(active: Floats, outward: Floats, hidden: int) -> Floats:
    return np.einsum("ijk,jk->ij", active.reshape(len(active), -1, hidden), outward.reshape(-1, hidden))  # type: ignore[no-any-return]


def _trained(
    rows: Floats,
    targets: Floats,
    sees: Array,
    hidden: int,
    steps: int,
    rate: float,
    decay: float,
    rng: np.random.Generator,
) -> list[Floats]:
    """By Adam with weight decay, at a rate that falls to zero."""
    mask = np.repeat(sees, hidden, axis=1).astype(np.float32)
    inward = rng.standard_normal(mask.shape, np.float32) * mask / np.sqrt(4 * mask.sum(axis=0))
    outward = rng.standard_normal(mask.shape[1], np.float32) * (0.1 / hidden**0.5)
    parameters = [inward, np.zeros_like(outward), outward, np.zeros(sees.shape[1], np.float32)]
    momenta, squares = ([np.zeros_like(each) for each in parameters] for _ in range(2))
    order = np.resize(rng.permutation(len(rows)), (steps, min(_BATCH, len(rows))))
    for step, batch in enumerate(order, 1):
        size = rate * (1 - step / steps) * min(1, step / 30)
        slopes = gradients(rows[batch], targets[batch], parameters)
        slopes[0] *= mask
        inward *= 1 - size * decay
        outward *= 1 - size * decay
        for parameter, slope, momentum, square in zip(parameters, slopes, momenta, squares, strict=True):
            momentum += 0.1 * (slope - momentum)
            square += 0.01 * (slope * slope + 1e-20 - square)
            parameter -= size * (1 - 0.99**step) ** 0.5 * momentum / (np.sqrt(square) + 1e-8)
    return parameters
