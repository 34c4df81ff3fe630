"""Scores that are the mean plus a user's bias and an item's."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.arrays import Codes, Floats
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.models.biases import Biases, solve_biases
from penchant.models.generic import Explanation
from penchant.models.scorer import Changes, Scorer
from penchant.records import floats
from penchant.sparse import Sparse


@dataclass(frozen=True, kw_only=True)
class BiasScorer(Scorer):
    """Other scorers hold one as their baseline, and it then folds in and updates along with them."""

    mean: float
    user_biases: Floats = floats("users")
    item_biases: Floats = floats("items")
    user_penalty: float | None
    """None keeps that side's biases at zero."""
    item_penalty: float | None
    joint: bool = True
    """Each side's biases allow for the other's. If not, they are plain means."""

    @classmethod
    def of(cls, data: Interactions, biases: Biases) -> Self:
        return cls(
            data=data,
            mean=biases.mean,
            user_biases=biases.users,
            item_biases=biases.items,
            user_penalty=biases.user_penalty,
            item_penalty=biases.item_penalty,
        )

    @classmethod
    def of_means(cls, data: Interactions, *, user_penalty: float | None, item_penalty: float | None) -> Self:
        """Each bias is the user's or item's own mean less the overall one, shrunk by its penalty."""
        users, item_sums = np.zeros(len(data.users), np.float32), np.zeros(len(data.items))
        for first, rows in data.chunks():
            item_sums += np.bincount(rows.columns, rows.values - data.mean, rows.width)
            if user_penalty is not None:
                users[first : first + rows.shape[0]] = solve_biases(rows, data.mean, None, user_penalty)
        items = 0 * item_sums if item_penalty is None else item_sums / np.maximum(data.item_counts + item_penalty, 1e-9)
        return cls(
            data=data,
            mean=data.mean,
            user_biases=users,
            item_biases=items.astype(np.float32),
            user_penalty=user_penalty,
            item_penalty=item_penalty,
            joint=False,
        )

    def predict_known(self, pairs: Pairs) -> Floats:
        return self.user_biases[pairs.users] + np.float32(self.mean) + self.item_biases[pairs.items]

    def predict_unknown(self, pairs: Pairs) -> Floats:
        return self.biases.predict(pairs)

    def scores(self, users: Codes) -> Floats:
        return self.user_biases[users, None] + np.float32(self.mean) + self.item_biases

    def solve_users(self) -> Changes:
        if self.user_penalty is None:
            return {}
        others = self.item_biases if self.joint else None
        return {"user_biases": solve_biases(self.histories.by_user, self.mean, others, self.user_penalty)}

    def solve_items(self, new_items: Codes) -> Changes:
        if self.item_penalty is None:
            return {}
        biases, others = self.item_biases.copy(), self.user_biases if self.joint else None
        biases[new_items] = solve_biases(self.data.of_items(new_items), self.mean, others, self.item_penalty)
        return {"item_biases": biases}

    def explain(self, user: int, items: Codes) -> list[Explanation]:
        rated, ratings = self.histories.chunk(user, user + 1).row(0)
        departures = ratings - self.mean - (self.item_biases[rated] if self.joint else 0)
        parts = departures * (0 if self.user_penalty is None else 1 / max(len(rated) + self.user_penalty, 1e-9))
        scores = self.predict_known(Pairs.grid(np.array([user]), items))
        return [
            Explanation(float(score), self.mean + float(bias), parts)
            for score, bias in zip(scores, self.item_biases[items], strict=True)
        ]

    def residuals(self) -> Sparse:
        """What the biases leave of each rating in `histories`."""
        return self.biases.residuals(self.histories.by_user)

    @property
    def biases(self) -> Biases:
        return Biases(self.mean, self.user_biases, self.item_biases)
