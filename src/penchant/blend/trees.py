"""Gradient-boosted trees: fitted by scikit-learn, then kept and scored as plain arrays."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from penchant.arrays import Array, Floats, Indices, Longs, starts_from
from penchant.kernels.trees import add_trees
from penchant.records import Record, expect, floats, indices, longs
from penchant.sparse import check_starts
from penchant.threads import over_spans, spans, threaded_blas, using_threads


@dataclass(frozen=True, kw_only=True, eq=False)
class Trees(Record):
    """Tree `t` owns leaves `starts[t]` to `starts[t + 1]`, and every row begins in the first of them.

    Each later leaf in turn takes from its parent the rows whose feature is above its threshold. Features are finite.
    """

    width: int
    offset: float
    starts: Longs = longs("starts")
    parents: Indices = indices("leaves", below="leaves")
    features: Indices = indices("leaves", below="width")
    thresholds: Floats = floats("leaves")
    values: Floats = floats("leaves")

    @classmethod
    def fit(cls, rows: Floats, targets: Array, **options: Any) -> Self:
        """Least squares. The options are those of `HistGradientBoostingRegressor`."""
        from sklearn.ensemble import HistGradientBoostingRegressor

        estimator = HistGradientBoostingRegressor(early_stopping=False, **options)
        # On a busy machine OpenMP's threads spin while they wait for each other, and two take far longer than one.
        with using_threads(1), threaded_blas():
            return cls.of(estimator.fit(rows, targets))

    @classmethod
    def of(cls, estimator: Any) -> Self:
        """From a fitted scikit-learn regressor."""
        trees = [_leaves(predictor.nodes) for (predictor,) in estimator._predictors]
        sizes = np.array([len(tree) for tree in trees], np.int64)
        starts = starts_from(sizes)
        parents, features, thresholds, values = np.concatenate([np.empty((0, 4)), *trees]).T
        return cls(
            width=int(estimator.n_features_in_),
            offset=float(estimator._baseline_prediction.item()),
            starts=starts,
            parents=(parents + np.repeat(starts[:-1], sizes)).astype(np.uint32),
            features=features.astype(np.uint32),
            thresholds=_rounded_down(thresholds),
            values=values.astype(np.float32),
        )

    def predict(self, rows: Floats) -> Floats:
        """The sum over the trees for each row."""
        expect(rows.ndim == 2 and rows.shape[1] == self.width, "the trees were fitted to other features")
        sums = np.full(len(rows), self.offset, np.float32)
        arrays = (self.starts, self.parents, self.features, self.thresholds, self.values)
        over_spans(add_trees, spans(len(rows), 1 << 12), np.require(rows, np.float32, ["C", "W"]), *arrays, sums)
        return sums

    def sizes(self) -> dict[str, int]:
        return {"width": self.width}

    def check(self) -> None:
        super().check()
        check_starts(self.starts, len(self.values))
        expect((np.diff(self.starts) > 0).all(), "a tree has no leaves")


def _leaves(nodes: Array) -> Array:
    """A row of parent, feature, threshold and value for each leaf. A node's left child stays in the node's leaf."""
    leaves, leaf_of = [[0.0, 0.0, 0.0, 0.0]], {0: 0}
    named = nodes[["is_leaf", "left", "right", "feature_idx", "num_threshold", "value"]]
    for node, (is_leaf, left, right, feature, threshold, value) in enumerate(named.tolist()):
        if is_leaf:
            leaves[leaf_of[node]][3] = value
        else:
            leaf_of[left], leaf_of[right] = leaf_of[node], len(leaves)
            leaves.append([leaf_of[node], feature, threshold, 0.0])
    return np.array(leaves)


def _rounded_down(thresholds: Array) -> Floats:
    """So that each float32 falls on the same side as it does of the exact threshold."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
