"""What training yields: learned arrays, and the scoring that uses them. It works in positions and never sees an id."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from penchant.arrays import Array, Codes, Floats, Mask
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.models import generic
from penchant.models.biases import Biases, solve_biases
from penchant.models.generic import Explanation
from penchant.records import Layout, Record, expect, layouts, stored_fields
from penchant.sparse import Sparse

Changes = dict[str, Any]


class derived[T]:
    """Like `cached_property`, for what does not depend on who is scored. Folding in does not compute it again."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, scorer: Scorer, owner: type | None = None) -> T:
        if scorer is None:
            return self
        if self not in scorer._derived:
            scorer._derived[self] = self._compute(scorer)
        return scorer._derived[self]  # type: ignore[no-any-return]


@dataclass(frozen=True, kw_only=True)
class Scorer(Record):
    """Subclass it with the learned arrays as declared fields (see `records`), and `predict_known`.

    Three axis names have a meaning. `items` is the items. `users` is the people being scored: the training users, or
    guests after `fold_in`. `crowd` is always the training users. Arrays grow along them in an update, and an array
    whose first axis is `users` is what `solve_users` supplies. A field may also hold a scorer, or a tuple of them.
    """

    data: Interactions = field(repr=False)
    guests: Interactions | None = field(default=None, repr=False)
    _derived: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    ranks_only: ClassVar[bool] = False
    """Its scores order items, and are not ratings."""

    # What an author writes.

    def predict_known(self, pairs: Pairs) -> Floats:
        """Unclipped predictions, or a ranker's scores, for users and items that exist. Pairs come in any order."""
        raise NotImplementedError

    def solve_users(self) -> Changes:
        """The fields with a `users` axis, worked out from `histories` with everything else frozen."""
        return {}

    def solve_items(self, new_items: Codes) -> Changes:
        """Changed copies of the fields that place items which have just received their first rows."""
        return {}

    # What an author may do faster or more exactly.

    def scores(self, users: Codes) -> Floats:
        """A new array with a row of list scores for each user, over all items, at the last time seen."""
        return self.predict_known(Pairs.grid(users, np.arange(len(self.data.items)))).reshape(len(users), -1)

    def top(self, users: Codes, n: int, allowed: Mask, skipped: Sparse) -> tuple[Codes, Floats]:
        """Each user's best `n` allowed items outside their row of `skipped`, padded with -1, and their scores."""
        return generic.top_by_scores(self.scores, users, n, allowed, skipped)

    def list_scores(self, users: Codes, item: int) -> Floats:
        """One item's list score for each user."""
        return self.predict_known(Pairs.grid(users, np.array([item])))

    def explain(self, user: int, items: Codes) -> list[Explanation]:
        """Each item's list score, taken apart."""
        return generic.explain_by_leaving_out(self, user, items)

    def similarities(self, item: int) -> Floats:
        """How alike each item is to this one. Minus infinity leaves an item out."""
        return generic.similarities_in_data(self, item)

    def user_similarities(self, user: int) -> Floats | None:
        """How alike each training user is to this one, if the model knows. The user's own is minus infinity."""
        return None

    def predict_unknown(self, pairs: Pairs) -> Floats:
        """Fallbacks for pairs whose user or item is -1."""
        if not self.rates:
            return np.zeros(len(pairs), np.float32)
        biases = self.fallback
        if self.guests is not None:
            users = solve_biases(self.guests.by_user, biases.mean, biases.items, biases.user_penalty)
            biases = replace(biases, users=users)
        return biases.predict(pairs)

    def intervals(self, pairs: Pairs, level: float) -> tuple[Floats, Floats] | None:
        """Bounds that hold this share of true ratings, if the model knows them. Users and items may be -1."""
        return None

    def vectors(self) -> tuple[Floats, Floats] | None:
        """User and item vectors, for export and plots, if the model has them."""
        return None

    def details(self) -> dict[str, Any]:
        """Findings to show after training and in `inspect`: plain values and Polars frames, by name."""
        return {}

    def for_lists(self) -> Scorer:
        """One that makes the same lists, and may fold in sooner because it predicts nothing else."""
        return self

    @derived
    def placed_items(self) -> Mask:
        """The items that it can score. The rest get fallbacks, and stay out of lists."""
        return self.data.item_counts > 0

    @property
    def rates(self) -> bool:
        """Whether `predict` gives ratings."""
        return self.data.kind == "ratings" and not self.ranks_only

    @property
    def lists_by_rating(self) -> bool:
        """Whether list scores are the predicted ratings."""
        return self.rates

    # What every model gets.

    @property
    def histories(self) -> Interactions:
        """The rows of the people being scored."""
        return self.data if self.guests is None else self.guests

    @cached_property
    def known_users(self) -> Mask:
        counts, unrated = self.histories.user_counts, self.histories.unrated
        return counts > 0 if unrated is None or self.data.kind == "implicit" else counts + unrated.counts > 0

    @derived
    def fallback(self) -> Biases:
        return Biases.fit(self.data)

    def masked(self, pairs: Pairs) -> Pairs:
        """The pairs, with -1 for each user who has no history and each item that is not placed."""
        users = np.where(self.known_users[pairs.users], pairs.users, np.int32(-1))
        return Pairs(users, np.where(self.placed_items[pairs.items], pairs.items, np.int32(-1)), pairs.times)

    def predict(self, pairs: Pairs) -> Floats:
        """Unclipped predictions for any pairs."""
        pairs = self.masked(pairs)
        known = (pairs.users >= 0) & (pairs.items >= 0)
        if len(pairs) and known.all():
            return self.predict_known(pairs)
        predictions = np.empty(len(pairs), np.float32)
        for chosen, predict in ((known, self.predict_known), (~known, self.predict_unknown)):
            if chosen.any():
                predictions[chosen] = predict(pairs.take(chosen))
        return predictions

    def fold_in(self, histories: Interactions) -> Self:
        """A scorer whose users are those of `histories`, which must have the same items as `data`."""
        blanks = {name: _blank(getattr(self, name), each, len(histories.users)) for name, each in self._user_fields()}
        guest = self._sharing(guests=histories, **blanks, **self._parts(lambda part: part.fold_in(histories)))
        solved = guest.solve_users()
        return guest._sharing(**solved) if solved else guest

    def updated(self, data: Interactions, touched: Codes, new_items: Codes) -> Self:
        """A scorer for data that extends this one's, with the touched users and new items solved and the rest kept."""
        sizes = _sizes(data, data)
        grown: Changes = {name: _grown(getattr(self, name), layout, sizes) for name, layout in layouts(type(self))}
        # A touched user with no rows left has been erased, and what was learned of them goes too.
        if len(erased := touched[data.user_counts[touched] == 0]):
            for name, layout in layouts(type(self)):
                if layout.axes[:1] == ("crowd",):
                    grown[name] = _with_rows(grown[name], erased, _blank(grown[name], layout, len(erased)))
        parts = self._parts(lambda part: part.updated(data, touched, new_items))
        scorer = replace(self, data=data, **grown, **parts)._with_solved(touched)
        if len(new_items) and (placed := scorer.solve_items(new_items)):
            scorer = replace(scorer, **placed)._with_solved(touched)
        return scorer

    def sizes(self) -> dict[str, int]:
        return _sizes(self.data, self.histories)

    def check(self) -> None:
        super().check()
        expect(len(self.histories.items) == len(self.data.items), "the guests' items differ from the data's")
        self._parts(
            lambda part: expect(part.sizes().items() >= _sizes(self.data, self.histories).items(), "a part differs")
        )

    def _with_solved(self, users: Codes) -> Self:
        if not len(users) or not self._user_fields():
            return self
        solved = self.fold_in(self.data.take_users(users))
        rows = {name: _with_rows(getattr(self, name), users, getattr(solved, name)) for name, _ in self._user_fields()}
        return self._sharing(**rows)

    def _sharing(self, **changes: Any) -> Self:
        changed = replace(self, **changes)
        object.__setattr__(changed, "_derived", self._derived)
        return changed

    def _user_fields(self) -> list[tuple[str, Layout]]:
        return [(name, layout) for name, layout in layouts(type(self)) if layout.axes[:1] == ("users",)]

    def _parts(self, change: Callable[[Scorer], Any]) -> Changes:
        changes: Changes = {}
        for name in stored_fields(type(self)):
            value = getattr(self, name)
            if isinstance(value, Scorer):
                changes[name] = change(value)
            elif isinstance(value, tuple) and value and isinstance(value[0], Scorer):
                changes[name] = tuple(map(change, value))
        return changes


def _sizes(data: Interactions, histories: Interactions) -> dict[str, int]:
    return {"users": len(histories.users), "crowd": len(data.users), "items": len(data.items)}


def _blank(value: Array | Sparse, layout: Layout, users: int) -> Array | Sparse:
    if isinstance(value, Sparse):
        return Sparse.empty(users, value.width)
    return np.full((users, *value.shape[1:]), layout.fill, value.dtype)


def _grown(value: Array | Sparse, layout: Layout, sizes: dict[str, int]) -> Array | Sparse:
    shape = tuple(sizes.get(str(axis), length) for axis, length in zip(layout.axes, value.shape, strict=True))
    if shape == value.shape:
        return value
    if isinstance(value, Sparse):
        return value.grown(*shape)
    return np.pad(
        value, [(0, new - old) for new, old in zip(shape, value.shape, strict=True)], constant_values=layout.fill
    )


def _with_rows(value: Any, rows: Codes, replacements: Any) -> Any:
    if isinstance(value, Sparse):
        return value.with_rows(rows, replacements)
    changed = value.copy()
    changed[rows] = replacements
    return changed
