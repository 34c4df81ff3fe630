"""Scoring by groups of users. An item's vector holds its residual in each group, and a user's their share in each."""

from dataclasses import dataclass, replace

import numpy as np

from penchant.arrays import Array, Codes, Floats, in_lanes, padded
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.models.biases import Biases
from penchant.models.generic import Explanation
from penchant.models.scorer import derived
from penchant.models.shapes.summed import SummedScorer, sums_over
from penchant.models.shapes.vectors import dot_products
from penchant.records import expect, floats
from penchant.sparse import Sparse

_PATH_STEPS = 32
_HELD_BACK, _FEWEST_TO_HOLD = 0.04, 2000
_LEAST_VARIANCE = 1e-4


def softmax(logits: Array) -> Floats:
    # The floor keeps subnormal numbers, which are slow, out of later products.
    odds = np.exp(np.maximum(logits - logits.max(axis=-1, keepdims=True), -40), dtype=np.float32)
    return odds / odds.sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]


def precision_of(residuals: Sparse, spread: float) -> float:
    return 1 / max(float(np.square(residuals.values).mean()), _LEAST_VARIANCE * spread**2)


def held_back(data: Interactions, biases: Biases, rng: np.random.Generator) -> tuple[Sparse, Sparse]:
    """The residuals to fit, and a few to judge by if there are enough."""
    share, fitted, held = _HELD_BACK if len(data) >= _FEWEST_TO_HOLD else 0, [], []
    for first, rows in data.chunks():
        residuals = replace(biases, users=biases.users[first : first + rows.shape[0]]).residuals(rows)
        is_held = rng.random(len(rows.values), np.float32) < share
        fitted.append(residuals.keep(~is_held))
        held.append(residuals.keep(is_held))
    return Sparse.stacked(*fitted), Sparse.stacked(*held)


def trust(held: Sparse, users: Floats, items: Floats) -> float:
    """The share of the groups' means that unseen residuals bear out. Groups chosen for their fit overstate them."""
    expected = dot_products(users, held.rows, items, held.columns).astype(np.float64)
    return float(np.clip(expected @ held.values / (expected @ expected), 0, 1)) if expected.any() else 1.0


def evidence(residuals: Sparse, means: Floats, precision: float) -> Floats:
    """How much likelier each row's residuals are under each group's means than under the baseline, in logs."""
    agreement, size = sums_over(residuals, means, np.square(means))
    agreement -= size / 2
    agreement *= precision
    return agreement


@dataclass(frozen=True, kw_only=True)
class GroupScorer(SummedScorer):
    """A subclass says how a user's shares follow from the evidence for each group."""

    log_priors: Floats = floats("groups")
    precision: float
    """The weight of a squared error in the evidence."""

    def shares_from(self, logits: Floats) -> Floats:
        raise NotImplementedError

    def user_vectors_from(self, residuals: Sparse) -> Floats:
        logits = evidence(residuals, self.item_vectors, self.precision)[:, : len(self.log_priors)] + self.log_priors
        return in_lanes(self.shares_from(logits))

    def explain(self, user: int, items: Codes) -> list[Explanation]:
        """Each rating's part as all the evidence is turned up from nothing together. It is an approximation."""
        rated, residuals = self.residuals_of(self.histories.take_users(np.array([user])))[1].row(0)
        own, asked = self._means[rated], self._means[items]
        pushes = (residuals[:, None] - own / 2) * own * self.precision
        # Shares move fastest at first, so the steps start short.
        edges = np.linspace(0, 1, _PATH_STEPS + 1) ** 2
        shares = softmax(self.log_priors + np.outer((edges[1:] + edges[:-1]) / 2, pushes.sum(axis=0)))
        weighted = shares * np.diff(edges)[:, None]
        slopes = np.diag(weighted.sum(axis=0)) - weighted.T @ shares
        parts = asked @ slopes @ pushes.T + self.through_bias(user)
        baselines = (self.mean + self.item_biases[items] + asked @ softmax(self.log_priors)).tolist()
        scores = self.predict_known(Pairs.grid(np.array([user]), items)).tolist()
        return [Explanation(*whole, exact=False) for whole in zip(scores, baselines, parts, strict=True)]

    def check(self) -> None:
        super().check()
        groups, width = len(self.log_priors), self.item_vectors.shape[1]
        expect(groups > 0 and padded(groups) == width, "groups and vectors differ in number")

    @derived
    def _means(self) -> Floats:
        return self.item_vectors[:, : len(self.log_priors)]
