"""The mean plus a bias for each user and item: the start of most models, and every model's fallback."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.arrays import Array, Doubles, Floats
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.kernels.biases import sweep_biases
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans, spans

_NEVER = 1e30
_PARTS_AT_ONCE = 64
_THIN_ROWS_EACH, _SWEEPS_WHEN_THIN = 20, 6
_PENALTY_BOUNDS = (1.0, 25.0)


@dataclass(frozen=True)
class Biases:
    mean: float
    users: Floats
    items: Floats
    user_penalty: float = 0.0
    item_penalty: float = 0.0

    @classmethod
    def fit(
        cls, data: Interactions, user_penalty: float | None = None, item_penalty: float | None = None, sweeps: int = 6
    ) -> Self:
        """Penalised least squares by alternating, items first. A penalty of None is estimated from the data."""
        users, items = np.zeros(len(data.users)), np.zeros(len(data.items))
        per_user, per_item = user_penalty, item_penalty
        if None in (user_penalty, item_penalty) and len(data) < _THIN_ROWS_EACH * max(data.shape):
            # With few rows each, users' and items' effects take longer to tell apart, and so do their penalties.
            sweeps = max(sweeps, _SWEEPS_WHEN_THIN)
        item_sums = _sweep(data, items, _NEVER, users)
        for _ in range(sweeps):
            per_item = _estimated_penalty(item_sums, data.item_counts, data) if item_penalty is None else item_penalty
            items = item_sums / np.maximum(data.item_counts + per_item, 1e-9)
            used = 5.0 if per_user is None else per_user
            item_sums = _sweep(data, items, used, users)
            if user_penalty is None:
                per_user = _estimated_penalty(users * (data.user_counts + used), data.user_counts, data)
        return cls(data.mean, users.astype(np.float32), items.astype(np.float32), used, per_item or 0.0)

    def predict(self, pairs: Pairs) -> Floats:
        """Unknown users and items have no bias."""
        return np.float32(self.mean) + known_or_zero(self.users, pairs.users) + known_or_zero(self.items, pairs.items)

    def residuals(self, rows: Sparse) -> Sparse:
        """What the biases leave of all users' ratings."""
        expected = np.repeat(self.users + np.float32(self.mean), rows.counts) + self.items[rows.columns]
        return rows.with_values(rows.values - expected)


def solve_biases(rows: Sparse, mean: float, column_biases: Floats | None, penalty: float) -> Floats:
    """The bias of each row, with those of the columns held fixed."""
    departures = rows.values - (mean if column_biases is None else mean + column_biases[rows.columns])
    sums = np.bincount(rows.rows, departures, minlength=rows.shape[0])
    return np.asarray(sums / np.maximum(rows.counts + penalty, 1e-9), np.float32)


def known_or_zero(values: Floats, positions: Array) -> Floats:
    return np.where(positions >= 0, values[positions], np.float32(0))


def _sweep(data: Interactions, items: Doubles, user_penalty: float, users: Doubles) -> Doubles:
    parts, sums = row_spans(data.starts, max(1 << 18, 16 * len(items))), np.zeros(len(items))
    columns = (data.starts, data.item_codes, data.values.codes, data.values.levels - data.mean)
    for first, last in spans(len(parts), _PARTS_AT_ONCE):
        sums += np.sum(over_spans(sweep_biases, parts[first:last], *columns, items, float(user_penalty), users), axis=0)
        if len(parts) > _PARTS_AT_ONCE:
            data.release(parts[first][0], parts[last - 1][1])
    return sums


def _estimated_penalty(sums: Doubles, counts: Array, data: Interactions) -> float:
    """The ratio of the noise's variance to the biases', which is the penalty that a Bayesian would choose."""
    sums, counts = sums[counts > 0], counts[counts > 0]
    noise = 0.7 * data.spread**2
    weights = (counts / (counts + 5)) ** 2
    variance = np.average((sums / counts) ** 2 - noise / counts, weights=weights)
    return float(np.clip(noise / max(variance, 1e-9 * noise), *_PENALTY_BOUNDS))
