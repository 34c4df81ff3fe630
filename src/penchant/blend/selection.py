"""Which members and which blender earn their place on the probe."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from penchant.arrays import Array, Codes, Floats, Mask
from penchant.blend.blenders import Fitter, Kind
from penchant.blend.panel import Inputs
from penchant.reporting import tracked

_FOLDS = 4
_ENOUGH_JUDGED = 40_000
_FEWEST_USERS = 40
_STANDARD_ERRORS = 2.0


def greedy_order(inputs: Inputs, targets: Floats, feature_owners: Array, first: Sequence[int]) -> dict[int, float]:
    """After the `first`, the member that helps a linear blend most, and so on, with the mean squared error after each.

    A member brings its predictions and the features that it owns. The errors allow for the weights fitted.
    """
    members = inputs.predictions.shape[1]
    columns = np.column_stack([inputs.predictions, inputs.features, targets]).astype(np.float64)
    columns -= columns.mean(axis=0)
    gram = columns.T @ columns / len(targets)
    gram += np.diag(1e-7 * gram.diagonal() + 1e-12)

    def error(chosen: list[int]) -> float:
        used = np.append(chosen, members + np.flatnonzero(np.isin(feature_owners, chosen)))
        left = gram[-1, -1] - gram[-1, used] @ np.linalg.solve(gram[np.ix_(used, used)], gram[used, -1])
        return float(left * len(targets) / max(len(targets) - len(used), 1))

    errors: dict[int, float] = {}
    for place in range(members):
        waiting = [member for member in range(members) if member not in errors]
        best = first[place] if place < len(first) else min(waiting, key=lambda member: error([*errors, member]))
        errors[best] = error([*errors, best])
    return errors


def earners(errors: dict[int, float], always: int, rows: int, least_gain: float) -> list[int]:
    """The first members of `greedy_order`, while each cuts the RMSE by this share, and by more than chance would."""
    order, left = list(errors), list(errors.values())
    enough = max(2 * least_gain, _STANDARD_ERRORS**2 / rows)
    kept = always
    while kept < len(order) and left[kept] < left[kept - 1] * (1 - enough):
        kept += 1
    return order[:kept]


@dataclass(frozen=True)
class Trial:
    """What each kind of blender predicts for rows that it was not fitted to."""

    rows: Array
    predictions: dict[Kind, Floats]

    @classmethod
    def run(
        cls, kinds: Sequence[Kind], inputs: Inputs, targets: Floats, raters: Mask, users: Codes, seed: int
    ) -> Trial:
        # One user's rows resemble each other, so they stay together: else a blender could learn users by heart.
        distinct, groups = np.unique(users, return_inverse=True)
        groups = groups if len(distinct) >= _FEWEST_USERS else np.arange(len(users))
        folds = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % _FOLDS
        needed = min(-(-_ENOUGH_JUDGED * _FOLDS // len(targets)), _FOLDS)
        rows, predictions = [], {kind: [np.empty(0, np.float32)] for kind in kinds}
        for fold in tracked(range(needed), "judging blenders"):
            fitter = Fitter(inputs.take(folds != fold), targets[folds != fold], raters, seed)
            rows.append(np.flatnonzero(folds == fold))
            for kind in kinds:
                predictions[kind].append(fitter.fit(kind).predict(inputs.take(rows[-1])))
        return cls(np.concatenate(rows), {kind: np.concatenate(parts) for kind, parts in predictions.items()})


def clearly_less(errors: Floats, rivals: Floats) -> bool:
    """Whether the first errors are smaller, row for row, by more than chance would make them."""
    gains = np.square(rivals, dtype=np.float64) - np.square(errors, dtype=np.float64)
    return bool(gains.mean() > _STANDARD_ERRORS * gains.std() / len(gains) ** 0.5)
