"""A contest's database: its rules, teams and scores. Tokens and invitations are kept only as digests."""

import unicodedata
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

from penchant.contest.rules import Rules
from penchant.contest.standings import Entry, Setup, Standings
from penchant.errors import PenchantError
from penchant.web.database import Database
from penchant.web.tokens import new_token, token_digest

DATABASE_FILE = "contest.db"
MOST_NAME_CHARACTERS = 60
_JOINERS = "\u200c\u200d"
_BLANK_LETTERS = "\u115f\u1160\u2800"


def _table(name: str, columns: str, *typed: sa.ColumnClause[object]) -> sa.TableClause:
    return sa.table(name, *map(sa.column, columns.split()), *typed)


_contest = _table("contest", "closed_at", sa.column("rules", sa.JSON), sa.column("setup", sa.JSON))
_teams = _table("teams", "id name likeness token_digest merged_into")
_invitations = _table("invitations", "name code_digest team")
_submissions = _table("submissions", "id team time quiz test")


class RefusalError(PenchantError):
    """A request that the rules do not allow. `status` says so over HTTP."""

    def __init__(self, message: str, status: int = 409) -> None:
        super().__init__(message)
        self.status = status


class Team(NamedTuple):
    id: int
    name: str


def open_database(private: Path, *, create: bool = False) -> Database:
    return Database(private / DATABASE_FILE, Path(__file__).with_name("migrations"), "contest", create=create)


class Ledger:
    """What can be read and written within one transaction."""

    def __init__(self, connection: sa.Connection) -> None:
        self._run = connection.execute

    def begin(self, rules: Rules, setup: Setup) -> None:
        self._run(_contest.insert().values(rules=asdict(rules), setup=asdict(setup)))

    def set_rules(self, rules: Rules) -> None:
        self._run(_contest.update().values(rules=asdict(rules)))

    def close(self, time: float) -> None:
        self._run(_contest.update().where(_contest.c.closed_at.is_(None)).values(closed_at=time))

    def standings(self, now: float) -> Standings:
        contest = self._run(_contest.select()).one()
        rules, made = Rules(**contest.rules), _submissions.c
        query = sa.select(_teams.c.name, made.time, made.quiz, made.test).where(made.team == _teams.c.id)
        entries = [
            Entry(team, time, rules.rounded(quiz), rules.rounded(test))
            for team, time, quiz, test in self._run(query.order_by(made.time, made.id))
        ]
        return Standings(rules, Setup(**contest.setup), entries, contest.closed_at, now)

    def add_entry(self, team: Team, time: float, quiz: float, test: float) -> None:
        self._run(_submissions.insert().values(team=team.id, time=time, quiz=quiz, test=test))

    def add_team(self, name: str) -> tuple[Team, str]:
        """The new team and its token."""
        token, naming = new_token(), self._naming(name)
        adding = _teams.insert().values(token_digest=token_digest(token), **naming).returning(_teams.c.id)
        return Team(self._run(adding).scalar_one(), naming["name"]), token

    def team_of(self, token: str) -> Team:
        """The token of a team that has merged speaks for the merged team."""
        if (team := self._team_by("token_digest", token_digest(token.strip()))) is None:
            raise RefusalError("No team has that token. Give the one that you got on registering.", 401)
        return team

    def renew_token(self, name: str) -> str:
        """A merged team has several tokens, and any may be the one that got out, so the new one replaces them all."""
        if (team := self._team_by("likeness", _likeness(name))) is None:
            raise PenchantError(f"No team is named {name!r}.")
        token = new_token()
        joined = self._run(sa.select(_teams.c.id).where(_teams.c.merged_into == team.id)).scalars().all()
        for number, secret in [(team.id, token), *((each, new_token()) for each in joined)]:
            self._run(_teams.update().where(_teams.c.id == number).values(token_digest=token_digest(secret)))
        return token

    def merge(self, kept: Team, joining: Team, name: str | None) -> Team:
        """`name` may be new, or that of either team."""
        wanted = _likeness(name or "")
        if wanted == _likeness(joining.name):
            kept, joining = joining, kept
        for table in (_submissions, _invitations):
            self._run(table.update().where(table.c.team == joining.id).values(team=kept.id))
        was_joining = (_teams.c.id == joining.id) | (_teams.c.merged_into == joining.id)
        self._run(_teams.update().where(was_joining).values(merged_into=kept.id))
        if name is None or wanted in ("", _likeness(kept.name)):
            return kept
        naming = self._naming(name)
        self._run(_teams.update().where(_teams.c.id == kept.id).values(**naming))
        return Team(kept.id, naming["name"])

    def invite(self, name: str) -> str:
        """A code with which one team can register. It replaces any unused code of the same person."""
        code, theirs = new_token(), _invitations.c.name == name
        self._run(_invitations.delete().where(theirs, _invitations.c.team.is_(None)))
        if self._run(_invitations.select().where(theirs)).first():
            raise PenchantError(f"{name} has already registered. For a lost token, use `penchant contest token`.")
        self._run(_invitations.insert().values(name=name, code_digest=token_digest(code)))
        return code

    def use_invitation(self, code: str, team: Team) -> None:
        unused = (_invitations.c.code_digest == token_digest(code.strip())) & _invitations.c.team.is_(None)
        if not self._run(_invitations.update().where(unused).values(team=team.id)).rowcount:
            raise RefusalError("This contest has a roster. Give an unused invitation from its organiser.", 403)

    def members(self) -> dict[str, list[str]]:
        """The names on the roster, by team."""
        members: dict[str, list[str]] = {}
        query = sa.select(_teams.c.name, _invitations.c.name).where(_invitations.c.team == _teams.c.id)
        for team, person in self._run(query.order_by(_invitations.c.name)):
            members.setdefault(team, []).append(person)
        return members

    def _team_by(self, column: str, value: str) -> Team | None:
        """The team as it is now, after any merges."""
        own = _teams.alias()
        belongs = _teams.c.id == sa.func.coalesce(own.c.merged_into, own.c.id)
        found = self._run(sa.select(_teams.c.id, _teams.c.name).where(belongs, own.c[column] == value)).first()
        return None if found is None else Team(*found)

    def _naming(self, typed: str) -> dict[str, str]:
        name = unicodedata.normalize("NFC", " ".join(typed.split()))
        if len(name) > MOST_NAME_CHARACTERS or not _likeness(name):
            raise RefusalError(f"A team's name must have from 1 to {MOST_NAME_CHARACTERS} characters.", 422)
        if any(unicodedata.category(each) in ("Cc", "Cf", "Cs") and each not in _JOINERS for each in name):
            raise RefusalError("A team's name may not hold control codes or invisible characters.", 422)
        if self._run(sa.select(_teams.c.id).where(_teams.c.likeness == _likeness(name))).first():
            raise RefusalError(f"The name {name!r} is taken. Choose another.")
        return {"name": name, "likeness": _likeness(name)}


def _likeness(name: str) -> str:
    """The same for names that differ only in case, spacing, width or characters that do not show."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return "".join(each for each in plain if each.isprintable() and each not in f" {_BLANK_LETTERS}")
