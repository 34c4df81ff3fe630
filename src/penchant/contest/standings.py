"""Who leads, which prizes are won and when it all ends: worked out from the entries, and never stored."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from penchant.contest.rules import DAY, Rules, stamp

Facts = dict[str, Any]
"""Plain values, as JSON carries them."""


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What was settled when the contest was created."""

    opened: float
    reference: str
    reference_probe: float
    reference_quiz: float
    reference_test: float
    scale: Sequence[float]
    """The lowest and highest published rating."""
    layout: str
    files: dict[str, int]
    """The public files, with the number of rows in each."""
    roster: bool = False


class Entry(NamedTuple):
    """A scored submission. `team` is the one it belongs to now, after any merges."""

    team: str
    time: float
    quiz: float
    test: float


@dataclass(frozen=True)
class Standings:
    rules: Rules
    setup: Setup
    entries: list[Entry]
    """Earliest first, with their scores rounded."""
    closed_at: float | None
    now: float

    @cached_property
    def target(self) -> float | None:
        """The quiz score that opens the last call."""
        prize = self.rules.grand_prize
        return self.rules.target(self.setup.reference_quiz, prize) if prize else None

    @cached_property
    def last_call(self) -> Entry | None:
        """The entry that opened it."""
        return next((entry for entry in self.entries if self.target is not None and entry.quiz <= self.target), None)

    @cached_property
    def end(self) -> float | None:
        call_ends = self.last_call.time + self.rules.last_call_days * DAY if self.last_call else None
        return min((end for end in (self.closed_at, self.rules.deadline, call_ends) if end is not None), default=None)

    @property
    def is_closed(self) -> bool:
        return self.closed_at is not None or (self.end is not None and self.now >= self.end)

    def next_turn(self, team: str) -> float | None:
        """When a team may submit again, or None if it may now."""
        times = [entry.time for entry in self.entries if entry.team == team]
        turn = times[-self.rules.per_day] + DAY if len(times) >= self.rules.per_day else self.now
        return turn if turn > self.now else None

    def facts(self) -> Facts:
        """All that the public may know. Test scores are in `results` and `winner`, which wait for the close."""
        rules, setup = self.rules, self.setup
        reference = {"probe": setup.reference_probe, "quiz": setup.reference_quiz}
        if self.is_closed:
            reference["test"] = setup.reference_test
        prizes, mark = self._progress_prizes()
        facts = {
            "title": rules.title,
            "status": "closed" if self.is_closed else "last call" if self.last_call else "open",
            "opened": stamp(setup.opened),
            "closes": None if self.end is None else stamp(self.end),
            "decimals": rules.decimals,
            "reference": {"model": setup.reference} | {name: rules.rounded(rmse) for name, rmse in reference.items()},
            "target": self.target,
            "last_call": self.row(self.last_call) if self.last_call else None,
            "board": self._ranked(lambda entry: entry.quiz, self.row),
            "progress_prizes": prizes,
            "next_progress_prize": self._next_progress_prize(mark),
            "progress": [self.row(entry) for entry in self._personal_bests()],
        }
        return facts | self._outcome() if self.is_closed else facts

    def row(self, entry: Entry) -> Facts:
        improvement = self.rules.improvement(entry.quiz, self.setup.reference_quiz)
        return {"team": entry.team, "quiz": entry.quiz, "improvement": improvement, "time": stamp(entry.time)}

    def full_row(self, entry: Entry) -> Facts:
        """With the test score too, once the contest has closed."""
        if not self.is_closed:
            return self.row(entry)
        improvement = self.rules.improvement(entry.test, self.setup.reference_test)
        return {"team": entry.team, "test": entry.test, "test_improvement": improvement} | self.row(entry)

    def _outcome(self) -> Facts:
        results = self._ranked(lambda entry: entry.test, self.full_row)
        if not results:
            return {"results": [], "winner": None}
        needed = self.rules.target(self.setup.reference_test, self.rules.grand_prize)
        is_grand = self.last_call is not None and results[0]["test"] <= needed
        is_tied = len(results) > 1 and results[1]["test"] == results[0]["test"]
        return {"results": results, "winner": results[0] | {"grand_prize": is_grand, "tied": is_tied}}

    def _ranked(self, score: Callable[[Entry], float], row: Callable[[Entry], Facts]) -> list[Facts]:
        best: dict[str, Entry] = {}
        # The sort is stable, so equal scores stay in order of time.
        for entry in sorted(self.entries, key=score):
            best.setdefault(entry.team, entry)
        counts = Counter(entry.team for entry in self.entries)
        return [{"rank": rank} | row(e) | {"entries": counts[e.team]} for rank, e in enumerate(best.values(), 1)]

    def _personal_bests(self) -> list[Entry]:
        best: dict[str, float] = {}
        steps = []
        for entry in self.entries:
            if entry.quiz < best.get(entry.team, float("inf")):
                best[entry.team] = entry.quiz
                steps.append(entry)
        return steps

    def _progress_prizes(self) -> tuple[list[Facts], float]:
        """Those won so far, and the mark that they leave. The quiz decides, since the test must stay secret."""
        leaders: dict[int, Entry] = {}
        for entry in self.entries if self.rules.progress_prize else ():
            period = self._period_of(entry.time)
            if period not in leaders or entry.quiz < leaders[period].quiz:
                leaders[period] = entry
        prizes, mark = [], self.setup.reference_quiz
        current = self._period_of(self.end if self.is_closed and self.end is not None else self.now)
        for period, entry in leaders.items():
            if period < current and entry.quiz <= self.rules.target(mark, self.rules.progress_prize):
                prizes.append({"period": period, "ended": stamp(self._end_of(period))} | self.row(entry))
                mark = entry.quiz
        return prizes, mark

    def _next_progress_prize(self, mark: float) -> Facts | None:
        ends = self._end_of(self._period_of(self.now))
        if self.is_closed or not self.rules.progress_prize or (self.end is not None and ends > self.end):
            return None
        return {"target": self.rules.target(mark, self.rules.progress_prize), "ends": stamp(ends)}

    def _period_of(self, time: float) -> int:
        return int((time - self.setup.opened) // (self.rules.progress_days * DAY)) + 1

    def _end_of(self, period: int) -> float:
        return self.setup.opened + period * self.rules.progress_days * DAY
