"""The definitions of the metrics, on plain arrays."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from penchant.arrays import Array, Doubles, Mask
from penchant.data.ids import id_text
from penchant.errors import DataError
from penchant.models.lists import check_length

ERRORS = ("rmse", "mae", "nmae")
"""Lower is better for these, and higher for the rest."""
RANKING = ("ndcg", "precision", "recall", "map", "mrr", "hit_rate")
HALF_LIFE = 5
"""The place in a list that is half as likely to be seen as the first (Breese et al. 1998)."""


def rmse(truths: ArrayLike, predictions: ArrayLike) -> float:
    return float(np.sqrt(np.mean(np.square(_errors(truths, predictions)))))


def mae(truths: ArrayLike, predictions: ArrayLike) -> float:
    return float(np.mean(np.abs(_errors(truths, predictions))))


def ranking(hits: Mask, relevant: Array, n: int) -> dict[str, Doubles]:
    """Each list's metrics at `n`, from which of its places hold a relevant item and how many are relevant in all."""
    hits = hits[:, :n]
    findable = np.minimum(relevant, n)
    places = np.arange(1, max(hits.shape[1], findable.max(initial=0)) + 1)
    discounts = 1 / np.log2(places + 1)
    places = places[: hits.shape[1]]
    found = hits.sum(axis=1)
    return {
        "ndcg": hits @ discounts[: len(places)] / np.cumsum(discounts)[findable - 1],
        "precision": found / n,
        "recall": found / relevant,
        "map": (hits * hits.cumsum(axis=1) / places).sum(axis=1) / findable,
        "mrr": (hits / places).max(axis=1, initial=0),
        "hit_rate": (found > 0).astype(np.float64),
    }


def chance_of_viewing(places: Array) -> Doubles:
    """The half-life weight of each place, counted from 0."""
    return np.exp2(-places / (HALF_LIFE - 1), dtype=np.float64)


def of_list(items: Iterable[Any], relevant: Iterable[Any] | Mapping[Any, float], n: int = 10) -> dict[str, float]:
    """The metrics at `n` of one list, best item first. `relevant` may map each item to its vote above neutral."""
    check_length(n)
    listed = [id_text(item) for item in items][:n]
    votes = {id_text(item): relevant[item] if isinstance(relevant, Mapping) else 1 for item in relevant}
    votes = {item: vote for item, vote in votes.items() if vote > 0}
    if not votes or len(set(listed)) < len(listed):
        raise DataError("A list can be scored only if it repeats no item and at least one item is relevant.")
    gains, best = np.array([votes.get(item, 0) for item in listed]), np.sort(list(votes.values()))[::-1][:n]
    gained, possible = (float(each @ chance_of_viewing(np.arange(len(each)))) for each in (gains, best))
    figures = ranking(gains[None] > 0, np.array([len(votes)]), n)
    return {name: float(each[0]) for name, each in figures.items()} | {
        "half_life": gained / possible,
        "half_life_sum": gained,
    }


def _errors(truths: ArrayLike, predictions: ArrayLike) -> Doubles:
    wanted, given = np.asarray(truths, np.float64), np.asarray(predictions, np.float64)
    if wanted.shape != given.shape or not wanted.size:
        raise DataError(f"Give one prediction for each truth, not {given.size:,} for {wanted.size:,}.")
    return given - wanted
