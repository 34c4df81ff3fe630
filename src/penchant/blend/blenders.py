"""The ways to turn members' predictions into one. Each is a ridge regression, and most then correct what it misses."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from penchant.arrays import Array, Doubles, Floats, Mask
from penchant.blend.networks import Network
from penchant.blend.panel import Inputs
from penchant.blend.trees import Trees
from penchant.records import Record, expect, floats

Kind = Literal["ridge", "bins", "network", "ensemble", "trees", "committee"]

# How far each weight is expected to be from where it starts: the first member's at 1, and all others at 0.
_MEMBER_PRIOR, _FEATURE_PRIOR = 0.3, 0.03
_UNBOUNDED = 1e30
_ROWS_PER_BIN, _MOST_BINS = 5000, 8
_TINY_NETWORKS, _SEEN_BY_EACH = 1000, 4


@dataclass(frozen=True, kw_only=True, eq=False)
class BlendDesign(Record):
    """Turns inputs into standardised columns: the first member, how the others differ from it, doubts and features.

    Features are held to the range that the probe had, so that no blender extrapolates.
    """

    raters: Floats = floats("members")
    """1 for each member that predicts ratings, and 0 for a ranker."""
    lows: Floats = floats("columns")
    highs: Floats = floats("columns")
    centres: Floats = floats("columns")
    scales: Floats = floats("columns")

    @classmethod
    def fit(cls, inputs: Inputs, raters: Mask) -> Self:
        flags = raters.astype(np.float32)
        columns = _columns(inputs, flags)
        centres = columns.mean(axis=0, dtype=np.float64).astype(np.float32)
        scales = columns.std(axis=0, dtype=np.float64).astype(np.float32)
        lows = np.maximum(columns.min(axis=0), centres - 8 * scales)
        highs = np.minimum(columns.max(axis=0), centres + 8 * scales)
        lows[: len(raters)][raters], highs[: len(raters)][raters] = -_UNBOUNDED, _UNBOUNDED
        # A column that varies by rounding alone says nothing.
        scales = np.where(scales > 1e-4, scales, np.float32(1))
        return cls(raters=flags, lows=lows, highs=highs, centres=centres, scales=scales)

    @classmethod
    def plain(cls, members: int, features: int) -> Self:
        """For members that all predict ratings, where there is no probe to standardise by."""
        ones = np.ones(2 * members + features, np.float32)
        return cls(
            raters=ones[:members], lows=-_UNBOUNDED * ones, highs=_UNBOUNDED * ones, centres=0 * ones, scales=ones
        )

    def rows(self, inputs: Inputs) -> Floats:
        columns = _columns(inputs, self.raters)
        np.minimum(np.maximum(columns, self.lows, out=columns), self.highs, out=columns)
        columns -= self.centres
        columns /= self.scales
        return columns

    def penalties(self, noise: float) -> Doubles:
        """The ridge penalty for each column that its prior implies."""
        priors = np.full(len(self.scales), _FEATURE_PRIOR)
        raters = np.flatnonzero(self.raters)
        priors[raters] = _MEMBER_PRIOR * self.scales[raters]
        return max(noise, 1e-6) / priors**2  # type: ignore[no-any-return]


@dataclass(frozen=True, kw_only=True, eq=False)
class Blender(Record):
    """The first member's prediction, plus a linear term for the pair's bin of support, plus the mean correction."""

    kind: str
    design: BlendDesign
    edges: Floats = floats("edges")
    weights: Floats = floats("bins", "columns")
    offsets: Floats = floats("bins")
    network: Network | None = None
    trees: Trees | None = None

    @classmethod
    def fixed(cls, kind: str, shares: Array, design: BlendDesign) -> Self:
        """Given shares of the members, with nothing learned."""
        plain = np.zeros((1, len(design.scales)), np.float32)
        plain[0, : len(shares)] = shares.sum() - 1, *shares[1:]
        no_edges = np.empty(0, np.float32)
        return cls(
            kind=kind, design=design, edges=no_edges, weights=plain * design.scales, offsets=plain @ design.centres
        )

    def predict(self, inputs: Inputs) -> Floats:
        rows = self.design.rows(inputs)
        linear = self.linear(inputs, rows)
        corrections = [self.network.predict(rows)] if self.network else []
        if self.trees is not None:
            corrections.append(self.trees.predict(np.column_stack([rows, linear])))
        return linear + sum(corrections) / max(len(corrections), 1)

    def linear(self, inputs: Inputs, rows: Floats) -> Floats:
        by_bin = rows @ self.weights.T + self.offsets
        return inputs.predictions[:, 0] + by_bin[np.arange(len(rows)), np.searchsorted(self.edges, _support(inputs))]

    def local_weights(self, inputs: Inputs, step: float = 0.2) -> Floats:
        """For each row, how much the blend moves with each member."""
        members = inputs.predictions.shape[1]
        nudges = np.concatenate([np.eye(members), -np.eye(members)]).astype(np.float32) * np.float32(step)
        copies = inputs.take(np.repeat(np.arange(len(inputs)), 2 * members))
        nudged = replace(copies, predictions=copies.predictions + np.tile(nudges, (len(inputs), 1)))
        moved = self.predict(nudged).reshape(len(inputs), 2, members)
        return (moved[:, 0] - moved[:, 1]) / np.float32(2 * step)

    @cached_property
    def shares(self) -> Floats:
        """Each member's weight in the linear term, on average over the bins."""
        members = len(self.design.raters)
        shares = (self.weights.mean(axis=0) / self.design.scales)[:members]
        shares[0] += 1 - shares[1:] @ self.design.raters[1:]
        return shares

    def sizes(self) -> dict[str, int]:
        return {"columns": len(self.design.scales), "bins": len(self.edges) + 1}

    def check(self) -> None:
        super().check()
        columns = len(self.design.scales)
        expect(self.network is None or len(self.network.inward) == columns, "the network has other inputs")
        expect(self.trees is None or self.trees.width == columns + 1, "the trees have other inputs")


class Fitter:
    """Fits any kinds of blender to the same rows, doing the work that they share once."""

    def __init__(self, inputs: Inputs, targets: Floats, raters: Mask, seed: int) -> None:
        self._inputs, self._targets, self._seed = inputs, targets, seed
        self._design = BlendDesign.fit(inputs, raters)
        self._rows = self._design.rows(inputs)

    def fit(self, kind: Kind) -> Blender:
        if kind == "bins":
            return self._binned()
        network = (
            self._ensemble() if kind == "ensemble" else self._network if kind in ("network", "committee") else None
        )
        trees = self._trees if kind in ("trees", "committee") else None
        return replace(self._ridge, kind=kind, network=network, trees=trees)

    @cached_property
    def _ridge(self) -> Blender:
        missed = self._targets - self._inputs.predictions[:, 0]
        weights, offset = ridge(self._rows, missed, self._design.penalties(float(missed.var())))
        offsets = np.array([offset], np.float32)
        return Blender(kind="ridge", design=self._design, edges=offsets[:0], weights=weights[None], offsets=offsets)

    @cached_property
    def _linear(self) -> Floats:
        return self._ridge.linear(self._inputs, self._rows)

    def _binned(self) -> Blender:
        support, missed = _support(self._inputs), self._targets - self._linear
        count = int(np.clip(len(support) // _ROWS_PER_BIN, 2, _MOST_BINS))
        edges = np.unique(np.quantile(support, np.arange(1, count) / count, method="lower"))
        edges = edges[edges < support.max()]
        bins = np.searchsorted(edges, support)
        # Each bin departs from the overall weights, and is held closer to them than they are to their start.
        penalties = 9 * self._design.penalties(float(missed.var()))
        fits = [ridge(self._rows[bins == each], missed[bins == each], penalties) for each in range(len(edges) + 1)]
        weights, offsets = (np.array(part, np.float32) for part in zip(*fits, strict=True))
        whole = self._ridge
        return replace(
            whole, kind="bins", edges=edges, weights=whole.weights + weights, offsets=whole.offsets + offsets
        )

    @cached_property
    def _network(self) -> Network:
        return Network.fit(self._rows, self._targets - self._linear, np.random.default_rng(self._seed))

    def _ensemble(self) -> Network:
        rng, members = np.random.default_rng(self._seed), len(self._design.raters)
        sees = np.zeros((self._rows.shape[1], _TINY_NETWORKS), bool)
        for group in (sees[1:members], sees[members:]):
            group[:] = rng.random(group.shape).argsort(axis=0) < _SEEN_BY_EACH
        sees[0] = sees[2 * members : 2 * members + 2] = True
        return Network.ensemble(self._rows, self._targets - self._linear, sees, rng)

    @cached_property
    def _trees(self) -> Trees:
        return Trees.fit(
            np.column_stack([self._rows, self._linear]),
            self._targets - self._linear,
            max_iter=int(np.clip(len(self._rows) ** 0.5 / 2, 20, 250)),
            learning_rate=0.04,
            min_samples_leaf=int(np.clip(len(self._rows) // 50, 20, 200)),
            max_features=0.3,
            max_bins=63,
            random_state=self._seed % (1 << 32),
        )


def ridge(rows: Floats, targets: Floats, penalties: Doubles) -> tuple[Floats, float]:
    """Weights and an unpenalised offset."""
    centres = rows.mean(axis=0, dtype=np.float64)
    centred = rows - centres
    weights = np.linalg.solve(centred.T @ centred + np.diag(penalties), centred.T @ targets)
    return weights.astype(np.float32), float(targets.mean(dtype=np.float64) - centres @ weights)


def _columns(inputs: Inputs, raters: Floats) -> Floats:
    columns = np.hstack([inputs.predictions, inputs.doubts, inputs.features])
    columns[:, 1 : len(raters)] -= columns[:, :1] * raters[1:]
    return columns


def _support(inputs: Inputs) -> Floats:
    return np.minimum(inputs.features[:, 0], inputs.features[:, 1])
