"""One model with two heads: a low RMSE does not make a good list, so ratings and lists each have their own blend."""

from dataclasses import dataclass, replace
from typing import Any

from penchant.arrays import Codes, Floats, Mask
from penchant.blend.ranking.scorer import RankingHead
from penchant.blend.scorer import BlendScorer
from penchant.data.pairs import Pairs
from penchant.models.generic import Explanation
from penchant.models.scorer import Scorer, derived
from penchant.records import expect
from penchant.sparse import Sparse


@dataclass(frozen=True, kw_only=True)
class TwoHeads(Scorer):
    """Purchases have no ratings to predict, so there the ranker answers `predict` too."""

    rater: BlendScorer | None
    ranker: RankingHead

    @property
    def rates(self) -> bool:
        return self.rater is not None

    @property
    def lists_by_rating(self) -> bool:
        return False

    def for_lists(self) -> Scorer:
        return replace(self, rater=None)

    def predict(self, pairs: Pairs) -> Floats:
        return self._predictor.predict(pairs)

    def predict_known(self, pairs: Pairs) -> Floats:
        return self._predictor.predict_known(pairs)

    def intervals(self, pairs: Pairs, level: float) -> tuple[Floats, Floats] | None:
        return self._predictor.intervals(pairs, level)

    def scores(self, users: Codes) -> Floats:
        return self.ranker.scores(users)

    def top(self, users: Codes, n: int, allowed: Mask, skipped: Sparse) -> tuple[Codes, Floats]:
        return self.ranker.top(users, n, allowed & self.ranker.placed_items, skipped)

    def list_scores(self, users: Codes, item: int) -> Floats:
        return self.ranker.list_scores(users, item)

    def explain(self, user: int, items: Codes) -> list[Explanation]:
        return self.ranker.explain(user, items)

    def similarities(self, item: int) -> Floats:
        return (self.ranker if self.ranker.placed_items[item] else self._predictor).similarities(item)

    def user_similarities(self, user: int) -> Floats | None:
        return self._predictor.user_similarities(user)

    def vectors(self) -> tuple[Floats, Floats] | None:
        return self._predictor.vectors()

    def details(self) -> dict[str, Any]:
        return (self.rater.details() if self.rater else {}) | self.ranker.details()

    @derived
    def placed_items(self) -> Mask:
        return self._predictor.placed_items

    def check(self) -> None:
        super().check()
        expect(isinstance(self.ranker, RankingHead) and isinstance(self.rater, BlendScorer | None), "a head is missing")

    @property
    def _predictor(self) -> Scorer:
        return self.ranker if self.rater is None else self.rater
