"""`mean + user bias + item bias` (Koren 2009)."""

from dataclasses import dataclass
from typing import Literal

from penchant.data.interactions import Interactions
from penchant.models.biases import Biases
from penchant.models.model import Model
from penchant.models.run import Run
from penchant.models.settings import setting
from penchant.models.shapes.biased import BiasScorer


@dataclass(frozen=True, kw_only=True)
class Baseline(Model):
    """The mean, plus how generous the user is, plus how well the item is rated."""

    name = "baseline"

    form: Literal["regularised", "plain"] = setting(
        "regularised", "plain is the textbook's user mean + item mean - overall mean, and uses no other setting."
    )
    user_penalty: float | None = setting(None, "Pulls users' biases towards zero.", low=0, search=(0.5, 50))
    item_penalty: float | None = setting(None, "Pulls items' biases towards zero.", low=0, search=(0.5, 50))
    epochs: int = setting(10, "Rounds of solving the items and then the users.", low=1)

    def train(self, data: Interactions, run: Run) -> BiasScorer:
        if self.form == "plain":
            return BiasScorer.of_means(data, user_penalty=0.0, item_penalty=0.0)
        return BiasScorer.of(data, Biases.fit(data, self.user_penalty, self.item_penalty, self.epochs))
