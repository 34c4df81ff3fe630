"""Scores whose user vector follows from two sums over a history: one of its residuals, and one of its items alone."""

from dataclasses import dataclass

import numpy as np

from penchant.arrays import Array, Codes, Floats, aligned_zeros
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.kernels.row_sums import sum_over_rows
from penchant.models.biases import Biases, solve_biases
from penchant.models.scorer import Changes
from penchant.models.shapes.vectors import VectorScorer
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans


def sums_over(rows: Sparse, per_value: Floats, per_entry: Floats) -> tuple[Floats, Floats]:
    """For each row, the sum of `value * per_value[column]` and the sum of `per_entry[column]`."""
    weighted, plain = (aligned_zeros(rows.shape[0], per_value.shape[1]) for _ in range(2))
    over_spans(sum_over_rows, row_spans(rows.starts), *rows.arrays, per_value, per_entry, weighted, plain)
    return weighted, plain


@dataclass(frozen=True, kw_only=True)
class SummedScorer(VectorScorer):
    """The baseline, plus an item's vector times one that `user_vectors_from` makes of what the baseline leaves."""

    user_penalty: float
    item_penalty: float

    @staticmethod
    def baseline_fields(data: Interactions, biases: Biases) -> Changes:
        penalties = {"user_penalty": biases.user_penalty, "item_penalty": biases.item_penalty}
        return {"data": data, "mean": biases.mean, "user_biases": biases.users, "item_biases": biases.items} | penalties

    def user_vectors_from(self, residuals: Sparse) -> Floats:
        raise NotImplementedError

    def item_vectors_from(self, residuals: Sparse) -> Floats:
        """For new items, whose rows are their raters' residuals."""
        raise NotImplementedError

    def residuals_of(self, histories: Interactions) -> tuple[Floats, Sparse]:
        """Each user's bias, and what the baseline leaves of their ratings."""
        biases = solve_biases(histories.by_user, self.mean, self.item_biases, self.user_penalty)
        return biases, Biases(self.mean, biases, self.item_biases).residuals(histories.by_user)

    def solve_users(self) -> Changes:
        biases, residuals = self.residuals_of(self.histories)
        return {"user_biases": biases, "user_vectors": self.user_vectors_from(residuals)}

    def solve_items(self, new_items: Codes) -> Changes:
        rows, biases, vectors = self.data.of_items(new_items), self.item_biases.copy(), self.item_vectors.copy()
        biases[new_items] = solve_biases(rows, self.mean, self.user_biases, self.item_penalty)
        vectors[new_items] = self.item_vectors_from(
            Biases(self.mean, biases[new_items], self.user_biases).residuals(rows)
        )
        return {"item_biases": biases, "item_vectors": vectors}

    def predict_unknown(self, pairs: Pairs) -> Floats:
        return Biases(self.mean, self.user_biases, self.item_biases).predict(pairs)

    def through_bias(self, user: int) -> Array:
        """What each of a user's ratings adds to their bias."""
        rated, ratings = self.histories.chunk(user, user + 1).row(0)
        return (ratings - self.item_biases[rated] - self.mean) / np.float32(len(rated) + self.user_penalty)
