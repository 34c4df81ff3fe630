"""The ways to question a fitted model: about its own users, or about people it has never seen."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import polars as pl

from penchant.arrays import gather_runs, starts_from
from penchant.data.ids import Ids
from penchant.data.interactions import CHUNK_ROWS, Interactions
from penchant.evaluation.marking import Marker, Marks, Rubric
from penchant.evaluation.recency import places_in_runs
from penchant.evaluation.split import by_mask
from penchant.evaluation.tally import user_groups
from penchant.models.recommender import Recommender
from penchant.reporting import tracked
from penchant.threads import row_spans

_GUESTS_AT_ONCE = 1 << 12


class Exam(Protocol):
    def sat_by(self, fitted: Recommender, rubric: Rubric) -> Marks: ...


@dataclass(frozen=True)
class HeldOut:
    """Further rows of the training users. With `given`, rows of new people who have shown only those."""

    test: Interactions
    given: Interactions | None = None

    @classmethod
    def given_k(cls, people: Interactions, k: int, rng: np.random.Generator) -> HeldOut:
        """`k` of each person's rows, at random, are shown."""
        users, hidden = people.user_codes, np.zeros(len(people), bool)
        hidden[np.lexsort((rng.random(len(people)), users))] = places_in_runs(users) >= k
        given, test = by_mask(people, hidden)
        return cls(test, given)

    def sat_by(self, fitted: Recommender, rubric: Rubric) -> Marks:
        marker = Marker(fitted.data, rubric)
        answering = fitted if self.given is None else fitted.fold_in(self.given)
        marker.mark(answering.scorer, self.test, user_groups(len(self.test.users)))
        return marker.finished()


@dataclass(frozen=True)
class LeaveOneOut:
    """Each positive vote of each new person in turn, with all their other rows shown."""

    people: Interactions

    def sat_by(self, fitted: Recommender, rubric: Rubric) -> Marks:
        people = self.people
        # An error measured on positive votes alone would reward a model for overrating everything.
        marker = Marker(fitted.data, replace(rubric, ratings=False, max_users=None))
        votes = np.flatnonzero(people.values.exact() >= (people.liked_from if rubric.liked is None else rubric.liked))
        lines, voters, groups = people.lines(), people.user_codes[votes], user_groups(len(people.users))
        costs = np.maximum(people.user_counts[voters], CHUNK_ROWS // _GUESTS_AT_ONCE)
        for first, last in tracked(row_spans(starts_from(costs), CHUNK_ROWS) if len(votes) else [], "leaving out"):
            # Each vote becomes a guest, who has a copy of the voter's other rows.
            starts, rows = gather_runs(people.starts, voters[first:last])
            guests = np.repeat(np.arange(last - first, dtype=np.int32), np.diff(starts))
            copies = people.with_lines(
                replace(lines.take(rows), users=guests), users=Ids(pl.int_range(last - first, eager=True))
            )
            given, test = by_mask(copies, rows == votes[first:last][guests])
            marker.mark(fitted.fold_in(given).scorer, test, groups[voters[first:last]])
        return marker.finished()
