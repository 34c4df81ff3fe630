"""The two simplest predictors, against which the others are measured."""

from dataclasses import dataclass

from penchant.data.interactions import Interactions
from penchant.models.model import Model
from penchant.models.run import Run
from penchant.models.settings import setting
from penchant.models.shapes.biased import BiasScorer


@dataclass(frozen=True, kw_only=True)
class Mean(Model):
    """The mean of all ratings, for everyone."""

    name = "mean"

    def train(self, data: Interactions, run: Run) -> BiasScorer:
        return BiasScorer.of_means(data, user_penalty=None, item_penalty=None)


@dataclass(frozen=True, kw_only=True)
class ItemMean(Model):
    """Each item's mean rating, for everyone."""

    name = "item-mean"

    penalty: float = setting(0.0, "Imagined ratings at the overall mean, added to each item's.", low=0, search=(1, 50))

    def train(self, data: Interactions, run: Run) -> BiasScorer:
        return BiasScorer.of_means(data, user_penalty=None, item_penalty=self.penalty)
