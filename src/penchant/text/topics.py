"""Topics by NMF (Cichocki and Phan 2009) and by LDA (Blei, Ng and Jordan 2003).

Placing a new text is half of either fit, and a saved index must do that without scikit-learn, so both are here whole.
"""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from penchant.arrays import Array, Floats, in_lanes
from penchant.errors import SettingError
from penchant.records import Record, expect, floats
from penchant.reporting import tracked
from penchant.sparse import Sparse
from penchant.text.latent import leading_factors
from penchant.text.weighting import term_weights, weighted
from penchant.threads import over_spans, spans

Method = Literal["nmf", "lda"]

MOST_TOPICS = 500
_MOST_TERMS = 20_000
_NMF_ROUNDS, _LDA_ROUNDS, _LDA_STEPS, _PLACING_STEPS = 60, 12, 4, 30
_PAIRS_AT_ONCE = 1 << 16


@dataclass(frozen=True, kw_only=True, eq=False)
class Topics(Record):
    method: Method
    terms: Floats = floats("leading terms", "topics")
    """How much of each term is in each topic. Those that take up most of the collection come first."""
    weights: Floats = floats("leading terms")

    @classmethod
    def of(cls, counts: Sparse, method: Method, topics: int | None, seed: int) -> Self:
        if method not in ("nmf", "lda"):
            raise SettingError(f"method must be nmf or lda, not {method!r}.")
        counts = Sparse.from_scipy(counts.to_scipy()[:, :_MOST_TERMS])
        most = min(*counts.shape, MOST_TOPICS)
        topics = min(most, max(2, min(round(counts.shape[0] ** 0.5), most // 3, 50))) if topics is None else topics
        if not (isinstance(topics, int | np.integer) and 1 <= topics <= most):
            raise SettingError(f"topics must be from 1 to {most:,} for this collection, not {topics!r}.")
        weights = term_weights(counts, "log-entropy")
        shares, terms = _factorise(weighted(counts, weights, "log-entropy").to_scipy(), topics, seed)
        if method == "lda":
            # From NMF's topics, LDA settles in a few rounds, and better than from noise.
            shares, terms = _allocate(counts.to_scipy(), shares)
        order = np.argsort(-shares.sum(axis=0), kind="stable")
        return cls(method=method, terms=np.ascontiguousarray(terms[:, order], np.float32), weights=weights)

    @property
    def count(self) -> int:
        return int(self.terms.shape[1])

    def shares(self, counts: Sparse) -> Floats:
        """How each text divides between the topics. A row adds up to 1, or is zero if it has no term of theirs."""
        counts = Sparse.from_scipy(counts.to_scipy()[:, : len(self.terms)])
        shares = np.zeros((counts.shape[0], self.count), np.float32)
        if self.method == "nmf":
            _improve(shares, weighted(counts, self.weights, "log-entropy").to_scipy(), self.terms, _PLACING_STEPS)
        else:
            shares = _assign(counts.to_scipy(), shares + 1, _geometric_means(self.terms, 0), _PLACING_STEPS)[0]
        return np.asarray(shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-30), np.float32)

    def check(self) -> None:
        super().check()
        expect(self.method in ("nmf", "lda") and self.terms.min() >= 0, "the topics are not valid")


def _factorise(matrix: Any, topics: int, seed: int) -> tuple[Array, Array]:
    """Documents' shares and topics' terms, from the larger signed half of each singular pair (Boutsidis 2008)."""
    start = leading_factors(matrix, topics, seed)
    left, right = start.weights.astype(np.float32), start.basis.T.astype(np.float32)
    halves = [(np.maximum(sign * left, 0), np.maximum(sign * right, 0)) for sign in (1, -1)]
    positive, negative = (np.linalg.norm(one, axis=0) * np.linalg.norm(other, axis=0) for one, other in halves)
    shares, terms = (np.asfortranarray(np.where(positive >= negative, *pair)) for pair in zip(*halves, strict=True))
    for _ in tracked(range(_NMF_ROUNDS), "finding topics"):
        _improve(shares, matrix, terms, 1)
        _improve(terms, matrix.T, shares, 1)
    sizes = np.maximum(np.linalg.norm(terms, axis=0), 1e-30)
    return shares * sizes, terms / sizes


def _improve(own: Array, matrix: Any, other: Array, steps: int) -> None:
    """Bring `own @ other.T` nearer to the matrix, one column at a time, and never below zero."""
    targets, gram = matrix @ other, other.T @ other
    for _ in range(steps):
        for topic in np.flatnonzero(gram.diagonal() > 1e-20):
            own[:, topic] = np.maximum(own[:, topic] + (targets[:, topic] - own @ gram[topic]) / gram[topic, topic], 0)


def _allocate(counts: Any, start: Array) -> tuple[Array, Array]:
    """Variational Bayes, with priors of one over the number of topics."""
    prior = np.float32(1 / start.shape[1])
    start = (start / np.maximum(start.sum(axis=1, keepdims=True), 1e-30)).astype(np.float32)
    shares, terms = start * counts.sum(axis=1)[:, None], counts.T @ start + prior
    for _ in tracked(range(_LDA_ROUNDS), "refining topics"):
        likely = _geometric_means(terms, 0)
        shares, ratios = _assign(counts, shares, likely, _LDA_STEPS)
        terms = prior + likely * (ratios.T @ _geometric_means(shares + prior, 1))
    return shares, terms


def _assign(counts: Any, shares: Array, likely: Array, steps: int) -> tuple[Array, Any]:
    """How many of each text's words come from each topic, and each count over its chance."""
    from penchant.kernels.vectors import dot_pairs

    rows = np.repeat(np.arange(counts.shape[0], dtype=np.int32), np.diff(counts.indptr))
    ratios, terms, chances = counts.copy(), counts.indices.astype(np.int32), np.empty(len(rows), np.float32)
    prior, wide_likely = np.float32(1 / shares.shape[1]), in_lanes(likely)
    for _ in range(steps):
        mix = _geometric_means(shares + prior, 1)
        over_spans(dot_pairs, spans(len(rows), _PAIRS_AT_ONCE), rows, terms, in_lanes(mix), wide_likely, chances)
        ratios.data = counts.data / (chances + 1e-25)
        shares = mix * (ratios @ likely)
    return shares, ratios


def _geometric_means(parameters: Array, axis: int) -> Floats:
    """Those of Dirichlet distributions."""
    from scipy.special import digamma

    return np.asarray(np.exp(digamma(parameters) - digamma(parameters.sum(axis=axis, keepdims=True))), np.float32)
