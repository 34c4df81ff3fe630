"""Users and items that the sampler never saw, solved with everything else frozen."""

from dataclasses import dataclass

import numpy as np

from penchant.arrays import Doubles, Floats, Longs, aligned_zeros
from penchant.kernels.ordinal import expect_likings
from penchant.models.bayes.chance import Chance
from penchant.models.bayes.drift import Drift
from penchant.models.bayes.rows import Rows
from penchant.models.shapes.vectors import dot_products
from penchant.sparse import Sparse

_ROUNDS = 4
_NEW_SHARE = 0.01
_HALF_TRUSTED_AT = 5
_ATTRIBUTE_PENALTY = 10.0


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """Some rows' ratings. The arrays with an entry for each rating are in the order that `rows.entries` points into."""

    rows: Rows
    design: Floats
    other_roots: Floats
    offsets: Floats
    """What the other side adds to each rating's score."""
    lows: Floats
    highs: Floats
    """The bounds of each liking. They are equal on a scale without steps."""


@dataclass(frozen=True)
class Solution:
    vectors: Floats
    noises: Floats
    errors: Floats


def solve(
    evidence: Evidence,
    means: Floats,
    precision: Floats,
    noise: float,
    evenness: float,
    doubts: Floats,
    drift: Drift | None,
) -> Solution:
    """A few rounds of the sampler's own steps, with each draw replaced by its mean."""
    rows, still = evidence.rows, Chance.none()
    owners, others = np.empty((2, len(rows.entries)), np.int32)
    owners[rows.entries], others[rows.entries] = np.repeat(np.arange(len(rows)), rows.counts), rows.others
    other_noises = evidence.other_roots[others] ** -2
    scores = evidence.offsets + dot_products(means, owners, evidence.design, others)
    vectors, unused = means.copy(), np.empty_like(means)
    noises = np.full(len(rows), noise, np.float32)
    errors, squares = np.empty((2, len(scores)), np.float32)
    for done in range(_ROUNDS):
        spreads = np.sqrt(noises[owners] * other_noises + doubts[owners])
        expect_likings(scores, spreads, evidence.lows, evidence.highs, errors, squares)
        if done:
            sums = np.bincount(owners, (squares + doubts[owners] / 2) / other_noises, len(rows))
            noises = ((2 * evenness * noise + sums) / (2 * evenness + rows.counts)).astype(np.float32)
        likings, roots = scores + errors, (evidence.other_roots, noises**-0.5)
        if drift and done:
            drift.draw(roots, still, errors)
        prior = (precision, (means - vectors) @ precision)
        rows.draw_vectors(evidence.design, roots, prior, len(precision), 0.0, still, vectors, unused, errors)
        scores = likings - errors
    if drift:
        drift.draw(roots, still, errors)
    return Solution(vectors, noises, errors)


def of_a_stranger(values: Floats, counts: Longs) -> Floats:
    """What to expect of a row with no ratings, which is either obscure or new.

    The obscure are like the rows with one rating, and bring as many ratings as those do (Good and Turing). The new are
    like the row behind any rating.
    """
    weights = (counts == 1) + _NEW_SHARE * counts
    return np.asarray((weights / weights.sum()).astype(np.float32) @ values)


def from_attributes(vectors: Floats, counts: Longs, features: Sparse) -> Floats:
    """What each row's attributes alone say of its vector, by a ridge regression on the rows with ratings."""
    guesses = aligned_zeros(*vectors.shape)
    if len(features.columns):
        trust, matrix = counts / (counts + _HALF_TRUSTED_AT), features.to_scipy()
        weighted, centre = matrix.T * trust, trust @ matrix / trust.sum()
        moments: Doubles = (weighted @ matrix).toarray() - trust.sum() * np.outer(centre, centre)
        moments[np.diag_indices_from(moments)] += _ATTRIBUTE_PENALTY
        guesses[:] = matrix @ np.linalg.solve(moments, weighted @ vectors - np.outer(centre, trust @ vectors))
    guesses += of_a_stranger(vectors - guesses, counts)
    return guesses
