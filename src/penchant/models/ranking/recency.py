"""Finding out how much more the latest rows should count, by holding some of them back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from penchant.arrays import Codes, Mask, gather_runs
from penchant.data.interactions import Interactions
from penchant.models.ranking.gains import LIST_LENGTH, is_clear_lead, list_gains
from penchant.models.ranking.preference import later_rows
from penchant.models.run import Run
from penchant.models.scorer import Scorer
from penchant.models.settings import setting
from penchant.sparse import Sparse

_RECENCIES = (0.0, 0.25, 0.5, 1.0)
_FEWEST_USERS, _MOST_USERS = 50, 4_000
_MOST_HISTORY_ROWS = 200_000
_LATEST_RATINGS = 5
_MOST_TRIAL_ROWS, _SAMPLED_RUNS = 1 << 20, 16


def recency_setting() -> Any:
    return setting(
        None,
        "How fast a user's earlier rows fade: one with n later rows counts (1 + n) ** -recency.",
        low=0,
        high=4,
        search=(0, 1.5),
    )


@dataclass(frozen=True)
class LatestRows:
    """Some users' last orders, or last few ratings, and the data or a bounded sample of it without them."""

    rest: Interactions
    users: Codes
    wanted: Sparse

    @classmethod
    def draw(cls, data: Interactions, rng: np.random.Generator) -> Self | None:
        """None without times, or with too few users to judge by."""
        if data.times is None:
            return None
        data = _sample(data)
        assert data.times is not None
        count = int(np.clip(_MOST_HISTORY_ROWS * len(data.users) / len(data), _MOST_USERS // 4, _MOST_USERS))
        users = np.sort(rng.permutation(np.flatnonzero(data.user_counts > 1))[:count]).astype(np.int32)
        starts, rows = gather_runs(data.starts, users)
        later, counts = later_rows(starts, data.times.codes[rows]), np.diff(starts)
        limits = np.minimum.reduceat(later, starts[:-1])
        if data.kind == "ratings":
            limits = np.maximum(limits, np.minimum(_LATEST_RATINGS, counts // 2) - 1)
        has_earlier = np.maximum.reduceat(later, starts[:-1]) > limits
        held = later <= np.repeat(np.where(has_earlier, limits, -1), counts)
        own = Sparse(starts, data.item_codes[rows].astype(np.uint32), data.values.floats(rows), len(data.items))
        wanted = own.keep(held & (own.values >= data.liked_from))
        judged = np.flatnonzero(wanted.counts)
        if len(judged) < _FEWEST_USERS:
            return None
        keep = np.ones(len(data), bool)
        keep[rows[held]] = False
        return cls(data.select(keep), users[judged], wanted.take(judged))

    def best(self, scorers: Sequence[Scorer], users: Codes, allowed: Mask) -> int:
        """Which scorer lists best. It is the first, unless another beats it by more than chance would."""
        seen = self.rest.seen_by(self.users)
        lists = [scorer.top(users, min(LIST_LENGTH, len(allowed)), allowed, seen)[0] for scorer in scorers]
        gains = np.array([list_gains(each, self.wanted) for each in lists])
        return int(np.argmax([leads.mean() * is_clear_lead(leads) for leads in gains - gains[0]]))


def with_chosen_recency[S: Scorer](
    data: Interactions, run: Run, fit: Callable[[Interactions], S], recency: float | None
) -> S:
    """What `fit` makes of the data, with this recency in its `preference`, or else with `chosen_recency`.

    The last call of `fit` gets `data` itself. Any other is a trial.
    """
    recency = chosen_recency(data, run, fit, recency)
    return _faded(fit(data), recency)


def chosen_recency(data: Interactions, run: Run, fit: Callable[[Interactions], Scorer], given: float | None) -> float:
    """Unless one is given, the recency with which a trial fit best lists the rows that were held back from it."""
    held = LatestRows.draw(data, run.rng(0, 0)) if given is None else None
    if held is None:
        return given if given and data.times else 0.0
    # A trial that is thrown away must leave no learning curve behind.
    points = len(run.curve)
    trial = fit(held.rest)
    del run.curve[points:]
    guests = trial.fold_in(held.rest.take_users(held.users))
    everyone = np.arange(len(held.users), dtype=np.int32)
    return _RECENCIES[held.best([_faded(guests, each) for each in _RECENCIES], everyone, trial.placed_items)]


def _sample(data: Interactions) -> Interactions:
    """All the rows, or on large data those of evenly spaced runs of users, which touch little of a mapped file."""
    data = replace(data, log=None)
    if len(data) <= _MOST_TRIAL_ROWS:
        return data
    firsts = np.arange(_SAMPLED_RUNS) * len(data) // _SAMPLED_RUNS
    runs = np.searchsorted(data.starts, np.column_stack([firsts, firsts + _MOST_TRIAL_ROWS // _SAMPLED_RUNS]))
    sample = data.take_users(np.concatenate([np.arange(first, last) for first, last in runs]))
    data.release(0, len(data.users))
    return sample


def _faded[S: Scorer](scorer: S, recency: float) -> S:
    if recency == (preference := scorer.preference).recency:  # type: ignore[attr-defined]
        return scorer
    changed = replace(scorer, preference=replace(preference, recency=recency))  # type: ignore[call-arg]
    return replace(changed, **changed.solve_users())
