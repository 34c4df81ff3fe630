"""Scores that are a user's vector times an item's, plus biases."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from penchant.arrays import LANES, Array, Codes, Floats, Mask, aligned_zeros, padded
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.kernels.vectors import best_by_products, dot_pairs
from penchant.models.biases import Biases
from penchant.models.generic import Explanation
from penchant.models.scorer import Changes, Scorer, derived
from penchant.models.shapes.equations import Equations, Ridge
from penchant.records import expect, floats
from penchant.sparse import Sparse
from penchant.threads import over_spans, spans

_ROUNDING_MARGIN = 1e-5
_SIMILARITY_SHRINKAGE = 10


def dot_products(user_vectors: Floats, users: Array, item_vectors: Floats, items: Array) -> Floats:
    """The dot product of each pair of padded vectors."""
    products = np.empty(len(users), np.float32)
    pairs = (np.ascontiguousarray(side, np.int32) for side in (users, items))
    over_spans(dot_pairs, spans(len(users), 1 << 16), *pairs, user_vectors, item_vectors, products)
    return products


def _lengths(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))  # type: ignore[no-any-return]


@dataclass(frozen=True)
class ItemPanels:
    """Item vectors laid out for finding the highest products: sixteen side by side, the most promising first."""

    arrays: tuple[Floats, Codes, Floats, Floats]

    @classmethod
    def of(cls, vectors: Floats, biases: Floats, usual_user_length: float) -> ItemPanels:
        lengths = _lengths(vectors)
        order = np.argsort(-(biases + usual_user_length * lengths), kind="stable").astype(np.int32)
        items = np.pad(order, (0, padded(len(order)) - len(order)), constant_values=-1).reshape(-1, LANES)
        used = int(np.flatnonzero(vectors.any(axis=0)).max(initial=-1)) + 1
        panels = aligned_zeros(len(items), used, LANES)
        panels[:] = vectors[items, :used].transpose(0, 2, 1)
        bounds = np.column_stack([biases[items].max(axis=1), lengths[items].max(axis=1)])
        bounds += np.float32(_ROUNDING_MARGIN) * np.abs(bounds)
        return cls((panels, items, biases[items], bounds))

    def top(self, user_vectors: Floats, n: int, allowed: Mask, skipped: Sparse) -> tuple[Codes, Floats]:
        best, scores = np.empty((len(user_vectors), n), np.int32), np.empty((len(user_vectors), n), np.float32)
        lists = (allowed, skipped.starts, skipped.columns, best, scores)
        over_spans(best_by_products, spans(len(user_vectors), 256), user_vectors, *self.arrays, *lists)
        return best, scores


@dataclass(frozen=True, kw_only=True)
class VectorScorer(Scorer):
    """`mean + user bias + item bias + user vector . item vector`. Vectors are padded with zeros to whole lanes.

    A subclass says how a vector follows from a history: by `user_equations`, or by `solve_users` and `explain`.
    """

    mean: float = 0.0
    user_biases: Floats = floats("users")
    item_biases: Floats = floats("items")
    user_vectors: Floats = floats("users", "width")
    item_vectors: Floats = floats("items", "width")

    def user_equations(self, histories: Interactions) -> Equations:
        raise NotImplementedError

    def item_equations(self, items: Codes) -> Equations | None:
        """For placing new items. Without them, such an item keeps a vector of zeros."""
        return None

    def predict_known(self, pairs: Pairs) -> Floats:
        products = dot_products(self.user_vectors, pairs.users, self.item_vectors, pairs.items)
        return products + self.item_biases[pairs.items] + self._user_offsets(pairs.users)

    def scores(self, users: Codes) -> Floats:
        scores = self.user_vectors[users] @ self.item_vectors.T
        scores += self.item_biases
        scores += self._user_offsets(users)[:, None]
        return scores

    def top(self, users: Codes, n: int, allowed: Mask, skipped: Sparse) -> tuple[Codes, Floats]:
        best, scores = self.panels.top(self.user_vectors.take(users, axis=0), n, allowed, skipped)
        scores += self._user_offsets(users)[:, None]
        return best, scores

    def solve_users(self) -> Changes:
        vectors, biases = self.user_equations(self.histories).solve()
        return {"user_vectors": vectors, "user_biases": biases}

    def solve_items(self, new_items: Codes) -> Changes:
        if (equations := self.item_equations(new_items)) is None:
            return {}
        vectors, biases = self.item_vectors.copy(), self.item_biases.copy()
        vectors[new_items], biases[new_items] = equations.solve()
        return {"item_vectors": vectors, "item_biases": biases}

    def explain(self, user: int, items: Codes) -> list[Explanation]:
        """Exact where the user's vector solves their equations. Otherwise the difference is left as a remainder."""
        parts = self.user_equations(self.histories.take_users(np.array([user]))).contributions(self.item_vectors[items])
        scores = self.predict_known(Pairs.grid(np.array([user]), items))
        baselines = self.mean + self.item_biases[items].astype(np.float64)
        tolerance = 1e-3 * (self.data.spread if self.rates else np.abs(scores).max())
        return [
            Explanation(float(score), baseline, row, exact=bool(abs(score - baseline - row.sum()) <= tolerance))
            for score, baseline, row in zip(scores, baselines, parts, strict=True)
        ]

    def similarities(self, item: int) -> Floats:
        """The cosine between vectors, shrunk for items with so few rows that their direction is mostly chance."""
        return self.directions @ self.directions[item] * self._trust  # type: ignore[no-any-return]

    def user_similarities(self, user: int) -> Floats | None:
        if self.guests is not None:
            return None
        lengths = np.maximum(self._user_lengths * self._user_lengths[user], np.float32(1e-30))
        cosines: Floats = self.user_vectors @ self.user_vectors[user] / lengths
        cosines[user] = -np.inf
        return cosines

    def vectors(self) -> tuple[Floats, Floats]:
        used = self.panels.arrays[0].shape[1]
        return self.user_vectors[:, :used], self.item_vectors[:, :used]

    def check(self) -> None:
        super().check()
        expect(self.item_vectors.shape[1] % LANES == 0, "vectors are not padded to whole lanes")

    @derived
    def panels(self) -> ItemPanels:
        usual_length = np.linalg.norm(self.user_vectors[:1000], axis=1).mean()
        return ItemPanels.of(self.item_vectors, self.item_biases, float(usual_length))

    @derived
    def directions(self) -> Floats:
        """The item vectors at length one."""
        lengths: Floats = np.maximum(_lengths(self.item_vectors), np.float32(1e-30))
        return self.item_vectors / lengths[:, None]

    @cached_property
    def _user_lengths(self) -> Floats:
        return _lengths(self.user_vectors)

    @derived
    def _trust(self) -> Floats:
        counts = self.data.item_counts
        return np.where(counts > 0, counts / (counts + _SIMILARITY_SHRINKAGE), 0.5).astype(np.float32)

    def _user_offsets(self, users: Codes) -> Floats:
        return self.user_biases[users] + np.float32(self.mean)


@dataclass(frozen=True, kw_only=True)
class RidgeScorer(VectorScorer):
    """Vectors fitted to ratings, where a newcomer's comes from a ridge regression on the other side's."""

    user_ridge: Ridge
    item_ridge: Ridge

    def user_equations(self, histories: Interactions) -> Equations:
        return self.user_ridge.equations(histories.by_user, self.item_vectors, self.item_biases + np.float32(self.mean))

    def item_equations(self, items: Codes) -> Equations:
        offsets = self.user_biases + np.float32(self.mean)
        return self.item_ridge.equations(self.data.of_items(items), self.user_vectors, offsets)

    def predict_unknown(self, pairs: Pairs) -> Floats:
        if self.user_ridge.bias_constant is None:
            return super().predict_unknown(pairs)
        return Biases(self.mean, self.user_biases, self.item_biases).predict(pairs)
