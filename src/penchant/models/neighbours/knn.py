"""Nearest neighbours among users (Resnick et al. 1994) or items (Sarwar et al. 2001; Koren 2010)."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from penchant.data.interactions import Interactions
from penchant.errors import SettingError
from penchant.kernels.comparison import CLOSENESS, CORRELATION, COSINE, JACCARD, PRODUCT
from penchant.models.biases import Biases
from penchant.models.model import Model
from penchant.models.neighbours.averaging import ItemNeighbours, UserNeighbours
from penchant.models.neighbours.comparison import Comparison, reserve_for_nearest
from penchant.models.neighbours.picks import ItemPicks, UserPicks, item_weights
from penchant.models.ranking.preference import Preference, count_weight_setting
from penchant.models.ranking.recency import recency_setting, with_chosen_recency
from penchant.models.run import Run
from penchant.models.scorer import Scorer
from penchant.models.settings import setting
from penchant.models.shapes.biased import BiasScorer
from penchant.sparse import Sparse

Similarity = Literal["residual", "pearson", "cosine", "msd", "equal", "jaccard", "bm25"]
_FOR_PICKS = {"cosine": COSINE, "jaccard": JACCARD, "bm25": PRODUCT}
_USUAL_COUNT = 50
_FEWEST_FOR_GAIN = 100_000
_FOR_RATINGS_ONLY = ("centre", "residuals_of", "negative", "damping", "gain", "pool")


@dataclass(frozen=True, kw_only=True)
class _KNN(Model):
    ranks = True
    of_users: ClassVar[bool]

    neighbours: int | None = setting(None, "How many of the nearest take part in a score.", low=1, search=(5, 300))
    similarity: Similarity | None = setting(
        None,
        "On ratings: residual (the default; the cosine of what the baseline leaves), pearson, cosine, msd "
        "(mean squared difference) or equal (chosen by pearson, weighted alike). "
        "On picks: cosine (the default), jaccard or bm25.",
    )
    shrinkage: float | None = setting(
        None,
        "A similarity that rests on n shared rows is multiplied by n / (n + shrinkage).",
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
    amplification: float | None = setting(
        None,
        "A weight is a similarity to this power. 1 if you name a similarity or set shrinkage to 0.",
        low=0.1,
        high=8,
        search=(1, 3),
    )
    damping: float | None = setting(
        None,
        "Added to the sum of the weights, so that weak neighbours move a rating less. 0 if you name a similarity or "
        "set shrinkage to 0.",
        low=0,
    )
    gain: float | None = setting(
        None,
        "Multiplies the neighbours' average. With the usual centre and damping, large data fits it. Otherwise 1.",
        low=0,
    )
    pool: int | None = setting(None, "On ratings, how many of the nearest are kept to choose from.", low=1)
    binary: bool = setting(False, "On ratings, rank by what people liked, where a low rating means seen but not liked.")
    count_weight: float = count_weight_setting()
    recency: float | None = recency_setting()

    def train(self, data: Interactions, run: Run) -> Scorer:
        if data.kind == "implicit" or self.binary or self.similarity in ("jaccard", "bm25"):
            return self._on_picks(data, run)
        self._reserve(data, self._pool(data), run)
        if isinstance(self.residuals_of, Model):
            if self.centre != "baseline":
                raise SettingError(f"residuals_of is itself the centre, so leave out centre={self.centre}.")
            return self._on_residuals(self.residuals_of.trained(data, run.child(self.residuals_of.name)), run)
        if self.centre == "plain":
            return self._on_residuals(BiasScorer.of_means(data, user_penalty=0.0, item_penalty=0.0), run)
        return self._on_residuals(BiasScorer.of(data, Biases.fit(data, sweeps=4)), run)

    def _on_residuals(self, baseline: Scorer, run: Run) -> Scorer:
        """Train on ratings, with a model that is already trained as the baseline."""
        if not baseline.rates:
            raise SettingError("residuals_of needs a model that predicts ratings, such as svd or baseline.")
        data, similarity, count = baseline.data, self.similarity or "residual", self.neighbours or _USUAL_COUNT
        shrinkage = (100.0 if self.of_users else 200.0) if self.shrinkage is None else self.shrinkage
        by_the_book = self.similarity is not None or shrinkage == 0
        amplification = self.amplification or (1.0 if by_the_book or self.of_users else _amplification_for(data))
        is_usual = not by_the_book and self.damping is None and self.centre == "baseline" and self.residuals_of is None
        fits_gain = is_usual and self.gain is None and len(data) >= _FEWEST_FOR_GAIN
        # As much as four neighbours whose similarity could be chance, and more if a gain can make up for it.
        chance = 20 / (shrinkage + 100)
        damping = 0.0 if by_the_book else 4 * chance**amplification + 8 * fits_gain * chance ** max(amplification, 2)
        means = self._means(data) if self.centre in ("mean", "z-score") or similarity in ("pearson", "equal") else None
        centre = baseline if self.centre in ("baseline", "plain") else means
        if self.centre == "none" or centre is None:
            centre = BiasScorer.of_means(data, user_penalty=None, item_penalty=None)
        contrast = {"residual": baseline, "pearson": means, "equal": means}.get(similarity)
        return (UserNeighbours if self.of_users else ItemNeighbours)(
            data=data,
            pool=Sparse.empty(0, 0),
            centre=centre,
            contrast=None if contrast is centre else contrast,
            from_zero=contrast is None,
            standardised=self.centre == "z-score",
            comparison=Comparison(
                measure=CLOSENESS if similarity == "msd" else CORRELATION,
                shrinkage=shrinkage,
                signed=self.negative,
                equal=similarity == "equal",
                kept=self._pool(data),
                amplification=amplification,
            ),
            count=min(count, len(data)),
            damping=damping if self.damping is None else self.damping,
            gain=1.0 if self.gain is None else self.gain,
        ).with_pool(run, fits_gain=fits_gain)

    def _on_picks(self, data: Interactions, run: Run) -> Scorer:
        similarity = self.similarity or "cosine"
        if similarity not in _FOR_PICKS:
            raise SettingError(f"similarity={similarity} compares ratings. For picks, use cosine, jaccard or bm25.")
        defaults = type(self)().settings
        for name in (name for name in _FOR_RATINGS_ONLY if self.settings[name] != defaults[name]):
            raise SettingError(f"{name} is for predicting ratings, and here {self.name} ranks picks. Leave it out.")
        comparison = Comparison(
            measure=_FOR_PICKS[similarity],
            shrinkage=5.0 if self.shrinkage is None else self.shrinkage,
            kept=self.neighbours or 100,
            amplification=self.amplification or 1.0,
        )
        self._reserve(data, comparison.kept, run)
        preference = Preference.of(data, count_weight=self.count_weight)

        def fit(rows: Interactions) -> Scorer:
            if not self.of_users:
                return ItemPicks.of(rows, item_weights(rows, preference, similarity, comparison, run), preference)
            return UserPicks(
                data=rows, pool=Sparse.empty(0, 0), preference=preference, similarity=similarity, comparison=comparison
            ).with_pool(run)

        return with_chosen_recency(data, run, fit, self.recency)

    def _reserve(self, data: Interactions, kept: int, run: Run) -> None:
        instead = "svd or factor-neighbours" if data.kind == "ratings" and not self.binary else "implicit-als"
        counts = (data.user_counts, data.item_counts) if self.of_users else (data.item_counts, data.user_counts)
        reserve_for_nearest(*counts, kept, run, f"At this size, use {instead}.")

    def _pool(self, data: Interactions) -> int:
        # With many ratings each, more distant neighbours are still trustworthy, and the pool stays below the data.
        ratings_each = len(data) // data.shape[0 if self.of_users else 1]
        return max(self.pool or int(np.clip(ratings_each, 400, 1200)), self.neighbours or _USUAL_COUNT)

    def _means(self, data: Interactions) -> BiasScorer:
        by_user, by_item = (0.0, None) if self.of_users else (None, 0.0)
        return BiasScorer.of_means(data, user_penalty=by_user, item_penalty=by_item)


def _amplification_for(data: Interactions) -> float:
    """From 1 at ten ratings for each user and item to 2 at a hundred, where the nearest stand out from the rest."""
    usual_count = len(data) / (np.count_nonzero(data.user_counts) * float(np.count_nonzero(data.item_counts))) ** 0.5
    return float(np.clip(np.log10(usual_count), 1, 2))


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
