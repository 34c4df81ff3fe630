"""Lists, explanations and similarities that work for any model, for those with no better way of their own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from penchant.arrays import Array, Codes, Floats, Mask
from penchant.data.ids import Ids
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.kernels.top import best_in_rows
from penchant.models.columns import Columns
from penchant.sparse import Sparse
from penchant.threads import over_spans, spans

if TYPE_CHECKING:
    from penchant.models.scorer import Scorer

_SCORES_AT_ONCE = 1 << 21
_MOST_LEFT_OUT = 64
_SIMILARITY_SHRINKAGE = 25

_columns: WeakKeyDictionary[Interactions, Columns] = WeakKeyDictionary()


@dataclass(frozen=True)
class Explanation:
    """A list score taken apart. What the baseline and the contributions do not cover is shown as a remainder."""

    score: float
    baseline: float
    """The part that owes nothing to any one of the user's items."""
    contributions: Array
    """One for each of the user's rows in `histories`, in order."""
    exact: bool = True


def top_by_scores(
    scores: Callable[[Codes], Floats], users: Codes, n: int, allowed: Mask, skipped: Sparse
) -> tuple[Codes, Floats]:
    best, best_scores = np.empty((len(users), n), np.int32), np.empty((len(users), n), np.float32)

    def fill(first: int, last: int) -> None:
        block = np.require(scores(users[first:last]), np.float32, ["C", "W"])
        starts = skipped.starts[first : last + 1]
        best_in_rows(block, allowed, starts, skipped.columns, best[first:last], best_scores[first:last])

    over_spans(fill, spans(len(users), min(256, max(1, _SCORES_AT_ONCE // len(allowed)))))
    return best, best_scores


def explain_by_leaving_out(scorer: Scorer, user: int, items: Codes) -> list[Explanation]:
    """How far each score falls when one of the user's items is taken away. An approximation: parts interact."""
    history = scorer.histories.take_users(np.array([user]))
    rows = replace(history, log=None).lines()
    tried = _most_telling(scorer, history.by_user)
    # One guest lacks each tried row, the next has every row, and the last has none.
    copies = len(tried) + 2
    keep = np.ones((copies, len(rows)), bool)
    keep[np.arange(len(tried)), tried] = keep[-1] = False
    guest, row = np.nonzero(keep)
    lines = replace(rows.take(row), users=guest.astype(np.int32))
    guests = scorer.fold_in(history.with_lines(lines, users=Ids(pl.int_range(copies, eager=True))))
    varied = guests.predict_known(Pairs.grid(np.arange(copies), items)).reshape(copies, -1)
    scores = scorer.predict_known(Pairs.grid(np.array([user]), items))
    contributions = np.zeros((len(items), len(history)))
    contributions[:, tried] = (varied[-2] - varied[:-2]).T
    return [
        Explanation(float(score), float(baseline), parts, exact=False)
        for score, baseline, parts in zip(scores, varied[-1], contributions, strict=True)
    ]


def similarities_in_data(scorer: Scorer, item: int) -> Floats:
    """The cosine between items' columns, of residuals for ratings, shrunk where they share few users."""
    data = scorer.data
    if data not in _columns and data.kind == "ratings":
        biases = scorer.fallback
        levels = data.values.levels - biases.mean
        _columns[data] = Columns(data, levels, offsets=biases.users, item_offsets=biases.items)
    elif data not in _columns:
        _columns[data] = Columns(data, np.ones(len(data.values.levels)))
    (products, shared), lengths = _columns[data].products(item), _columns[data].lengths
    cosines = products / np.maximum(lengths * lengths[item], np.float32(1e-30))
    return np.where(shared > 0, cosines * shared / (shared + _SIMILARITY_SHRINKAGE), np.float32(-np.inf))


def _most_telling(scorer: Scorer, history: Sparse) -> Array:
    """The rows worth trying when there are too many: the ratings that depart most from their items' usual ones."""
    if len(history.columns) <= _MOST_LEFT_OUT:
        return np.arange(len(history.columns))
    surprise = history.values
    if scorer.data.kind == "ratings":
        surprise = surprise - scorer.fallback.items[history.columns]
        surprise = np.abs(surprise - surprise.mean())
    return np.sort(np.argsort(-surprise, kind="stable")[:_MOST_LEFT_OUT])
