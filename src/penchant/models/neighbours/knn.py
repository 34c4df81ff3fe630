"""Nearest neighbours among users (Resnick et al. 1994) or items (Sarwar et al. 2001; Koren 2010)."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from penchant.data.interactions import Interactions
from penchant.errors import SettingError
from penchant.kernels.comparison import CLOSENESS, CORRELATION, JACCARD, PRODUCT
from penchant.models.biases import Biases
from penchant.models.model import Model
from penchant.models.neighbours.averaging import ItemNeighbours, UserNeighbours
from penchant.models.neighbours.comparison import Comparison
from penchant.models.neighbours.picks import ItemPicks, UserPicks, item_weights
from penchant.models.ranking.preference import Preference
from penchant.models.run import Run
from penchant.models.scorer import Scorer
from penchant.models.settings import setting
from penchant.models.shapes.biased import BiasScorer
from penchant.sparse import Sparse

Similarity = Literal["residual", "pearson", "cosine", "msd", "equal", "jaccard", "bm25"]
_FOR_PICKS = ("cosine", "jaccard", "bm25")
_BYTES_PER_NEIGHBOUR = 32


@dataclass(frozen=True, kw_only=True)
class _KNN(Model):
    ranks = True
    of_users: ClassVar[bool]

    neighbours: int | None = setting(
        None, "How many of the nearest take part in a score.", low=1, high=1 << 20, search=(5, 300)
    )
    similarity: Similarity | None = setting(
        None,
        "On ratings: residual (the default; the cosine of what the baseline leaves), pearson, cosine, msd (mean squared "
        "difference) or equal (chosen by pearson, weighted alike). On picks: cosine (the default), jaccard or bm25.",
    )
    shrinkage: float | None = setting(
        None,
        "A similarity that rests on n shared rows is multiplied by n / (n + shrinkage). 0 gives the textbook's rule.",
        low=0,
        search=(1, 1000),
    )
    centre: Literal["baseline", "plain", "mean", "z-score", "none"] = setting(
        "baseline",
        "What ratings are measured from: the regularised baseline, the plain one (user mean + item mean - overall "
        "mean), or each neighbour's own mean, which z-score also divides by their spread.",
    )
    residuals_of: Model | str | None = setting(None, "A model to take the place of the baseline, such as svd.")
    negative: bool = setting(False, "Choose by the size of the similarity, so that opposites are neighbours too.")
    damping: float | None = setting(
        None,
        "Added to the sum of the weights, so that weak neighbours move a rating less. None is added if shrinkage is 0.",
        low=0,
    )
    pool: int | None = setting(
        None, "On ratings, how many of the nearest are kept, to choose neighbours from.", low=1, high=1 << 30
    )
    binary: bool = setting(False, "On ratings, rank by what people liked, where a low rating means seen but not liked.")

    def train(self, data: Interactions, run: Run) -> Scorer:
        if data.kind == "implicit" or self.binary or self.similarity in ("jaccard", "bm25"):
            return self._on_picks(data, run)
        return self._on_ratings(data, run)

    def _on_ratings(self, data: Interactions, run: Run) -> Scorer:
        similarity, count = self.similarity or "residual", self.neighbours or (50 if self.of_users else 20)
        shrinkage = 100.0 if self.shrinkage is None else self.shrinkage
        comparison = Comparison(
            measure=CLOSENESS if similarity == "msd" else CORRELATION,
            shrinkage=shrinkage,
            signed=self.negative,
            equal=similarity == "equal",
            kept=self._affordable(max(self.pool or 500, count), data, run),
        )
        origin = {"residual": "plain" if self.centre == "plain" else "baseline", "pearson": "mean", "equal": "mean"}
        centre, contrast = "mean" if self.centre == "z-score" else self.centre, origin.get(similarity)
        scorer = (UserNeighbours if self.of_users else ItemNeighbours)(
            data=data,
            pool=Sparse.empty(0, 0),
            centre=self._centre(centre, data, run),
            contrast=self._centre(contrast, data, run) if contrast and contrast != centre else None,
            from_zero=contrast is None,
            standardised=self.centre == "z-score",
            comparison=comparison,
            count=count,
            damping=(0.1 if shrinkage else 0.0) if self.damping is None else self.damping,
        )
        return scorer.with_pool()

    def _on_picks(self, data: Interactions, run: Run) -> Scorer:
        similarity = self.similarity or "cosine"
        if similarity not in _FOR_PICKS:
            raise SettingError(f"similarity={similarity} compares ratings. For picks, use cosine, jaccard or bm25.")
        comparison = Comparison(
            measure=JACCARD if similarity == "jaccard" else PRODUCT,
            shrinkage=5.0 if self.shrinkage is None else self.shrinkage,
            kept=self._affordable(self.neighbours or 100, data, run),
        )
        preference = Preference.of(data)
        if not self.of_users:
            return ItemPicks.of(data, item_weights(data, preference, similarity, comparison), preference)
        pool = Sparse.empty(0, 0)
        return UserPicks(
            data=data, pool=pool, preference=preference, similarity=similarity, comparison=comparison
        ).with_pool()

    def _centre(self, kind: str, data: Interactions, run: Run) -> Scorer:
        if kind == "baseline" and isinstance(self.residuals_of, Model):
            scorer = self.residuals_of.trained(data, run.child(self.residuals_of.name))
            if not scorer.rates:
                raise SettingError(f"residuals_of needs a model that predicts ratings, not {self.residuals_of.label}.")
            return scorer
        if kind == "baseline":
            return BiasScorer.of(data, Biases.fit(data))
        by_user, by_item = (kind == "plain" or (kind == "mean" and self.of_users == side) for side in (True, False))
        return BiasScorer.of_means(data, user_penalty=0.0 if by_user else None, item_penalty=0.0 if by_item else None)

    def _affordable(self, kept: int, data: Interactions, run: Run) -> int:
        return kept


@dataclass(frozen=True, kw_only=True)
class ItemKNN(_KNN):
    """Scores an item by the most similar items in the user's own history."""

    name = "item-knn"
    of_users = False


@dataclass(frozen=True, kw_only=True)
class UserKNN(_KNN):
    """Scores an item by what the most similar users made of it."""

    name = "user-knn"
    of_users = True
