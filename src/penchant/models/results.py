"""Results as frames, with the user's own ids and titles in place of positions."""

from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from penchant.arrays import Array, Codes, Floats
from penchant.data.ids import Ids
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.models.generic import Explanation
from penchant.models.lists import Lists, check_length
from penchant.models.scorer import Scorer

_REASONS = 3
_FLAGS = pl.Series("fallback", [False, True])


def item_columns(data: Interactions, items: Array, scores: Array) -> list[pl.Series]:
    """`item`, `score`, and `title` where known."""
    # Indexing with a series is twenty times quicker than `gather`, which counts in a single list.
    positions = pl.Series(items.astype(np.uint32))
    columns = [data.items.values[positions].alias("item"), pl.Series("score", scores)]
    return columns if data.titles is None else [*columns, data.titles[positions]]


def ranked_frame(data: Interactions, items: Codes, scores: Floats) -> pl.DataFrame:
    return _ranks(len(items)).to_frame().hstack(item_columns(data, items, scores))


def ranked_users_frame(ids: Ids, users: Codes, scores: Floats) -> pl.DataFrame:
    return pl.DataFrame({"rank": _ranks(len(users)), "user": ids.values.gather(users), "score": scores})


def lists_frame(scorer: Scorer, ids: pl.Series, users: Codes, lists: Lists, *, explain: bool) -> pl.DataFrame:
    filled = lists.items >= 0
    items = lists.items[filled]
    if len(users) == 1:
        owners, ranks = ids.new_from_index(0, len(items)), _ranks(len(items))
        fallbacks = _FLAGS.new_from_index(int(lists.fallback[0]), len(items))
    else:
        rows, places = np.nonzero(filled)
        owners, ranks = ids.gather(rows), pl.Series("rank", places + 1)
        fallbacks = pl.Series("fallback", lists.fallback[rows])
    columns = [ranks, *item_columns(scorer.data, items, lists.scores[filled])]
    if scorer.rates and not scorer.lists_by_rating:
        pairs = Pairs(np.repeat(users, filled.sum(axis=1)), items)
        columns.append(pl.Series("prediction", clipped(scorer, scorer.predict(pairs))))
    columns.append(fallbacks)
    if explain:
        reasons = [
            reason
            for user, row, fallback in zip(users.tolist(), lists.items, lists.fallback, strict=True)
            for reason in _reasons(scorer, -1 if fallback else user, row[row >= 0])
        ]
        columns.append(pl.Series("because", reasons, pl.String))
    return owners.to_frame("user").hstack(columns)


def explanation_frame(scorer: Scorer, user: int, explanation: Explanation, n: int | None) -> pl.DataFrame:
    """The baseline, the user's items from the largest contribution down, and what is left. They add up to the score."""
    if n is not None and n != 0:
        check_length(n)
    history = scorer.histories
    rows = history.rows_of(max(user, 0))
    parts = np.asarray(explanation.contributions, np.float64)
    order = np.argsort(-np.abs(parts), kind="stable")[: np.count_nonzero(parts)]
    shown = order[:n]
    score = float(clipped(scorer, np.float32(explanation.score))) if scorer.lists_by_rating else explanation.score
    own: dict[str, Any] = {
        column.name: column for column in item_columns(scorer.data, history.item_codes[rows][shown], parts[shown])
    }
    own["rating" if history.kind == "ratings" else "count"] = history.values.exact(rows)[shown]
    own["contribution"] = own.pop("score")
    left = {
        "other items": parts[order[len(shown) :]].sum(),
        "remainder": explanation.score - explanation.baseline - parts.sum(),
        "clipped to the scale": score - explanation.score,
    }
    negligible = 1e-6 * max(abs(score), abs(explanation.baseline))
    left = {part: float(amount) for part, amount in left.items() if abs(amount) > negligible}
    items = pl.DataFrame(own).select(pl.lit("item").alias("part"), pl.all())
    schema = {"part": pl.String, "contribution": pl.Float64}
    baseline = pl.DataFrame([["baseline"], [float(explanation.baseline)]], schema, orient="col")
    rest = pl.DataFrame([list(left), list(left.values())], schema, orient="col")
    whole = pl.concat([baseline, items, rest], how="diagonal").select(items.columns)
    return whole.with_columns(score=pl.lit(score, pl.Float64), exact=pl.lit(bool(explanation.exact)))


def clipped(scorer: Scorer, predictions: Any) -> Any:
    return np.clip(predictions, *scorer.data.scale) if scorer.rates else predictions


@lru_cache(maxsize=16)
def _ranks(length: int) -> pl.Series:
    return pl.Series("rank", np.arange(1, length + 1))


def _reasons(scorer: Scorer, user: int, items: Codes) -> list[str]:
    if user < 0 or not len(items):
        return ["it is popular"] * len(items)
    history = scorer.histories
    rows = history.rows_of(user)
    own, values = history.item_codes[rows], history.values.exact(rows)
    ids, titles = scorer.data.items.text, scorer.data.titles
    liked, reasons = values >= scorer.data.liked_from, []
    for explanation in scorer.explain(user, items):
        parts = explanation.contributions
        # A disliked item can help a score too, but makes a puzzling reason where a liked one will do.
        helped = parts > 0
        shown = helped & liked if (helped & liked).any() else helped
        best = np.argsort(-parts * shown, kind="stable")[: min(_REASONS, int(shown.sum()))].tolist()
        names = [(titles[int(own[row])] if titles is not None else None) or ids[int(own[row])] for row in best]
        if history.kind == "ratings":
            listed = [f"{name}: {values[row]:g} ({parts[row]:+.2g})" for name, row in zip(names, best, strict=True)]
        else:
            listed = [f"{name} ({parts[row]:+.2g})" for name, row in zip(names, best, strict=True)]
        verb = "you rated" if history.kind == "ratings" else "you chose"
        reason = f"{verb} {'; '.join(listed)}{'' if explanation.exact else ' (approximate)'}"
        reasons.append(reason if best else "it does well with people in general")
    return reasons
