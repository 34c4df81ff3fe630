"""Training tonight's model as an earlier one was trained, and refusing it if something has gone badly wrong."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from penchant.blend.blend import Stacked
from penchant.data.interactions import Interactions
from penchant.data.read import read
from penchant.errors import DataError
from penchant.models.recommender import Recommender
from penchant.models.run import Run
from penchant.models.scorer import Scorer

_COLLAPSED = 0.5
_REAL_GAIN = 0.01


@dataclass(frozen=True, kw_only=True)
class _Again(Stacked):
    """A blend bound to an earlier result, so that it is fitted as any model is."""

    name = "blend, as before"
    ranks = True

    model: Stacked
    earlier: Scorer

    def places_described_items(self, data: Interactions) -> bool:
        return self.model.places_described_items(data)

    def train(self, data: Interactions, run: Run, like: Scorer | None = None) -> Scorer:
        return self.model.train(data, run, self.earlier)


def train_like(old: Recommender, data: Any, **options: Any) -> Recommender:
    """The same model and settings on new data. A blend keeps its members and its kind of blender, and refits them.

    The options are those of `fit`. Raises `DataError` if the data, or what the model gains on held-out rows, is less
    than half of what it was.
    """
    model, data = old.model, read(data, exclude_items=list(old.data.excluded) or None)
    if data.kind != old.data.kind:
        raise _refusal(f"the earlier data was read as {old.data.kind}, and this as {data.kind}")
    _compare(_measures(old.data), _measures(data))
    if not isinstance(model, Stacked):
        return model.fit(data, **options)
    new = replace(_Again(model=model, earlier=old.scorer).fit(data, **options), model=model)
    _compare({name: gain for name, gain in _gains(old.details).items() if gain > _REAL_GAIN}, _gains(new.details))
    return new


def _measures(data: Interactions) -> dict[str, float]:
    measures: dict[str, float] = {
        "number of rows": len(data),
        "number of users": int(np.count_nonzero(data.user_counts)),
        "number of items": int(np.count_nonzero(data.item_counts)),
    }
    if data.kind == "ratings":
        measures["spread of the ratings"] = data.spread if np.count_nonzero(data.level_counts) > 1 else 0.0
    return measures


def _gains(details: dict[str, Any]) -> dict[str, float]:
    gains = {}
    if details.get("mean_rmse"):
        gains["share of the mean's held-out RMSE that the model saves"] = (
            1 - details["held_out_rmse"] / details["mean_rmse"]
        )
    if details.get("list_ndcg") is not None:
        gains["held-out nDCG@10 of the lists"] = details["list_ndcg"]
    return gains


def _compare(before: dict[str, float], now: dict[str, float]) -> None:
    for name, was in before.items():
        if now.get(name, was) < _COLLAPSED * was:
            pattern = "," if isinstance(was, int) else ".3g"
            raise _refusal(f"the {name} has collapsed from {was:{pattern}} to {now[name]:{pattern}}")


def _refusal(reason: str) -> DataError:
    return DataError(f"No model was made: {reason}. Check the data, or train without --like if the change is meant.")
