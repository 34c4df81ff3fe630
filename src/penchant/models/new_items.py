"""Items that nobody has rated or chosen yet, placed by their descriptions: their neighbours, and slots in lists."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from penchant.arrays import Codes, Floats, Mask
from penchant.data.filters import Items, Where, allowed_items
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.data.titles import titles_of, with_catalogue
from penchant.errors import DataError, SettingError
from penchant.models import results
from penchant.models.generic import top_by_scores
from penchant.models.lists import ListRules, Lists, best_of, check_length, make_lists
from penchant.models.scorer import Scorer
from penchant.reporting import notice
from penchant.sparse import Sparse
from penchant.text.items import item_space
from penchant.text.spaces import Space


@dataclass(frozen=True)
class NewItems:
    """Positions are those of `data`, where the model's items are followed by those that only the catalogue has."""

    data: Interactions
    space: Space | None

    @classmethod
    def of(cls, data: Interactions) -> Self:
        whole = with_catalogue(data)
        return cls(whole, item_space(whole.item_details))

    @cached_property
    def described(self) -> Mask:
        return self.space.counts.counts > 0 if self.space else np.zeros(len(self.data.items), bool)

    @cached_property
    def placed(self) -> Mask:
        """The new items that a description places."""
        return np.asarray(self.described & (self.data.item_counts == 0), bool)

    def similar(self, item: int, n: int, allowed: Mask) -> pl.DataFrame:
        if self.space is None or not self.described[item]:
            raise DataError(
                f"Nobody has rated or chosen item {titles_of(self.data).name(item)}, and it has no description that "
                "shares a word with another, so the model knows nothing of it."
            )
        scores = self.space.scores(self.space.counts.take(np.array([item])))[0]
        allowed = allowed & self.described
        allowed[item] = False
        return results.ranked_frame(self.data, *best_of(scores, n, allowed))

    def slots(self, count: int, n: int, allow: Items | None, deny: Items | None, where: Where | None) -> Slots:
        check_length(n)
        if not isinstance(count, int | np.integer) or not 0 <= count <= n:
            raise SettingError(f"new_items must be a whole number from 0 to n, which is {n}, not {count!r}.")
        if not self.placed.any():
            notice(
                "No slot goes to a new item: the catalogue (--items) describes none that nobody has rated or chosen."
            )
        return Slots(self, count, allowed_items(self.data, allow, deny, where))

    def matches(self, tastes: Sparse, among: Codes) -> Floats:
        """The mean cosine between each of some items and each row's items, by their weights."""
        assert self.space is not None
        totals = np.bincount(tastes.rows, np.abs(tastes.values), tastes.shape[0])
        shares = tastes.with_values(tastes.values / np.repeat(np.maximum(totals, 1e-30), tastes.counts))
        return self.space.likeness(shares.to_scipy(), among)

    def tastes(self, scorer: Scorer, users: Codes) -> Sparse:
        """How much each user's items speak for things like them. A stranger is given everyone's liking."""
        known = scorer.known_users[users] & (users >= 0)
        distinct, places = np.unique(users[known], return_inverse=True)
        own = scorer.histories.take_users(distinct).by_user if len(distinct) else Sparse.empty(0, 0)
        low, high = scorer.data.scale
        if scorer.data.kind == "implicit" or low == high:
            own = own.with_values(np.ones(len(own.values)))
        else:
            # Halfway between the middle of the scale and the usual rating, so that faint praise counts for little.
            own = own.with_values(own.values - (scorer.data.mean + (low + high) / 2) / 2)
        shares = scorer.data.liked_shares
        best = np.sort(np.argsort(-shares, kind="stable")[:100])
        everyone = Sparse.from_entries(0 * best, best, shares[best], (1, len(self.data.items)))
        rows = np.full(len(users), len(distinct))
        rows[known] = places
        return own.stacked(everyone).take(rows)


@dataclass(frozen=True)
class Slots:
    """The last places of each list, kept for new items. Those that they cannot fill go back to the rest."""

    items: NewItems
    count: int
    allowed: Mask
    """Over all of `items.data`."""

    def lists_frame(
        self, scorer: Scorer, ids: pl.Series, users: Codes, rules: ListRules, explain: bool
    ) -> pl.DataFrame:
        """As `results.lists_frame`, with a column `new`."""
        known = len(rules.allowed)
        candidates = self.allowed & self.items.placed
        by_model = scorer.lists_by_rating and not candidates[known:].any() and rules.allowed[candidates[:known]].all()
        if by_model:
            new = make_lists(scorer, users, ListRules(self.count, candidates[:known], rules.repeats))
        else:
            new = self._by_description(scorer, users, candidates, rules.repeats)
        usual = make_lists(scorer, users, replace(rules, allowed=rules.allowed & ~candidates[:known]))
        room = min(int(rules.n), len(candidates)) - (new.items >= 0).sum(axis=1, keepdims=True)
        usual = replace(usual, items=np.where(np.arange(usual.items.shape[1]) < room, usual.items, np.int32(-1)))
        first = results.lists_frame(scorer, ids, users, usual, explain=explain)
        rows, places = np.nonzero(new.items >= 0)
        items = new.items[rows, places]
        columns = {"user": ids.gather(rows), "rank": (usual.items >= 0).sum(axis=1)[rows] + places + 1}
        last = pl.DataFrame(columns).hstack(results.item_columns(self.items.data, items, new.scores[rows, places]))
        last = last.with_columns(fallback=pl.Series(usual.fallback[rows]))
        if "prediction" in first.columns:
            pairs = Pairs(users[rows], np.where(items < known, items, np.int32(-1)))
            last = last.with_columns(prediction=pl.Series(results.clipped(scorer, scorer.predict(pairs))))
        if explain:
            last = last.with_columns(because=pl.Series(self._reasons(scorer, users[rows], items), dtype=pl.String))
        both = pl.concat([first.with_columns(new=False), last.with_columns(new=True)], how="diagonal_relaxed")
        return both[np.argsort(np.r_[np.nonzero(usual.items >= 0)[0], rows], kind="stable")]

    def _by_description(self, scorer: Scorer, users: Codes, candidates: Mask, repeats: bool) -> Lists:
        among = np.flatnonzero(candidates).astype(np.int32)
        if not len(among):
            return Lists(np.zeros((len(users), 0), np.int32), np.zeros((len(users), 0), np.float32), users < 0)
        tastes, seen = self.items.tastes(scorer, users), scorer.histories.seen_by(np.maximum(users, 0))
        seen = seen.keep(np.repeat((users >= 0) & (not repeats), seen.counts) & candidates[seen.columns])
        seen = Sparse(seen.starts, np.searchsorted(among, seen.columns).astype(np.uint32), seen.values, len(among))
        best, scores = top_by_scores(
            lambda rows: self.items.matches(tastes.take(rows), among),
            np.arange(len(users), dtype=np.int32),
            min(self.count, len(among)),
            np.ones(len(among), bool),
            seen,
        )
        return Lists(np.where(best >= 0, among[best], np.int32(-1)), scores, users < 0)

    def _reasons(self, scorer: Scorer, users: Codes, items: Codes) -> list[str]:
        tastes, data, reasons = self.items.tastes(scorer, users), self.items.data, []
        for row, item in enumerate(items):
            own, weights = tastes.row(row)
            alone = Sparse.from_entries(np.zeros(1, int), item[None], np.ones(1), (1, len(data.items)))
            parts = self.items.matches(alone, own.astype(np.int32))[0] * weights
            if parts.max(initial=0) <= 0:
                reasons.append("it is new")
                continue
            nearest = int(own[parts.argmax()])
            name = (data.titles[nearest] if data.titles is not None else None) or data.items.text[nearest]
            reasons.append(f"it is new, and is described like {name}")
        return reasons
