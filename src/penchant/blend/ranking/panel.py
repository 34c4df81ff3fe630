"""The members together: they retrieve candidates, and each has its say on them as features for the ranker."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from penchant.arrays import LANES, Array, Codes, Floats, Mask, starts_from
from penchant.blend.ranking.facts import Facts
from penchant.blend.ranking.views import Views, few_views, view_count
from penchant.kernels.views import score_views
from penchant.models.generic import top_by_scores
from penchant.models.model import Model
from penchant.models.scorer import Scorer, derived
from penchant.models.shapes.vectors import VectorScorer
from penchant.models.shapes.weights import WeightScorer
from penchant.records import expect
from penchant.sparse import Sparse

Member = WeightScorer | VectorScorer


@dataclass(frozen=True, kw_only=True)
class Panel(Scorer):
    """Weights give a feature for each view of a history. Vectors give their score, and a likeness to a few views."""

    members: tuple[Member, ...]
    names: tuple[str, ...]
    votes: tuple[float, ...]
    """Each member's share in retrieval."""
    lead_views: tuple[int, ...]
    """Which of its features each member retrieves by."""
    facts: Facts
    vector_models: tuple[Model, ...] = ()
    """Saving them has a later load import the modules that define their scorers."""

    def views(self, users: Array) -> Views:
        return Views.of(self.histories, users, self.facts.preference)

    def candidates(self, users: Codes, views: Views, count: int, allowed: Mask, skipped: Sparse) -> Codes:
        """The best by the members' standardised scores, padded with -1."""
        total = np.tile(np.float32(1e-6) * self.facts.table[:, 0], (len(users), 1))
        for member, vote, view in zip(self.members, self.votes, self.lead_views, strict=True):
            if vote:
                if isinstance(member, WeightScorer):
                    scores = views.rows.with_values(views.weights[:, view]).times(member.weights)
                else:
                    scores = member.scores(users)
                scores *= vote / np.sqrt(np.vecdot(scores, scores)[:, None] / scores.shape[1] + np.float32(1e-20))
                total += scores
        return top_by_scores(lambda rows: total[rows], np.arange(len(users)), count, allowed, skipped)[0]  # type: ignore[arg-type]

    def features(self, users: Codes, views: Views, candidates: Codes) -> Floats:
        """Users by candidates by features. Each depends on its own user and item alone."""
        candidates = np.maximum(candidates, 0)
        parts = [self._say(member, users, views, candidates) for member in self.members]
        features, first = np.empty((*candidates.shape, self.width), np.float32), 0
        for part in (*parts, *self.facts.features(views, candidates)):
            features[:, :, first : first + part.shape[2]] = part
            first += part.shape[2]
        return features

    def feature_parts(self, user: int, views: Views, items: Codes) -> Floats:
        """Items by the user's rows by the members' features: what each row adds to each."""
        own, parts = views.rows.columns, []
        for member in self.members:
            if isinstance(member, WeightScorer):
                parts.append(member.between(own, items).T[:, :, None] * views.weights[:, : view_count(self.data)])
            else:
                chosen = few_views(self.data)
                cosines = member.directions[items] @ member.directions[own].T
                parts.append(np.array([each.contributions for each in member.explain(user, items)])[:, :, None])
                parts.append(cosines[:, :, None] * (views.weights[:, chosen] / _sizes(views, chosen)))
        return np.concatenate(parts, axis=2, dtype=np.float32)

    def narrowed_to(self, item: int) -> Self:
        """A panel that gives the same features for this item, and wastes no time on weights towards others."""
        members = (
            replace(each, weights=each.weights.keep(each.weights.columns == item))
            if isinstance(each, WeightScorer)
            else each
            for each in self.members
        )
        return replace(self, members=tuple(members))

    @derived
    def places(self) -> list[slice]:
        """Where each member's features lie."""
        of_weights, of_vectors = view_count(self.data), 1 + len(few_views(self.data))
        widths = [of_weights if isinstance(member, WeightScorer) else of_vectors for member in self.members]
        return [slice(*ends) for ends in pairwise(starts_from(np.array(widths)).tolist())]

    @property
    def facts_place(self) -> slice:
        return slice(self.places[-1].stop, self.width)

    @property
    def width(self) -> int:
        return int(self.places[-1].stop) + self.facts.width

    def check(self) -> None:
        super().check()
        expect(self.members and all(isinstance(member, Member) for member in self.members), "a member is not valid")
        expect(len(self.members) == len(self.names) == len(self.votes) == len(self.lead_views), "members are uneven")
        expect(all(0 <= view < LANES for view in self.lead_views), "a view is not valid")

    def _say(self, member: Member, users: Codes, views: Views, candidates: Codes) -> Floats:
        if isinstance(member, WeightScorer):
            scores = np.empty((*candidates.shape, LANES), np.float32)
            score_views(
                views.rows.starts, views.rows.columns, views.weights, *member.weights.arrays, candidates, scores
            )
            return scores[:, :, : view_count(self.data)]
        chosen = few_views(self.data)
        tastes = views.sums(member.directions, chosen) / _sizes(views, chosen)[:, :, None]
        tastes = np.concatenate([member.user_vectors[users, None], tastes], axis=1)
        vectors = member.item_vectors.take(candidates, axis=0)
        products = vectors @ tastes.transpose(0, 2, 1)
        products[:, :, 1:] /= np.sqrt(np.vecdot(vectors, vectors) + np.float32(1e-30))[:, :, None]
        products[:, :, 0] += member.item_biases[candidates]
        return products


def _sizes(views: Views, chosen: list[int]) -> Floats:
    return views.totals[:, chosen] + np.float32(0.1)
