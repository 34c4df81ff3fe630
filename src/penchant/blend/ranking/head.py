"""Training the ranking head: members without the probe, a ranker on the probe, and then members on everything."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from penchant.arrays import Array, Doubles
from penchant.blend.efforts import Effort
from penchant.blend.probes import ProbeKind
from penchant.blend.ranking.members import Seat, seats_for, train_panel
from penchant.blend.ranking.network import RankingNetwork
from penchant.blend.ranking.panel import Panel
from penchant.blend.ranking.probe import HeldPicks, Lessons, scaling_for
from penchant.blend.ranking.scorer import RankingHead
from penchant.blend.ranking.specialists import Repeats
from penchant.data.interactions import Interactions
from penchant.models.ranking.popular import PopularityScorer
from penchant.models.ranking.recency import LIST_LENGTH, is_clear_lead, list_gains
from penchant.models.run import Run, memory_budget
from penchant.reporting import progress, remark
from penchant.threads import parallel_map

_MOST_ROWS, _BYTES_PER_ROW = 16_000_000, 120
_FEWEST_USERS = 100
_JUDGED_SHARE = 0.25
_NEGLIGIBLE_SHARE = 0.01
_UNITS = 32
_NOBODY = np.empty(0, np.int32)


@dataclass(frozen=True)
class _Budget:
    users: int
    networks: int
    steps: int


_BUDGETS = {"fast": _Budget(1_600, 1, 250), "normal": _Budget(6_000, 2, 1_200), "best": _Budget(12_000, 4, 2_400)}


def train_ranking_head(
    data: Interactions, run: Run, *, probe: ProbeKind, effort: Effort, choices: dict[str, Any] | None = None
) -> RankingHead:
    """A scorer of what each user will pick and like. `choices` are an earlier head's, whose members it then takes."""
    seats = seats_for(data, effort)
    seats = {name: seat for name, seat in seats.items() if name in (choices or {}).get("members", ())} or seats
    most_rows = min(_MOST_ROWS, memory_budget() / _BYTES_PER_ROW)
    if len(data) <= most_rows:
        return _train(data, run, seats, probe, _BUDGETS[effort])
    users = np.sort(run.rng(1).permutation(len(data.users))[: int(len(data.users) * most_rows / len(data)) + 1])
    remark(f"Lists are learned from {len(users):,} of the users, and without the members that keep a vector for each.")
    light = {name: seat for name, seat in seats.items() if not seat.keeps_users}
    return _train(data.take_users(users), run, light, probe, _BUDGETS[effort]).updated(data, _NOBODY, _NOBODY)


def _train(data: Interactions, run: Run, seats: dict[str, Seat], probe: ProbeKind, budget: _Budget) -> RankingHead:
    if np.count_nonzero(data.user_counts > 1) < _FEWEST_USERS:
        return _untaught(data, run, seats)
    held = HeldPicks.draw(data, probe, budget.users, run.rng(2))
    new, again = held.parted()
    if len(new.users) < _FEWEST_USERS:
        return _untaught(data, run, seats)
    repeats = len(again.users) >= _FEWEST_USERS and Repeats.name in seats
    seats = {name: seat for name, seat in seats.items() if repeats or name != Repeats.name}
    panel = train_panel(held.rest, run.child("lists"), seats)
    with progress("learning to rank"):
        head = _taught(panel, new, again if repeats else None, run, budget)
    if len(data) - len(held.rest) < _NEGLIGIBLE_SHARE * len(data) and data.log is None:
        placed = np.flatnonzero((data.item_counts > 0) & ~panel.placed_items).astype(np.int32)
        return head.updated(data, np.flatnonzero(data.user_counts != held.rest.user_counts).astype(np.int32), placed)
    return replace(head, data=data, panel=train_panel(data, run, seats))


def _untaught(data: Interactions, run: Run, seats: dict[str, Seat]) -> RankingHead:
    """With too few users to learn from or to judge by, the members' votes order the list."""
    panel = train_panel(data, run, {name: seat for name, seat in seats.items() if seat.vote and name != Repeats.name})
    weights = np.zeros(panel.width)
    weights[[place.start + view for place, view in zip(panel.places, panel.lead_views, strict=True)]] = panel.votes
    weights[panel.places[-1].stop] = 0.05
    return RankingHead(
        data=data,
        panel=panel,
        scaling=scaling_for(panel, np.flatnonzero(data.user_counts).astype(np.int32), repeats=True),
        network=RankingNetwork.linear(weights),
        findings={"list_ranker": "the members' votes: too few users to train a ranker"},
    )


def _taught(panel: Panel, new: HeldPicks, again: HeldPicks | None, run: Run, budget: _Budget) -> RankingHead:
    scaling = scaling_for(panel, new.users, repeats=again is not None)
    lessons = [Lessons.of(panel, scaling, new), *([Lessons.of(panel, scaling, again, repeats=True)] if again else [])]
    judged, taught = np.split(np.arange(len(new.users)), [int(_JUDGED_SHARE * len(new.users))])
    network = _fitted(lessons, new.users[judged], run, replace(budget, networks=min(budget.networks, 2)))
    features = lessons[0].features[judged].astype(np.float32)
    gains = lessons[0].judge(judged, network.scores(features))
    columns = [_best_column(lessons[0], taught, place) for place in panel.places]
    alone = [lessons[0].judge(judged, features[:, :, column]) for column in columns]
    best, ranker = int(np.argmax([each.mean() for each in alone])), "a network"
    if is_clear_lead(alone[best] - gains):
        network, gains = RankingNetwork.linear(np.arange(panel.width) == columns[best]), alone[best]
        ranker = f"{panel.names[best]} alone, which did better than a network"
    elif budget.networks > 1:
        network = _fitted(lessons, _NOBODY, run, budget)
    # How far each member's features move scores within a list.
    sway = network.local_weights(features[:200]) * (features[:200] - features[:200].mean(axis=1, keepdims=True))
    sways = np.array(
        [sway[:, :, place].sum(axis=2).std() for place in (*panel.places, slice(panel.places[-1].stop, None))]
    )
    popular = float(_popular_gains(new, judged).mean())
    members = {
        "member": [*panel.names, "popularity and trends"],
        "ndcg": [*(float(each.mean()) for each in alone), popular],
        "share": (sways / (sways.sum() or 1)).tolist(),
    }
    return RankingHead(
        data=panel.data,
        panel=panel,
        scaling=scaling,
        network=network,
        choices={"members": list(panel.names)},
        held_out=float(gains.mean()),
        findings={
            "list_members": members,
            "list_ranker": ranker,
            "list_ndcg": float(gains.mean()),
            "list_popularity_ndcg": popular,
        },
    )


def _fitted(lessons: list[Lessons], left_out: Array, run: Run, budget: _Budget) -> RankingNetwork:
    useful = [each.gains.any(axis=1) & ~np.isin(each.users, left_out) for each in lessons]
    features = np.concatenate([each.features[chosen] for each, chosen in zip(lessons, useful, strict=True)])
    gains = np.concatenate([each.gains[chosen] for each, chosen in zip(lessons, useful, strict=True)])
    if not len(gains):
        return RankingNetwork.linear(np.zeros(features.shape[2]))
    steps = int(np.clip(len(gains) // 3, 100, budget.steps))
    return RankingNetwork.mean_of(
        parallel_map(
            lambda key: RankingNetwork.fit(features, gains, _UNITS, steps, run.rng(3, key)), range(budget.networks)
        )
    )


def _best_column(lessons: Lessons, lists: Array, place: slice) -> int:
    lists = lists[:500]
    features = lessons.features[lists, :, place].astype(np.float32)
    return int(place.start + np.argmax([lessons.judge(lists, each).mean() for each in features.transpose(2, 0, 1)]))


def _popular_gains(held: HeldPicks, lists: Array) -> Doubles:
    popular, users = PopularityScorer.of(held.rest, 0.0), held.users[lists]
    length = min(LIST_LENGTH, len(held.rest.items))
    best, _ = popular.top(users, length, popular.placed_items, held.rest.seen_by(users))
    return list_gains(best, held.wanted.take(lists))
