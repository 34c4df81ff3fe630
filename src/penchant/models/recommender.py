"""A fitted model as its users see it: questions in their own ids, answers as Polars frames."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from penchant import storage
from penchant.arrays import Codes, Mask
from penchant.data.filters import Items, Where, allowed_items
from penchant.data.ids import id_text, one_or_several
from penchant.data.interactions import Interactions
from penchant.data.merging import combined, fingerprint, histories_among
from penchant.data.pairs import Pairs
from penchant.data.titles import find_item
from penchant.errors import DataError, SettingError
from penchant.files import PathLike
from penchant.models import results
from penchant.models.audience import audience_for
from penchant.models.baskets import Baskets
from penchant.models.generic import Explanation
from penchant.models.lists import ListRules, best_of, make_lists
from penchant.models.model import Model, setting_text
from penchant.models.run import Point
from penchant.models.scorer import Scorer
from penchant.records import Record, expect
from penchant.reporting import counted, notice, progress
from penchant.threads import spans, using_threads

if TYPE_CHECKING:
    from penchant.models.new_items import NewItems, Slots

_USERS_PER_BATCH = 1 << 14
_ROWS_PER_BATCH = 1 << 20


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Recommender(Record):
    """Read-only, and safe to share between threads. Ids compare as text, so `42` finds the user `"42"`."""

    model: Model
    scorer: Scorer
    seed: int = 0
    curve: tuple[Point, ...] = ()
    absorbed: tuple[str, ...] = ()
    """Fingerprints of the batches that updates have added."""
    marks: dict[str, Any] = field(default_factory=dict)
    """Plain values that other parts keep with the model, such as how much stored feedback it has absorbed."""

    def __repr__(self) -> str:
        return f"<Recommender: {self.model.label} on {repr(self.data).removeprefix('<Interactions: ')}"

    def _repr_html_(self) -> str:
        from penchant.notebook import as_html

        settings = {name: setting_text(value) for name, value in self.model.settings.items()}
        facts = {"settings": settings, "seed": self.seed} | self.details | {"learning_curve": self.learning_curve}
        return as_html(repr(self)[1:-1], facts)

    @property
    def data(self) -> Interactions:
        """What it was trained and updated on."""
        return self.scorer.data

    @property
    def rates(self) -> bool:
        """Whether `predict` gives a `prediction` on the rating scale, rather than a `score`."""
        return self.scorer.rates

    @property
    def learning_curve(self) -> pl.DataFrame:
        return pl.DataFrame(list(self.curve), infer_schema_length=None)

    @property
    def details(self) -> dict[str, Any]:
        """What training found, such as the members of a blend."""
        return self.scorer.details()

    def predict(self, pairs: Any, item: Any = None, *, interval: float | None = None) -> pl.DataFrame:
        """One row for each pair, in order. `fallback` marks those whose user or item is unknown.

        `pairs` is `Interactions`, a frame, a file, or a list of `(user, item)`; or give one user and one item.
        `interval=0.9` adds `lower` and `upper`, for the models that know them.
        """
        ids, asked = self._pairs([(pairs, item)] if item is not None else pairs)
        asked = self.scorer.masked(asked)
        with using_threads(None):
            predictions = results.clipped(self.scorer, self.scorer.predict(asked))
        columns = {"prediction" if self.rates else "score": predictions}
        if interval is not None:
            if not 0 < interval < 1:
                raise SettingError(f"interval must be between 0 and 1, such as 0.9, not {interval}.")
            if (bounds := self.scorer.intervals(asked, interval)) is None:
                raise SettingError(f"This {self.model.name} model gives no intervals. On ratings, bayes and auto do.")
            columns["lower"], columns["upper"] = (results.clipped(self.scorer, bound) for bound in bounds)
        return ids.hstack(pl.DataFrame(columns | {"fallback": (asked.users < 0) | (asked.items < 0)}))

    def recommend(
        self,
        user: Any = None,
        n: int = 10,
        *,
        history: Any = None,
        allow: Items | None = None,
        deny: Items | None = None,
        where: Where | None = None,
        repeats: bool = False,
        diversity: float = 0.0,
        new_items: int = 0,
        explain: bool = False,
    ) -> pl.DataFrame:
        """The best `n` unseen items for a user, a list of users, everyone, or the person with this `history`.

        An unknown user gets the most liked items, with `fallback` set. `where` takes conditions on the catalogue, such
        as `"genre=Comedy"` or `"year>=1990"`. `repeats` lets seen items in. `diversity`, from 0 to 1, trades score for
        items that differ from one another. `new_items` keeps the last places for described items that nobody has rated
        or chosen yet. `explain` adds a `because` column.
        """
        allowed, slots = self._allowed_with_slots(allow, deny, where, n, new_items)
        rules = ListRules(n, allowed, repeats, diversity)
        if history is not None:
            if user is not None:
                raise SettingError("Give a user or a history, not both.")
            guest = self.for_history(history)
            return guest._lists(guest.scorer.histories.users.values, np.zeros(1, np.int32), rules, slots, explain)
        ids, users = self._users(user)
        if len(users) == 1:
            return self._lists(ids, users, rules, slots, explain)
        return pl.concat(self._batches(ids, users, rules, slots, explain), rechunk=True)

    def recommend_batches(
        self,
        users: Any = None,
        n: int = 10,
        *,
        allow: Items | None = None,
        deny: Items | None = None,
        where: Where | None = None,
        repeats: bool = False,
        diversity: float = 0.0,
        new_items: int = 0,
        explain: bool = False,
    ) -> Iterator[pl.DataFrame]:
        """`recommend`, some thousands of users at a time, so that memory stays bounded."""
        allowed, slots = self._allowed_with_slots(allow, deny, where, n, new_items)
        rules = ListRules(n, allowed, repeats, diversity)
        return self._batches(*self._users(users), rules, slots, explain)

    def explain(self, user: Any = None, item: Any = None, *, history: Any = None, n: int | None = None) -> pl.DataFrame:
        """Why an item scores as it does in a user's list. The `contribution` column adds up to `score`.

        Each of the user's own items has a row, or the `n` that matter most. `exact` is false for an approximation.
        """
        scorer, position = self._person(user, history)
        pair = scorer.masked(Pairs.grid(np.array([position]), np.array([find_item(self.data, item)])))
        if pair.users[0] < 0 or pair.items[0] < 0:
            guess = float(scorer.predict(pair)[0])
            explanation = Explanation(guess, guess, np.zeros(0))
        else:
            (explanation,) = scorer.explain(int(pair.users[0]), pair.items)
        return results.explanation_frame(scorer, int(pair.users[0]), explanation, n)

    def similar(
        self,
        item: Any,
        n: int = 10,
        *,
        allow: Items | None = None,
        deny: Items | None = None,
        where: Where | None = None,
    ) -> pl.DataFrame:
        """The items most like this one, which is given by id or title. A new item goes by its description."""
        position = find_item(self.data, item, listed=True)
        if position >= len(self.data.items) or not self.scorer.placed_items[position]:
            return self._new_items.similar(position, n, allowed_items(self._new_items.data, allow, deny, where))
        allowed = self._allowed(allow, deny, where).copy()
        allowed[position] = False
        return results.ranked_frame(self.data, *best_of(self.scorer.similarities(position), n, allowed))

    def similar_users(self, user: Any = None, n: int = 10, *, history: Any = None) -> pl.DataFrame:
        """The training users most like this user, or like the person with this `history`."""
        scorer, position = self._person(user, history)
        similarities = scorer.user_similarities(position) if scorer.known_users[position] else None
        if similarities is None:
            raise SettingError(f"This {self.model.name} model cannot compare these users. Try user-knn.")
        return results.ranked_users_frame(self.data.users, *best_of(similarities, n, self.data.user_counts > 0))

    def bought_together(
        self,
        basket: Items,
        n: int = 10,
        *,
        allow: Items | None = None,
        deny: Items | None = None,
        where: Where | None = None,
    ) -> pl.DataFrame:
        """What most often shares an order with these items, beyond chance. Without orders, a user is one basket."""
        wanted = one_or_several(basket)
        scores = self._baskets.companion_scores(np.unique([find_item(self.data, item) for item in wanted]).astype(int))
        return results.ranked_frame(self.data, *best_of(scores, n, allowed_items(self.data, allow, deny, where)))

    def audience(self, item: Any, n: int = 10, *, repeats: bool = False) -> pl.DataFrame:
        """The users who are likeliest to want an item, among those who have not seen it."""
        best = audience_for(self.scorer, self._placed(item), n, repeats=repeats)
        return results.ranked_users_frame(self.scorer.histories.users, *best)

    def for_history(self, history: Any) -> Recommender:
        """A recommender whose only user is the person with this history: items and ratings, a list, or a file."""
        from penchant.data.histories import read_history

        return replace(self, scorer=self.scorer.fold_in(read_history(history, self.data)))

    def fold_in(self, people: Any, *, add_known: bool = False) -> Recommender:
        """A recommender for just the users in this data, without training. `add_known` adds what it has of them."""
        histories = histories_among(self.data, self._like_data(people), add_known=add_known)
        return replace(self, scorer=self.scorer.fold_in(histories))

    def update(self, new: Any, *, threads: int | None = None) -> Recommender:
        """A recommender that has these rows too. Their users and any new items are solved; the rest stays frozen."""
        if self.scorer.guests is not None:
            raise DataError("Update the trained model, not one that was made for folded-in people.")
        new = self._like_data(new)
        batch = fingerprint(new)
        # Timed purchases are matched line by line. Untimed ones can only be recognised as a whole batch.
        if self.data.kind == "implicit" and batch in (*self.absorbed, fingerprint(self.data)):
            notice(f"The model already holds this batch of {counted(len(new), 'row')}, so nothing was added.")
            return self
        with using_threads(threads):
            data, touched = combined(self.data, new)
            had_rows = np.pad(self.data.item_counts > 0, (0, len(data.items) - len(self.data.items)))
            new_items = np.flatnonzero((data.item_counts > 0) & ~had_rows).astype(np.int32)
            scorer = self.scorer.updated(data, touched, new_items)
        scorer.check()
        return replace(self, scorer=scorer, absorbed=(*self.absorbed, batch))

    def export(self, folder: PathLike, *, neighbours: int = 20) -> list[Path]:
        """Write each item's neighbours, and any vectors, as Parquet files. Returns their paths."""
        from penchant.models.export import export

        return export(self.scorer, folder, neighbours)

    def save(self, path: PathLike) -> None:
        """Write one file that answers as this object does. It replaces any earlier one only once it is whole."""
        storage.save(self, path, holds="model")

    def check(self) -> None:
        expect(isinstance(self.model, Model) and isinstance(self.scorer, Scorer), "it holds no trained model")

    @cached_property
    def _baskets(self) -> Baskets:
        return Baskets(self.data)

    @cached_property
    def _new_items(self) -> NewItems:
        from penchant.models.new_items import NewItems

        return NewItems.of(self.data)

    def _like_data(self, source: Any) -> Interactions:
        from penchant.data.read import options_like, read

        data = source if isinstance(source, Interactions) else read(source, **options_like(self.data))
        if data.kind != self.data.kind:
            raise DataError(f"The model holds {self.data.kind} data, but the new rows were read as {data.kind}.")
        return data

    def _pairs(self, source: Any) -> tuple[pl.DataFrame, Pairs]:
        from penchant.data.read import read_pairs

        histories = self.scorer.histories
        if isinstance(source, Interactions):
            return source.to_frame().select("user", "item"), Pairs.of(source, within=histories)
        table = read_pairs(source)
        times = None
        if "time" in table.columns and self.data.time_span:
            times = table["time"].fill_null(self.data.time_span[1]).to_numpy(writable=True)
        return table.select("user", "item"), Pairs(
            histories.users.find(table["user"]), histories.items.find(table["item"]), times
        )

    def _users(self, wanted: Any) -> tuple[pl.Series, Codes]:
        known = self.scorer.histories.users
        if wanted is None:
            users = np.flatnonzero(self.scorer.known_users).astype(np.int32)
            return known.values.gather(users), users
        if isinstance(wanted, str) or not isinstance(wanted, Iterable):
            if (position := known.position(wanted)) >= 0:
                return known.values.slice(position, 1), np.array([position], np.int32)
            wanted = [wanted]
        texts = pl.Series([id_text(user) for user in wanted], dtype=pl.String)
        return known.in_own_type(texts), known.find(texts)

    def _person(self, user: Any, history: Any) -> tuple[Scorer, int]:
        if history is not None:
            return self.for_history(history).scorer, 0
        position = self.scorer.histories.users.position(user)
        if position < 0 or not self.scorer.known_users[position]:
            raise DataError(f"The model has no history for user {id_text(user)!r}.")
        return self.scorer, position

    def _allowed(self, allow: Items | None, deny: Items | None, where: Where | None) -> Mask:
        if allow is None and deny is None and where is None:
            return self.scorer.placed_items
        return self.scorer.placed_items & allowed_items(self.data, allow, deny, where)

    def _allowed_with_slots(
        self, allow: Items | None, deny: Items | None, where: Where | None, n: int, new_items: int
    ) -> tuple[Mask, Slots | None]:
        if not new_items:
            return self._allowed(allow, deny, where), None
        slots = self._new_items.slots(new_items, n, allow, deny, where)
        return self.scorer.placed_items & slots.allowed[: len(self.data.items)], slots

    def _placed(self, item: Any) -> int:
        position = find_item(self.data, item)
        if not self.scorer.placed_items[position]:
            raise DataError(f"Nobody has rated or chosen item {id_text(item)!r}, so the model knows nothing of it.")
        return position

    def _lists(
        self, ids: pl.Series, users: Codes, rules: ListRules, slots: Slots | None, explain: bool
    ) -> pl.DataFrame:
        if slots:
            return slots.lists_frame(self.scorer, ids, users, rules, explain)
        return results.lists_frame(self.scorer, ids, users, make_lists(self.scorer, users, rules), explain=explain)

    def _batches(
        self, ids: pl.Series, users: Codes, rules: ListRules, slots: Slots | None, explain: bool
    ) -> Iterator[pl.DataFrame]:
        size = max(1, min(_USERS_PER_BATCH, _ROWS_PER_BATCH // min(rules.n, len(rules.allowed))))
        with progress("recommending", len(users)) as advance:
            for first, last in spans(len(users), 64 if explain else size) or [(0, 0)]:
                with using_threads(None):
                    batch = self._lists(ids[first:last], users[first:last], rules, slots, explain)
                if len(users) > size:
                    self.scorer.histories.release(0, len(self.scorer.histories.users))
                yield batch
                advance(last - first)


def load(path: PathLike) -> Recommender:
    """Open a saved model. Its arrays are mapped from the file, so processes that load it share them."""
    return storage.load(path, Recommender, holds="model")
