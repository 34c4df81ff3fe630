"""Fitting the ranker to held-out picks, and judging it beside its members on users that it has not learned from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from penchant.arrays import Array, Doubles, Floats
from penchant.blend.ranking.network import RankingNetwork
from penchant.blend.ranking.panel import Panel
from penchant.blend.ranking.probe import HeldPicks, Lessons, scaling_for
from penchant.blend.ranking.scorer import RankingHead
from penchant.data.interactions import Interactions
from penchant.models.ranking.gains import LIST_LENGTH, is_clear_lead, list_gains
from penchant.models.ranking.popular import PopularityScorer
from penchant.models.run import Run
from penchant.threads import parallel_map

_JUDGED_SHARE, _MOST_JUDGED = 0.25, 1_500
_LISTS_TO_COMPARE = 500
_ROWS_FOR_EACH_USER, _MOST_USERS = 1_200, 16_000
_MOST_ROWS_FOR_ROUNDS = 500_000
_FEWEST_LISTS, _FEWEST_STEPS = 40, 200
_NETWORK = "a network"
_TRACE_OF_POPULARITY = 0.05

Round = tuple[Panel, HeldPicks, HeldPicks]
"""Members, and the new picks and repeats that they were trained without."""


@dataclass(frozen=True)
class Teaching:
    users: int
    """The most whose picks are held out."""
    networks: int
    steps: int
    rounds: int = 1
    """The most times that random picks are held out, where there are fewer users than wanted."""

    def suited_to(self, data: Interactions) -> Self:
        """On large data, more users cost little beside training the members, and a further round costs much."""
        growth = max(min(len(data) / _ROWS_FOR_EACH_USER, _MOST_USERS) / self.users, 1)
        rounds = self.rounds if len(data) <= _MOST_ROWS_FOR_ROUNDS else 1
        return replace(self, users=int(growth * self.users), steps=int(growth * self.steps), rounds=rounds)


def untaught_head(panel: Panel) -> RankingHead:
    """With too few users to learn from or to judge by, the members' votes order the list."""
    return RankingHead(
        data=panel.data,
        panel=panel,
        scaling=scaling_for(panel, np.flatnonzero(panel.data.user_counts).astype(np.int32)),
        network=_votes(panel),
        findings={"list_ranker": "the members' votes, as too few users have picks to hold out"},
    )


def taught_head(rounds: Iterator[Round], run: Run, teaching: Teaching) -> RankingHead:
    """A head on the first round's members. Further rounds only give the network more to learn from."""
    panel, new, again = next(rounds)
    scaling = scaling_for(panel, new.users)
    lessons = Lessons.of(panel, scaling, new, again)
    for further, more_new, more_again in rounds:
        lessons = lessons.followed_by(Lessons.of(further, scaling, more_new, more_again))
    judged, taught = np.split(np.arange(len(new.users)), [min(int(_JUDGED_SHARE * len(new.users)), _MOST_JUDGED)])
    if np.count_nonzero((lessons.gains[taught] > 0).any(axis=1)) < _FEWEST_LISTS:
        network, ranker = _votes(panel), "the members' votes, as they found too few of the held-out picks"
    else:
        network, ranker = _fitted(lessons, new.users[judged], run, min(teaching.networks, 2), teaching.steps), _NETWORK
    features = lessons.features[judged].astype(np.float32)
    gains = lessons.judge(judged, network.scores(features))
    columns = [_best_column(lessons, taught[:_LISTS_TO_COMPARE], place) for place in panel.places]
    alone = [lessons.judge(judged, features[:, :, column]) for column in columns]
    # Chosen on other users than it is judged on, or else the luckiest member would pass for the best.
    others = taught[:_LISTS_TO_COMPARE]
    best = int(np.argmax([lessons.judge(others, lessons.features[others, :, column]).mean() for column in columns]))
    if is_clear_lead(alone[best] - gains):
        network, gains = RankingNetwork.linear(np.arange(panel.width) == columns[best]), alone[best]
        ranker = f"{panel.names[best]} alone, which did better than a network"
    elif ranker == _NETWORK and teaching.networks > 1:
        network = _fitted(lessons, new.users[:0], run, teaching.networks, teaching.steps)
    ndcg, popular = float(gains.mean()), float(_popular_gains(new.take(judged)).mean())
    members = {
        "member": [*panel.names, "popularity"],
        "ndcg": [*(float(each.mean()) for each in alone), popular],
        "share": _shares(network, features[:_LISTS_TO_COMPARE], [*panel.places, panel.facts_place]),
    }
    return RankingHead(
        data=panel.data,
        panel=panel,
        scaling=scaling,
        network=network,
        choices={"members": list(panel.names)},
        held_out=ndcg,
        findings={"list_members": members, "list_ranker": ranker, "list_ndcg": ndcg, "list_popularity_ndcg": popular},
    )


def _votes(panel: Panel) -> RankingNetwork:
    weights = np.zeros(panel.width)
    weights[[place.start + view for place, view in zip(panel.places, panel.lead_views, strict=True)]] = panel.votes
    weights[panel.facts_place.start] = _TRACE_OF_POPULARITY
    return RankingNetwork.linear(weights)


def _fitted(lessons: Lessons, left_out: Array, run: Run, networks: int, most_steps: int) -> RankingNetwork:
    taught = np.flatnonzero((lessons.gains > 0).any(axis=1) & ~np.isin(lessons.users, left_out))
    # About ten passes over the lists.
    steps = int(np.clip(len(taught) // 3, _FEWEST_STEPS, most_steps))

    def fit(number: int) -> RankingNetwork:
        return RankingNetwork.fit(lessons.features, lessons.gains, taught, steps, run.rng(3, number))

    return RankingNetwork.mean_of(parallel_map(fit, range(networks)))


def _best_column(lessons: Lessons, lists: Array, place: slice) -> int:
    """The one of a member's features that orders these lists best."""
    features = lessons.features[lists, :, place].astype(np.float32)
    return int(place.start + np.argmax([lessons.judge(lists, each).mean() for each in features.transpose(2, 0, 1)]))


def _popular_gains(held: HeldPicks) -> Doubles:
    popular, length = PopularityScorer.of(held.rest, 0.0), min(LIST_LENGTH, len(held.rest.items))
    best, _ = popular.top(held.users, length, popular.placed_items, held.rest.seen_by(held.users))
    return list_gains(best, held.wanted)


def _shares(network: RankingNetwork, features: Floats, places: list[slice]) -> list[float]:
    """How far each group of features moves scores within a list, as a share of all."""
    moves = network.local_weights(features) * (features - features.mean(axis=1, keepdims=True))
    sways = np.array([moves[:, :, place].sum(axis=2).std() for place in places], np.float64)
    return list(map(float, sways / (sways.sum() or 1)))
