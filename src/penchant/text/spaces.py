"""The spaces in which texts are compared. In each, a score is a dot product of vectors of length 1."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from penchant.arrays import Array, Floats
from penchant.sparse import Sparse
from penchant.text.latent import Latent
from penchant.text.topics import Topics
from penchant.text.weighting import directions, term_weights, unit_rows, weighted

SpaceName = Literal["mixed", "lsi", "tfidf", "nmf", "lda"]
View = Callable[[Sparse], Any]
"""Turns counts into vectors, dense or sparse."""

# Rocchio's usual weight for the documents fed back, and the usual number of them.
_FEEDBACK_WEIGHT, _FEEDBACK_DOCUMENTS = 0.75, 10
_DOCUMENTS_FOR_EACH_FED_BACK = 50


@dataclass(frozen=True)
class Space:
    """The mean of the cosines in one or more views of a collection."""

    counts: Sparse
    views: tuple[View, ...]

    @classmethod
    def named(cls, name: SpaceName, counts: Sparse, latent: Latent) -> Space:
        """`mixed` weighs the latent space and the terms themselves equally, as Hofmann (1999) did."""
        if name == "lsi":
            return cls(counts, (latent.directions,))
        if name == "tfidf":
            weights = term_weights(counts, "tfidf")
            return cls(counts, (lambda texts: weighted(texts, weights, "tfidf").to_scipy(),))
        return cls(
            counts,
            (
                lambda texts: latent.directions(texts, nested=True),
                lambda texts: unit_rows(latent.weighted(texts)).to_scipy(),
            ),
        )

    @classmethod
    def of_topics(cls, counts: Sparse, topics: Topics) -> Space:
        return cls(counts, (lambda texts: directions(topics.shares(texts)),))

    @cached_property
    def documents(self) -> list[Any]:
        """The collection in each view."""
        return [view(self.counts) for view in self.views]

    def scores(self, texts: Sparse, feedback: int = 0) -> Floats:
        """A row for each text. With `feedback`, each is then moved towards that many of its best documents."""
        scores = self._compare([view(texts) for view in self.views])
        if not feedback:
            return scores
        from scipy.sparse import csr_array

        pulls = np.zeros_like(scores)
        for row, own in enumerate(scores):
            best = best_places(own, feedback)
            pulls[row, best] = np.maximum(own[best], 0) / max(np.maximum(own[best], 0).sum(), 1e-30)
        towards = self.likeness(csr_array(pulls))
        return np.asarray((scores + _FEEDBACK_WEIGHT * towards) / (1 + _FEEDBACK_WEIGHT), np.float32)

    def likeness(self, weights: Any, among: Array | None = None) -> Floats:
        """The documents' scores against mixtures of them. `weights` is a SciPy array with a row for each mixture."""
        return self._compare([weights @ documents for documents in self.documents], among)

    def _compare(self, vectors: list[Any], among: Array | None = None) -> Floats:
        """Each document's score against these vectors, which are given in each view."""
        views = self.documents if among is None else [documents[among] for documents in self.documents]
        products = ((documents @ own.T).T for own, documents in zip(vectors, views, strict=True))
        total: Any = sum(each if isinstance(each, np.ndarray) else each.toarray() for each in products)
        # Rounding keeps the noise of the arithmetic from breaking ties.
        return np.ascontiguousarray((total / len(vectors)).round(6) + 0, np.float32)


def usual_feedback(documents: int) -> int:
    """In a small collection, the best few are no likelier than the rest to be on the subject."""
    return min(_FEEDBACK_DOCUMENTS, documents // _DOCUMENTS_FOR_EACH_FED_BACK)


def best_places(scores: Array, n: int) -> Array:
    """Where the `n` highest stand, best first. The earlier wins a tie, and minus infinity is left out."""
    least = np.partition(scores, -n)[-n] if n < len(scores) else -np.inf
    places = np.flatnonzero((scores >= least) & (scores > -np.inf))
    return places[np.argsort(-scores[places], kind="stable")[:n]]
