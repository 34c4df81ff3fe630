"""One loaded model, ready to answer: who is asking, which items may be shown, and the answers as plain values."""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import polars as pl

from penchant.arrays import Mask
from penchant.data.filters import allowed_items
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.data.titles import find_item, match_item, search_titles
from penchant.errors import DataError, PenchantError
from penchant.models import results
from penchant.models.lists import ListRules, best_of, make_lists
from penchant.models.recommender import Recommender
from penchant.serve.learning import absorbed_until, as_interactions
from penchant.serve.lookout import Standing
from penchant.serve.messages import Entry, Filters, ListOptions
from penchant.serve.store import Store

Answer = dict[str, Any]
Stock = frozenset[str] | None

_NOBODY = secrets.token_hex(16)
_PEOPLE_KEPT = 2048
_FILTERS_KEPT = 128


class UnknownError(PenchantError):
    """A question about a user or an item that the model does not know."""


@dataclass(frozen=True)
class Viewer:
    """The person whom an answer is for, and the recommender that knows them best."""

    recommender: Recommender
    user: str = _NOBODY
    unknown_items: tuple[str, ...] = ()

    @property
    def position(self) -> int:
        return self.recommender.scorer.histories.users.position(self.user)


class ServedModel:
    def __init__(self, recommender: Recommender, store: Store | None) -> None:
        self.recommender = recommender
        self.data = recommender.data
        self.loaded = time.time()
        self._mark = absorbed_until(recommender, store) if store else 0
        self._ids: list[str] = self.data.items.text.to_list()
        self._titles: list[str | None] | None = None if self.data.titles is None else self.data.titles.to_list()
        # Bound methods would make cycles, which would keep a replaced model in memory.
        self._shelf = lru_cache(_FILTERS_KEPT)(partial(_shelf, recommender))
        self._with_feedback: Callable[..., Viewer] = lru_cache(_PEOPLE_KEPT)(partial(_with_feedback, store))
        listing = recommender.scorer.for_lists()
        self._lister = recommender if listing is recommender.scorer else replace(recommender, scorer=listing)
        self._warm_up()

    def viewer(self, user: str, standing: Standing, *, lists_only: bool = False) -> Viewer:
        """The user as the model and the store together know them. Once erased, only the store is believed."""
        folding = self._lister if lists_only else self.recommender
        if standing.erased:
            return self._with_feedback(folding, user, standing, 0) if standing.fed else Viewer(self.recommender)
        if standing.fed > self._mark:
            return self._with_feedback(folding, user, standing, self._mark)
        return Viewer(self.recommender, user)

    def visitor(self, history: list[Entry], *, lists_only: bool = False) -> Viewer:
        """Someone known only by this history."""
        values: dict[str, float] = {}
        unknown = []
        for entry in history:
            value = np.nan if self._is_unrated(entry) else self.value_of(entry)
            if (position := match_item(self.data, entry.item)) < 0:
                unknown.append(entry.item)
                continue
            item = self._ids[position]
            values[item] = value + (values.get(item, 0) if self.data.kind == "implicit" else 0)
        if not values:
            return Viewer(self.recommender, unknown_items=tuple(unknown))
        guest = (self._lister if lists_only else self.recommender).for_history(values)
        return Viewer(guest, guest.scorer.histories.users.text[0], tuple(unknown))

    def value_of(self, entry: Entry) -> float:
        """An entry's rating or count. An item that is merely named is liked."""
        if self.data.kind == "implicit":
            return next(value for value in (entry.count, entry.rating, 1.0) if value is not None)
        low, high = self.data.scale
        if entry.count is not None:
            raise DataError(f"This model takes a rating from {low:g} to {high:g}, not a count.")
        if entry.rating is not None and not low <= entry.rating <= high:
            raise DataError(f"The rating {entry.rating:g} is off this model's scale, which is {low:g} to {high:g}.")
        return high if entry.rating is None else entry.rating

    def recommend(self, viewer: Viewer, options: ListOptions, stock: Stock) -> Answer:
        # What `Recommender.recommend` does, less the frame, which takes longer to make than the list.
        scorer, users = viewer.recommender.scorer, np.array([viewer.position], np.int32)
        rules = ListRules(options.n, self._allowed(options, stock), options.repeats, options.diversity)
        lists = make_lists(scorer, users, rules)
        entries = self._entries(lists.items[0].tolist(), lists.scores[0].tolist())
        added: dict[str, list[Any]] = {}
        if options.explain:
            frame = results.lists_frame(scorer, pl.Series([viewer.user]), users, lists, explain=True)
            added["because"] = frame["because"].to_list()
        if options.predict and scorer.rates:
            pairs = Pairs.grid(users, lists.items[0, : len(entries)])
            added["prediction"] = results.clipped(scorer, scorer.predict(pairs)).tolist()
        for name, column in added.items():
            for entry, value in zip(entries, column, strict=True):
                entry[name] = value
        answer = {"items": entries, "fallback": bool(lists.fallback[0])}
        return answer | {"unknown": viewer.unknown_items} if viewer.unknown_items else answer

    def predict(self, viewer: Viewer, items: list[str]) -> Answer:
        scorer = viewer.recommender.scorer
        pairs = scorer.masked(Pairs.grid(np.array([viewer.position]), self.data.items.find(items)))
        name, values = "prediction" if scorer.rates else "score", results.clipped(scorer, scorer.predict(pairs))
        rows = zip(items, values.tolist(), ((pairs.users < 0) | (pairs.items < 0)).tolist(), strict=True)
        return {"items": [{"item": item, name: value, "fallback": fallback} for item, value, fallback in rows]}

    def explain(self, viewer: Viewer, item: str, n: int) -> Answer:
        if viewer.position < 0 or not viewer.recommender.scorer.known_users[viewer.position]:
            raise UnknownError("The model has no history for this person, so there is nothing to explain.")
        frame = viewer.recommender.explain(viewer.user, self._ids[self._position(item)], n=n)
        parts = frame.drop("score", "exact").cast({"item": pl.String}).to_dicts()
        return {"score": frame["score"][0], "exact": frame["exact"][0], "parts": parts}

    def similar(self, item: str, filters: Filters, stock: Stock) -> Answer:
        position, scorer = self._position(item, listed=True), self.recommender.scorer
        if position >= len(self._ids) or not scorer.placed_items[position]:
            return self._similar_by_description(item, filters, stock)
        others = self._allowed(filters, stock) & (np.arange(len(self._ids)) != position)
        items, scores = best_of(scorer.similarities(position), filters.n, others)
        return {"items": self._entries(items.tolist(), scores.tolist())}

    def search(self, words: str, n: int) -> Answer:
        found = search_titles(self.data, words, n)
        return {"items": [{"item": self._ids[at], "title": self._titles and self._titles[at]} for at in found]}

    def _is_unrated(self, entry: Entry) -> bool:
        """Whether a history says of this item only that it was seen, by a null or by the data's own number for that."""
        is_null = entry.rating is None and "rating" in entry.model_fields_set
        return self.data.kind == "ratings" and (is_null or entry.rating in self.data.unrated_marks)

    def _similar_by_description(self, item: str, filters: Filters, stock: Stock) -> Answer:
        allow, deny = _split(self.data, filters.allow), _split(self.data, filters.deny)
        allowed = allow if stock is None else stock if allow is None else stock.intersection(allow)
        frame = self.recommender.similar(item, filters.n, allow=allowed, deny=deny, where=filters.where)
        return {"items": frame.drop("rank").cast({"item": pl.String}).to_dicts()}

    def _entries(self, items: list[int], scores: list[float]) -> list[Answer]:
        ids, titles = self._ids, self._titles
        listed = [(at, score) for at, score in zip(items, scores, strict=True) if at >= 0]
        if titles is None:
            return [{"item": ids[at], "score": score} for at, score in listed]
        return [{"item": ids[at], "score": score, "title": titles[at]} for at, score in listed]

    def _allowed(self, filters: Filters, stock: Stock) -> Mask:
        shelf = self._shelf(stock, tuple(filters.where or ()))
        if filters.allow is None and filters.deny is None:
            return shelf
        return shelf & allowed_items(self.data, _split(self.data, filters.allow), _split(self.data, filters.deny), None)

    def _position(self, item: str, *, listed: bool = False) -> int:
        if (position := match_item(self.data, item)) >= 0:
            return position
        try:
            return find_item(self.data, item, listed=listed)
        except DataError as error:
            raise UnknownError(str(error)) from None

    def _warm_up(self) -> None:
        """Compile the kernels and fill the caches that requests will need."""
        self.data.users.index()
        self.data.items.index()
        item = self._ids[int(self.data.item_counts.argmax())]
        member = Viewer(self.recommender, self.data.users.text[int(self.recommender.scorer.known_users.argmax())])
        history = [Entry.model_construct(item=item), Entry(item=_NOBODY)]
        visitor = self.visitor(history)
        self.recommend(self.visitor(history, lists_only=True), ListOptions(), None)
        now = self.data.time_span[1] if self.data.time_span else 0
        event = pl.DataFrame(
            {"user": member.user, "item": item, "rating": self.data.scale[1], "count": 1.0, "time": now}
        )
        fed = Viewer(self.recommender.fold_in(as_interactions(event, self.data), add_known=True), member.user)
        self.search(item, 1)
        for viewer in (member, visitor, fed, Viewer(self.recommender)):
            self.recommend(viewer, ListOptions(), None)
            self.predict(viewer, [item])
        with suppress(PenchantError):
            self.recommend(visitor, ListOptions(n=2, explain=True, diversity=0.5), None)
            self.explain(visitor, item, 1)


def _shelf(recommender: Recommender, stock: Stock, conditions: tuple[str, ...]) -> Mask:
    return recommender.scorer.placed_items & allowed_items(recommender.data, stock, None, conditions)


def _with_feedback(store: Store | None, recommender: Recommender, user: str, standing: Standing, after: int) -> Viewer:
    if store is None or (events := store.events_of(user, after)).is_empty():
        # The user was erased a moment ago.
        return Viewer(recommender)
    return Viewer(recommender.fold_in(as_interactions(events, recommender.data), add_known=not standing.erased), user)


def _split(data: Interactions, entries: list[str] | None) -> list[str] | None:
    """`10,40` names two items, unless it is the id of one."""
    if entries is None:
        return None
    return [item for entry in entries for item in ([entry] if data.items.position(entry) >= 0 else entry.split(","))]
