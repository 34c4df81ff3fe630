"""From ratings to a contest's folder: new ids, a secret split, the public files and the score to beat."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from penchant import registry
from penchant.contest.contest import PRIVATE, PUBLIC, check_reference
from penchant.contest.judging import Judging
from penchant.contest.publishing import Layout, judging_of, publish, write_table
from penchant.contest.rules import DAY, Clock, Rules
from penchant.contest.standings import Facts, Setup
from penchant.contest.store import Ledger, open_database
from penchant.data.columns import Times
from penchant.data.ids import Ids
from penchant.data.interactions import CHUNK_ROWS, Interactions
from penchant.data.readers.names import USER, find_column
from penchant.data.readers.tables import read_table
from penchant.errors import DataError, PenchantError, SettingError
from penchant.evaluation import recency, split
from penchant.evaluation.metrics import rmse
from penchant.files import PathLike
from penchant.models.model import Model
from penchant.reporting import notice
from penchant.threads import spans

_LEAST_ROWS = 10
_FEW_ROWS = 1000
_IDS_STREAM = 2
_PEOPLE = ("email", "emailaddress", "name", "fullname", "team", "teamname", *USER)


def create(
    data: Any,
    folder: PathLike,
    *,
    rules: Rules | None = None,
    reference: str | Model = "baseline",
    roster: Sequence[str] | None = None,
    layout: Layout = "csv",
    publish_items: bool = False,
    try_auto: bool = False,
    seed: int = 0,
    threads: int | None = None,
    secret: int | None = None,
    clock: Clock = time.time,
) -> Facts:
    """Make a contest in a new folder, and give the scores that the organiser should know.

    `seed` is for the models. The ids and the split come from `secret`, which by default is drawn and then forgotten.
    """
    rules, model, target = rules or Rules(), registry.model(reference), check_unused(folder)
    rules.check_deadline(clock())
    original = split.as_interactions(data)
    _check_suits(original, model, layout, publish_items)
    secret = secrets.randbits(128) if secret is None else secret
    parts = _divided(_renumbered(original, secret), secret)
    if layout == "prize":
        parts = split.PrizeSplit(*map(_with_dates_only, parts))
    judging = judging_of(parts, layout)
    published = parts.train.values.levels[(parts.train.level_counts + parts.probe.level_counts) > 0]
    scale = [float(published[0]), float(published[-1])]

    def scores_of(contender: Model) -> tuple[float, float, float]:
        fitted = contender.fit(parts.train, seed=seed, threads=threads)
        probe, qualifying = (fitted.predict(pairs)["prediction"].to_numpy() for pairs in (parts.probe, questions))
        return rmse(parts.probe.values.exact(), probe), *judging.scores(qualifying, scale)

    questions = judging.rows.drop("rating", "set")
    probe, quiz, test = scores_of(model)
    check_reference(rules, quiz, test)
    facts: Facts = {"reference": model.label, "reference_quiz": rules.rounded(quiz)}
    if try_auto:
        from penchant.blend.auto import Auto

        reached = scores_of(Auto().for_ratings())[1]
        facts |= {"auto_quiz": rules.rounded(reached), "auto_improvement": rules.improvement(reached, quiz)}

    target.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".draft-", dir=target) as scratch:
        public, private = Path(scratch, PUBLIC), Path(scratch, PRIVATE)
        public.mkdir()
        private.mkdir(0o700)
        files = publish(parts, judging, layout, public)
        for name, own, new in (
            ("user", original.users, parts.train.users),
            ("item", original.items, parts.train.items),
        ):
            write_table(pl.DataFrame({name: new.values, "original": own.text}).sort(name), private / f"{name}_ids.csv")
        if publish_items:
            files["items.csv"] = write_table(_described(original, parts.train.items), public / "items.csv")
        setup = Setup(
            opened=clock(),
            reference=model.label,
            reference_probe=probe,
            reference_quiz=quiz,
            reference_test=test,
            scale=scale,
            layout=layout,
            files=files,
            roster=roster is not None,
        )
        establish(private, rules, setup, judging, roster or ())
        public.rename(target / PUBLIC)
        private.rename(target / PRIVATE)
    _warn(original, len(parts.quiz))
    return {"files": files} | facts


def establish(private: Path, rules: Rules, setup: Setup, judging: Judging, roster: Sequence[str] = ()) -> None:
    """Write all that a contest needs to run."""
    judging.save(private)
    database = open_database(private, create=True)
    try:
        with database.writing() as connection:
            ledger = Ledger(connection)
            ledger.begin(rules, setup)
            invitations = [{"name": name, "invitation": ledger.invite(name)} for name in dict.fromkeys(roster)]
    finally:
        database.close()
    if invitations:
        write_table(pl.DataFrame(invitations), private / "invitations.csv")


def check_unused(folder: PathLike) -> Path:
    target = Path(folder).expanduser()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise PenchantError(f"{folder} already holds something. Name a new or empty folder.")
    return target


def read_roster(path: Path) -> list[str]:
    """One person or team a row: the column of e-mail addresses or names, or else the whole row."""
    table = read_table(path, names=_PEOPLE)
    column = find_column(table.columns, _PEOPLE)
    people = table.select(pl.concat_str(column or pl.all(), separator=" ", ignore_nulls=True)).to_series()
    if not len(people) or (people == "").any():
        raise DataError(f"{path} must name someone in every row{f', under {column}' if column else ''}.")
    if people.is_duplicated().any():
        raise DataError(f"{path} names {people.filter(people.is_duplicated())[0]} twice. Tell them apart.")
    return people.to_list()


def _check_suits(data: Interactions, model: Model, layout: Layout, publish_items: bool) -> None:
    if data.kind != "ratings":
        raise DataError("A contest scores ratings, but this was read as purchases. If it is not, pass --kind ratings.")
    if not model.rates:
        raise SettingError(f"{model.name} only ranks. Choose a --reference that predicts ratings, such as baseline.")
    if layout == "prize" and not recency.usual_gap(data):
        raise DataError("The Prize's formats need the date of each rating, and this data has none. Use --layout csv.")
    if publish_items and data.catalogue is None:
        raise SettingError("--publish-items needs a table of the items. Give one with --items.")


def _renumbered(data: Interactions, secret: int) -> Interactions:
    """Only what teams will be given: the ratings and their times, under ids that count from 1 in a random order."""
    rng = split.generator(secret, _IDS_STREAM)
    users, items = (Ids(pl.Series("id", rng.permutation(size) + 1, pl.Int64)) for size in data.shape)
    return replace(data, users=users, items=items, unrated=None, catalogue=None, user_attributes=None)


def _divided(data: Interactions, secret: int) -> split.PrizeSplit:
    if data.times:
        parts = split.prize(data, seed=secret)
    else:
        # With all times equal, a user's latest rows are drawn at random.
        timeless = split.prize(replace(data, times=Times(np.zeros(len(data), np.uint16), 0, 1)), seed=secret)
        parts = split.PrizeSplit(*(replace(part, times=None) for part in timeless))
    if len(parts.test) < _LEAST_ROWS:
        raise DataError(
            f"Too few ratings for a contest: its test set would have {len(parts.test)}, and needs {_LEAST_ROWS}. "
            "At most half of each user's ratings are held out."
        )
    return parts


def _with_dates_only(data: Interactions) -> Interactions:
    """The reference may know no more than the Prize's formats tell the teams."""
    assert data.times
    assert data.time_span
    start, end = (seconds // DAY for seconds in data.time_span)
    days = np.empty(len(data), Times.code_type(end - start))
    for first, last in spans(len(data), CHUNK_ROWS):
        days[first:last] = data.times.seconds(slice(first, last)) // DAY - start
    return replace(data, times=Times(days, start * DAY, DAY))


def _described(original: Interactions, items: Ids) -> pl.DataFrame:
    """Without the columns that are other ids."""
    details = original.item_details
    shown = [name for name in ("title", "year", "genres", "description") if name in details.columns]
    return details.select(items.values.alias("item"), *shown).sort("item")


def _warn(data: Interactions, quiz_rows: int) -> None:
    notice("If this data set is public, teams can look the answers up: new ids do not stop them matching the rows.")
    notice("New ids are not anonymisation either. Ratings and times can identify people, so mind who gets the files.")
    if not data.times:
        notice("The data has no times, so each user's held-out ratings were drawn at random.")
    if quiz_rows < _FEW_ROWS:
        notice(f"The quiz has only {quiz_rows} ratings, so luck will play a large part.")
