"""A running contest: everything that a team or the organiser can do, under its rules."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Self

from penchant.contest.judging import Judging
from penchant.contest.rules import Clock, Rules, spoken, stamp
from penchant.contest.standings import Entry, Facts, Standings
from penchant.contest.store import DATABASE_FILE, Ledger, RefusalError, open_database
from penchant.contest.submissions import most_bytes, read_submission
from penchant.errors import PenchantError, SettingError
from penchant.files import PathLike
from penchant.reporting import counted

PUBLIC, PRIVATE = "public", "private"
_ALWAYS_CHANGEABLE = ("title", "deadline", "per_day", "merges")


class Contest:
    """The contest in a folder that `create` made. Safe to share between threads, and to open in several processes."""

    def __init__(self, folder: PathLike, *, clock: Clock = time.time) -> None:
        self.public, self.private = (Path(folder).expanduser() / part for part in (PUBLIC, PRIVATE))
        if not (self.private / DATABASE_FILE).is_file():
            raise PenchantError(f"{folder} holds no contest. Make one with `penchant contest create DATA DIR`.")
        self._clock = clock
        self._database = open_database(self.private)
        # One at a time, so that a rush before the deadline cannot fill the memory.
        self._scoring = threading.Lock()
        self.setup = self.standings().setup

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._database.close()

    @cached_property
    def judging(self) -> Judging:
        return Judging.load(self.private)

    @property
    def most_bytes(self) -> int:
        """The size of the largest submission."""
        return most_bytes(len(self.judging))

    def standings(self) -> Standings:
        with self._database.reading() as connection:
            standings = Ledger(connection).standings(self._clock())
        if not standings.is_closed or standings.closed_at is not None:
            return standings
        # Before any test score is shown the close goes on record, so that no clock or change of rules can undo it.
        with self._writing() as ledger:
            standings = ledger.standings(self._clock())
            if standings.is_closed and standings.end is not None:
                ledger.close(standings.end)
        return standings

    def board(self) -> Facts:
        return self.standings().facts()

    def register(self, name: str, invitation: str | None = None) -> Facts:
        """The team's name as it will be shown, and its token, which cannot be had again."""
        with self._while_open() as (ledger, _):
            team, token = ledger.add_team(name)
            if self.setup.roster:
                ledger.use_invitation(invitation or "", team)
        return {"team": team.name, "token": token}

    def check_turn(self, token: str) -> None:
        """Refuse as `submit` would, before anything is uploaded."""
        with self._database.reading() as connection:
            ledger = Ledger(connection)
            team, standings = ledger.team_of(token), ledger.standings(self._clock())
        _check_open(standings)
        _check_turn(standings, team.name)

    def submit(self, token: str, file: bytes | IO[bytes], name: str = "the submission") -> Facts:
        """Score a file and give its quiz RMSE. It counts from when it arrived, and not at all if it is refused."""
        arrived = self._clock()
        self.check_turn(token)
        with self._scoring:
            content = file if isinstance(file, bytes) else file.read(self.most_bytes + 1)
            predictions = read_submission(content, name, self.judging.pairs, self.setup.scale)
            quiz, test = self.judging.scores(predictions, self.setup.scale)
        with self._writing() as ledger:
            # Another upload, a merge or the close may have come while this was scored.
            team, before = ledger.team_of(token), ledger.standings(arrived)
            if before.end is not None and arrived >= before.end:
                _check_open(before)
            _check_turn(before, team.name)
            ledger.add_entry(team, arrived, quiz, test)
            after = ledger.standings(arrived)
        low, high = self.setup.scale
        turn = after.next_turn(team.name)
        return after.row(Entry(team.name, arrived, after.rules.rounded(quiz), math.nan)) | {
            "rank": next(row["rank"] for row in after.facts()["board"] if row["team"] == team.name),
            "clipped": int(((predictions < low) | (predictions > high)).sum()),
            "opens_last_call": before.last_call is None and after.last_call is not None,
            "next_submission": None if turn is None else stamp(math.ceil(turn)),
            "decimals": after.rules.decimals,
        }

    def merge(self, token: str, other_token: str, name: str | None = None) -> Facts:
        """Make two teams one, with both tokens, both teams' submissions, and one daily limit that counts them all."""
        with self._while_open() as (ledger, standings):
            if not standings.rules.merges:
                raise RefusalError("The rules of this contest do not let teams merge.", 403)
            kept, joining = ledger.team_of(token), ledger.team_of(other_token)
            if kept == joining:
                raise RefusalError("Both tokens belong to the same team.")
            return {"team": ledger.merge(kept, joining, name).name}

    def change_rules(self, **changes: Any) -> Rules:
        with self._while_open() as (ledger, standings):
            for name, value in changes.items():
                if standings.entries and name not in _ALWAYS_CHANGEABLE and value != getattr(standings.rules, name):
                    raise SettingError(f"--{name.replace('_', '-')} cannot change once a team has submitted.")
            rules = replace(standings.rules, **changes)
            rules.check_deadline(standings.now)
            check_reference(rules, self.setup.reference_quiz, self.setup.reference_test)
            ledger.set_rules(rules)
        return rules

    def invite(self, name: str) -> str:
        """Add someone to the roster, and give their invitation."""
        if not self.setup.roster:
            raise PenchantError("This contest has no roster, so anyone can register without an invitation.")
        with self._while_open() as (ledger, _):
            return ledger.invite(name.strip())

    def renew_token(self, team: str) -> str:
        with self._writing() as ledger:
            return ledger.renew_token(team)

    def close(self) -> None:
        """End the contest now, for good."""
        with self._writing() as ledger:
            standings = ledger.standings(self._clock())
            ledger.close(standings.end if standings.is_closed and standings.end is not None else standings.now)

    def results(self, *, every_submission: bool = False) -> list[Facts]:
        """For the organiser: a row for each team or each submission. Even here, test scores wait for the close."""
        standings = self.standings()
        if every_submission:
            rows = [standings.full_row(entry) for entry in standings.entries]
        else:
            facts = standings.facts()
            won = [prize["team"] for prize in facts["progress_prizes"]]
            rows = [
                row | {"progress_prizes": won.count(row["team"])}
                for row in facts["results" if standings.is_closed else "board"]
            ]
            if winner := facts.get("winner"):
                rows = [row | {"grand_prize": winner["grand_prize"] and row["rank"] == 1} for row in rows]
        if not self.setup.roster:
            return rows
        with self._database.reading() as connection:
            members = Ledger(connection).members()
        return [row | {"members": members.get(row["team"], [])} for row in rows]

    @contextmanager
    def _writing(self) -> Iterator[Ledger]:
        with self._database.writing() as connection:
            yield Ledger(connection)

    @contextmanager
    def _while_open(self) -> Iterator[tuple[Ledger, Standings]]:
        with self._writing() as ledger:
            standings = ledger.standings(self._clock())
            _check_open(standings)
            yield ledger, standings


def check_reference(rules: Rules, *scores: float) -> None:
    if not all(map(rules.rounded, scores)):
        raise SettingError(
            f"To {counted(rules.decimals, 'decimal')} the reference makes no error, so none can beat it."
        )


def _check_open(standings: Standings) -> None:
    if standings.is_closed and standings.end is not None:
        raise RefusalError(f"The contest closed at {spoken(standings.end)}.", 403)


def _check_turn(standings: Standings, team: str) -> None:
    if (turn := standings.next_turn(team)) is not None:
        limit = counted(standings.rules.per_day, "submission")
        raise RefusalError(f"The limit is {limit} in 24 hours. {team} may submit from {spoken(math.ceil(turn))}.", 429)
