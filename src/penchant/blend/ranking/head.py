"""Training the ranking head: members without the probe, a ranker on the probe, and then members on everything."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from penchant.blend.needs import fits
from penchant.blend.plan import Effort, ProbeKind
from penchant.blend.ranking.members import Seat, seats_for, train_panel
from penchant.blend.ranking.probe import HeldPicks
from penchant.blend.ranking.scorer import RankingHead
from penchant.blend.ranking.specialists import Repeats
from penchant.blend.ranking.teaching import Teaching, taught_head, untaught_head
from penchant.blend.stacking import completed
from penchant.data.interactions import Interactions
from penchant.models.run import Run, memory_budget
from penchant.reporting import progress, remark

_TEACHING = {
    "fast": Teaching(1_600, 1, 250),
    "normal": Teaching(6_000, 2, 1_200, rounds=3),
    "best": Teaching(12_000, 4, 2_400, rounds=4),
}
_MOST_ROWS = {"fast": 12_000_000, "normal": 40_000_000, "best": 40_000_000}
_BYTES_PER_ROW = 160
_FEWEST_USERS = 100
_NEGLIGIBLE_SHARE = 0.01
_NOBODY = np.empty(0, np.int32)


def train_ranking_head(
    data: Interactions, run: Run, *, probe: ProbeKind, effort: Effort, choices: dict[str, Any] | None = None
) -> RankingHead:
    """A scorer of what each user will pick and like. `choices` are an earlier head's, whose members it then takes."""
    share = min(_MOST_ROWS[effort], memory_budget() / _BYTES_PER_ROW) / max(len(data), len(data.log or ()))
    sample = data
    if share < 1:
        sample = data.take_users(np.sort(run.rng(1).permutation(len(data.users))[: int(len(data.users) * share) + 1]))
        remark(f"Lists are learned from {len(sample.users):,} of the users, by members that need no vector for each.")
    seats = {name: seat for name, seat in seats_for(sample, effort).items() if sample is data or not seat.keeps_users}
    seats = {name: seat for name, seat in seats.items() if name in (choices or {}).get("members", ())} or seats
    head = _train(sample, run, _affordable(seats, sample), probe, _TEACHING[effort].suited_to(sample))
    return head if sample is data else head.updated(data, _NOBODY, _NOBODY)


def _affordable(seats: dict[str, Seat], data: Interactions) -> dict[str, Seat]:
    """Those that fit in memory. If none of them could retrieve new items, the first member's refusal ends the fit."""
    fitting = {name: seat for name, seat in seats.items() if fits(seat.model, data)}
    return fitting if any(seat.vote and name != Repeats.name for name, seat in fitting.items()) else seats


def _train(data: Interactions, run: Run, seats: dict[str, Seat], probe: ProbeKind, teaching: Teaching) -> RankingHead:
    kind, new, again = _held_picks(data, run, probe, teaching.users) or (None, None, None)
    if again is None or len(again.users) < _FEWEST_USERS:
        seats = {name: seat for name, seat in seats.items() if name != Repeats.name}
    if new is None or again is None:
        return untaught_head(train_panel(data, run, {name: seat for name, seat in seats.items() if seat.vote}))
    count = min(teaching.users // len(new.users), teaching.rounds) if kind == "random" else 1
    further = (HeldPicks.draw(data, "random", teaching.users, run.rng(2, draw)).parted() for draw in range(1, count))
    rounds = (
        (train_panel(picks.rest, run, seats), picks, repeats if Repeats.name in seats else repeats.take(_NOBODY))
        for picks, repeats in chain([(new, again)], further)
    )
    with progress("learning to rank"):
        head = taught_head(rounds, run, teaching)
    if data.log is None and len(data) - len(new.rest) < _NEGLIGIBLE_SHARE * len(data):
        return completed(head, data)
    return replace(head, data=data, panel=train_panel(data, run, seats))


def _held_picks(
    data: Interactions, run: Run, probe: ProbeKind, most_users: int
) -> tuple[str, HeldPicks, HeldPicks] | None:
    """The kind, new picks and repeats. They are drawn at random where too few users have anything later to hold out."""
    if np.count_nonzero(data.user_counts > 1) >= _FEWEST_USERS:
        for kind in dict.fromkeys((probe, "random")):
            new, again = HeldPicks.draw(data, kind, most_users, run.rng(2)).parted()
            if len(new.users) >= _FEWEST_USERS:
                return kind, new, again
    return None
