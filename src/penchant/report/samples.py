"""A few real users' lists, with reasons. Reports get passed around, so the users are not named."""

from dataclasses import dataclass

import numpy as np

from penchant.models.recommender import Recommender
from penchant.report.charts import item_names, row_noun
from penchant.reporting import counted

_PEOPLE = {"A light user": 0.2, "A typical user": 0.5, "A heavy user": 0.9}
_SHOWN = 5


@dataclass(frozen=True)
class Sample:
    who: str
    favourites: list[tuple[str, float]]
    suggestions: list[tuple[str, float | None, str]]
    """Each item's name, its predicted rating if any, and the reason."""


def sample_lists(model: Recommender) -> list[Sample]:
    """Users are chosen by the length of their history alone, never by how good their list looks."""
    data = model.data
    active = np.flatnonzero(data.user_counts)
    active = active[np.argsort(data.user_counts[active], kind="stable")]
    people = {int(active[int(share * len(active))]): who for who, share in _PEOPLE.items()}
    return [_sample(model, user, who) for user, who in people.items()]


def _sample(model: Recommender, user: int, who: str) -> Sample:
    data, rows = model.data, model.data.rows_of(user)
    items, values = data.item_codes[rows], data.values.exact(rows)
    best = np.lexsort((-data.item_counts[items], -values))[:_SHOWN]
    listed = model.recommend(data.users.text[user], _SHOWN, explain=True)
    ratings = [None] * len(listed)
    if model.rates:
        ratings = listed["score" if model.scorer.lists_by_rating else "prediction"].to_list()
    reasons = listed["because"].str.replace("^you ", "they ")
    return Sample(
        f"{who}, with {counted(len(items), row_noun(data))}",
        list(zip(item_names(data, items[best]), values[best].tolist(), strict=True)),
        list(zip(item_names(data, data.items.find(listed["item"])), ratings, reasons, strict=True)),
    )
