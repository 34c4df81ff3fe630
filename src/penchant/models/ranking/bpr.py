"""Bayesian personalised ranking (Rendle et al. 2009), with the harder rivals of Zhang et al. 2013."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from penchant.arrays import Codes, Floats, Narrow, aligned_zeros, in_lanes, padded, random_vectors
from penchant.data.interactions import Interactions
from penchant.kernels.pairwise import descend_pairs, settle_rows
from penchant.models.generic import Explanation
from penchant.models.grid import Grid
from penchant.models.model import Model
from penchant.models.ranking.picks import PickVectors
from penchant.models.ranking.preference import Preference, count_weight_setting
from penchant.models.ranking.recency import recency_setting, with_chosen_recency
from penchant.models.run import Run
from penchant.models.scorer import Changes
from penchant.models.settings import setting
from penchant.models.workers import HERE
from penchant.records import expect
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans

_SETTLING_EPOCHS = 10
_MOST_RIVALS = 64
_FEWEST_POSSIBLE_RIVALS = 300


@dataclass(frozen=True, kw_only=True)
class PairwiseScorer(PickVectors):
    """A newcomer's vector descends the loss that training did, with the other side frozen."""

    rivals: int
    rate: float
    penalty: float

    def solve_users(self) -> Changes:
        def solve(data: Interactions) -> Floats:
            return self._settled(self.preference.history(data, np.arange(len(data.users))), self.item_vectors)

        return {"user_vectors": HERE.user_vectors(self.histories, solve, self.item_vectors.shape[1])}

    def solve_items(self, new_items: Codes) -> Changes:
        vectors, placed = self.item_vectors.copy(), self._settled(self.picks_of(new_items), self.user_vectors)
        # A few picks can be put in order by any long vector, which would then top every list.
        usual = np.median(np.linalg.norm(vectors[self.placed_items], axis=1))
        vectors[new_items] = placed * (usual / np.maximum(np.linalg.norm(placed, axis=1, keepdims=True), usual + 1e-30))
        return {"item_vectors": vectors}

    def explain(self, user: int, items: Codes) -> list[Explanation]:
        """Exact for a vector that was folded in. A trained one differs a little, which is left as a remainder."""
        picks = self.preference.history(self.histories, np.array([user]))
        parts = self._settle(0, 1, picks, self.item_vectors, aligned_zeros(1, self.item_vectors.shape[1]))
        return self.explained_by(user, items, self.item_vectors[items] @ parts.T)

    def check(self) -> None:
        super().check()
        expect(1 <= self.rivals <= _MOST_RIVALS, "the number of rivals is not valid")

    def _settled(self, picks: Sparse, fixed: Floats) -> Floats:
        vectors = aligned_zeros(picks.shape[0], fixed.shape[1])
        over_spans(self._settle, row_spans(picks.starts), picks, fixed, vectors)
        return vectors

    def _settle(self, first: int, last: int, picks: Sparse, fixed: Floats, vectors: Floats) -> Floats:
        parts = aligned_zeros(int(picks.counts[first:last].max(initial=0)), fixed.shape[1])
        rate, penalty = np.float32(self.rate), np.float32(self.penalty)
        settle_rows(first, last, *picks.arrays, fixed, self.rivals, _SETTLING_EPOCHS, rate, penalty, vectors, parts)
        return parts


@dataclass(frozen=True, kw_only=True)
class BPR(Model):
    """Latent factors that put each picked item above items that were not picked."""

    name = "bpr"
    rates = False
    ranks = True

    factors: int = setting(64, "The length of each user's and item's vector.", low=1, high=4096, search=(16, 256))
    epochs: int = setting(30, "Passes over the picks.", low=1, search=(10, 200))
    learning_rate: float = setting(0.15, "The size of the first steps.", low=0, search=(0.01, 0.3))
    penalty: float = setting(0.03, "Shrinks the vectors at each step.", low=0, search=(0.002, 0.1))
    rivals: int | None = setting(
        None,
        "Items drawn for each pick, which is set against the best.",
        low=1,
        high=_MOST_RIVALS,
        search=[1, 2, 4, 8, 16],
    )
    count_weight: float = count_weight_setting()
    recency: float | None = recency_setting()

    def train(self, data: Interactions, run: Run) -> PairwiseScorer:
        vectors = 4 * padded(self.factors) * (len(data.users) + len(data.items))
        packed = (4 if data.values.codes.itemsize == 1 else 8) * len(data)
        run.reserve(packed + 2 * vectors, "Set factors lower, or use implicit-als with --cluster.")
        return with_chosen_recency(data, run, lambda rows: self._fit(rows, run), self.recency)

    def _fit(self, data: Interactions, run: Run) -> PairwiseScorer:
        preference = Preference.of(data, count_weight=self.count_weight)
        grid = Grid.of(data, run.kernel_seed(), fewest_in_group=_FEWEST_POSSIBLE_RIVALS)
        # The more items there are for each one that a user picks, the less a random one has to teach.
        rivals = self.rivals or int(np.clip(len(data.items) * len(data.users) / len(data) / 25, 2, 16))
        strengths = preference.of_values(data.values.levels)
        users, items = (
            random_vectors(run.rng(1, side), size, self.factors, 0.02) for side, size in enumerate(data.shape)
        )

        def descend(epoch: int, epoch_seed: int, picks: Narrow, first_user: int, first_item: int) -> float:
            band, group = (
                vectors[first : starts[np.searchsorted(starts[:-1], first, side="right")]]
                for vectors, starts, first in (
                    (users, grid.band_starts, first_user),
                    (items, grid.group_starts, first_item),
                )
            )
            picked = np.zeros((len(band), len(group) // 8 + 1), np.uint8)
            rate = np.float32(self.learning_rate * (1 - epoch / self.epochs))
            seed = epoch_seed + int(first_user) * len(items) + int(first_item)
            return descend_pairs(picks, strengths, band, group, picked, rivals, seed, rate, np.float32(self.penalty))

        for epoch in run.epochs(self.epochs, state=(users, items)):
            wrong = grid.visit(partial(descend, epoch, run.kernel_seed(epoch)), run.rng(epoch))
            run.record(epoch, share_out_of_order=wrong / len(data))
        items = in_lanes(items[np.argsort(grid.item_order)])
        rules = {"rivals": rivals, "rate": self.learning_rate, "penalty": self.penalty}
        return PairwiseScorer.of(data, users, items, preference=preference, **rules)
