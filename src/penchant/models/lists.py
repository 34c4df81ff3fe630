"""Top-N lists in terms of positions: which items may appear, the fallback for strangers, and diversity."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from penchant.arrays import Codes, Floats, Mask
from penchant.errors import SettingError
from penchant.models.generic import top_by_scores
from penchant.models.scorer import Scorer
from penchant.sparse import Sparse

_CANDIDATES_PER_PLACE = 5
_SIMILARITIES_KEPT = 1 << 26


@dataclass(frozen=True)
class Lists:
    """A row for each user, best first, padded with -1."""

    items: Codes
    scores: Floats
    fallback: Mask
    """The users who got the popular list."""


@dataclass(frozen=True)
class ListRules:
    n: int
    allowed: Mask
    repeats: bool = False
    diversity: float = 0.0

    def __post_init__(self) -> None:
        check_length(self.n)
        if not 0 <= self.diversity <= 1:
            raise SettingError(f"diversity must be from 0 to 1, not {self.diversity}.")


def check_length(n: int) -> None:
    if not isinstance(n, int | np.integer) or n < 1:
        raise SettingError(f"n must be a whole number of at least 1, not {n!r}.")


def make_lists(scorer: Scorer, users: Codes, rules: ListRules) -> Lists:
    """Lists for users, of whom -1 and those with no history get the most liked items."""
    n = min(int(rules.n) * (_CANDIDATES_PER_PLACE if rules.diversity else 1), len(rules.allowed))
    known = scorer.known_users[users] & (users >= 0)
    if known.all():
        items, scores = scorer.top(users, n, rules.allowed, _skipped(scorer, users, rules))
        if scorer.lists_by_rating:
            low, high = scorer.data.scale
            np.minimum(np.maximum(scores, low, out=scores), high, out=scores)
    else:
        items, scores = _popular_lists(scorer, users, n, rules)
        if known.any():
            personal = make_lists(scorer, users[known], ListRules(n, rules.allowed, rules.repeats))
            items[known], scores[known] = personal.items, personal.scores
    if rules.diversity:
        places = _diverse_places(scorer, items, scores, rules)
        items, scores = np.take_along_axis(items, places, 1), np.take_along_axis(scores, places, 1)
    return Lists(items, scores, ~known)


def best_of(scores: Floats, n: int, allowed: Mask) -> tuple[Codes, Floats]:
    """The highest of one row of scores."""
    check_length(n)
    nothing = Sparse.empty(1, len(allowed))
    best, values = top_by_scores(
        lambda _: scores[None].copy(), np.zeros(1, np.int32), min(n, len(scores)), allowed, nothing
    )
    return best[best >= 0], values[best >= 0]


def _skipped(scorer: Scorer, users: Codes, rules: ListRules) -> Sparse:
    return Sparse.empty(len(users), len(rules.allowed)) if rules.repeats else scorer.histories.seen_by(users)


def _popular_lists(scorer: Scorer, users: Codes, n: int, rules: ListRules) -> tuple[Codes, Floats]:
    # A user with no history may still have returned something.
    skipped = _skipped(scorer, np.maximum(users, 0), rules)
    skipped = skipped.keep(np.repeat(users >= 0, skipped.counts))
    shares = scorer.data.liked_shares
    return top_by_scores(lambda block: np.tile(shares, (len(block), 1)), users, n, rules.allowed, skipped)


def _diverse_places(scorer: Scorer, items: Codes, scores: Floats, rules: ListRules) -> Codes:
    """Maximal marginal relevance: each place goes to the best candidate, less its likeness to those above."""
    rows = np.arange(len(items))
    taken = items < 0
    finite = np.where(taken, np.nan, scores)
    low, high = (reduce.reduce(finite, axis=1, keepdims=True) for reduce in (np.fmin, np.fmax))
    merit = np.where(taken, 0, (finite - low) / np.maximum(high - low, 1e-30))
    likeness = np.zeros_like(merit)
    places = np.empty((len(items), min(rules.n, items.shape[1])), np.int32)
    similarities = lru_cache(_SIMILARITIES_KEPT // len(rules.allowed))(scorer.similarities)
    padding = items.shape[1] - 1
    for place in range(places.shape[1]):
        value = np.where(taken, -np.inf, (1 - rules.diversity) * merit - rules.diversity * likeness)
        chosen = places[:, place] = np.where(taken.all(axis=1), padding, value.argmax(axis=1))
        taken[rows, chosen] = True
        placed = items[rows, chosen]
        if place + 1 < places.shape[1]:
            order = np.argsort(placed)
            for alike in np.split(order, np.flatnonzero(np.diff(placed[order])) + 1):
                if (item := int(placed[alike[0]])) >= 0:
                    likeness[alike] = np.maximum(likeness[alike], similarities(item)[items[alike]])
    return places
