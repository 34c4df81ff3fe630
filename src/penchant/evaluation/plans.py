"""From the name of a split, or a test set, to what each model trains on and is asked."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

import numpy as np

from penchant.arrays import Longs, Mask
from penchant.data.interactions import Interactions
from penchant.data.merging import check_same_scale
from penchant.data.pairs import Pairs
from penchant.errors import DataError, SettingError, did_you_mean
from penchant.evaluation import split
from penchant.evaluation.exams import Exam, HeldOut, LeaveOneOut
from penchant.reporting import counted, notice, remark

KINDS = (*split.KINDS, "k-fold", "prize", "leave-one-out", "given-1", "given-5", "given-20", "given-k")
_USUAL_SHARE, _USUAL_FOLDS = 0.1, 5
_USUAL_GIVEN = (1, 5, 20)
_MOST_LEFT_OUT = 1000
"""Users. Each costs the square of their history."""


@dataclass(frozen=True)
class Fold:
    """One fit, and the exams that follow it, by name. A lone exam has the empty name."""

    train: Interactions
    exams: dict[str, Exam]


@dataclass(frozen=True)
class Plan:
    folds: Sequence[Fold | Callable[[], Fold]]
    """A fold is made on demand where holding them all would multiply the data."""
    probe: str | None = None
    """What is being predicted, for the models that ask."""


def plan_split(
    kind: str | None,
    data: Interactions,
    *,
    seed: int = 0,
    share: float | None = None,
    folds: int | None = None,
    cut: int | str | date | None = None,
    max_users: int | None = None,
) -> Plan:
    kind = _kind_meant(kind, share, folds, cut)
    share, folds = _USUAL_SHARE if share is None else share, _USUAL_FOLDS if folds is None else folds
    if kind is None or kind in split.KINDS:
        kind, (train, test) = two_way(kind, data, seed, share, cut)
        return Plan([Fold(train, {"": HeldOut(test)})], probe_for(kind))
    if kind == "k-fold":
        split.check_folds(data, folds)
        remark(f"Split k-fold: {folds} folds of {counted(len(data), 'row')}.")
        return Plan([partial(_kth_fold, data, folds, number, seed) for number in range(folds)], "random")
    if kind == "prize":
        parts = split.prize(data, seed=seed)._asdict()
        train = parts.pop("train")
        _announce(kind, train, sum(map(len, parts.values())))
        return Plan([Fold(train, {name: HeldOut(part) for name, part in parts.items()})], "latest")
    if kind != "leave-one-out" and not re.fullmatch(r"given-(k|[1-9]\d{0,8})", kind):
        raise SettingError(f"There is no split named {kind!r}. {did_you_mean(kind, KINDS)}")
    most = max_users or (_MOST_LEFT_OUT if kind == "leave-one-out" else len(data.users))
    return Plan([_new_people(kind, data, seed, share, most)], "random")


def _kind_meant(kind: str | None, share: float | None, folds: int | None, cut: object) -> str | None:
    """An option that belongs to some splits names one, and is never ignored by the others."""
    if kind is None:
        kind = "time" if cut is not None else "k-fold" if folds is not None else "random" if share is not None else None
    if cut is not None and kind != "time":
        raise SettingError(f"A cut in time goes with the split 'time', not {kind!r}.")
    if folds is not None and kind != "k-fold":
        raise SettingError(f"folds goes with the split 'k-fold', not {kind!r}.")
    if share is not None and (cut is not None or kind in ("latest", "next", "k-fold", "prize")):
        raise SettingError("This split decides for itself how much is held out. Leave out share, or use 'random'.")
    return kind


def two_way(
    kind: str | None, data: Interactions, seed: int, share: float, cut: int | str | date | None = None
) -> tuple[str, split.Split]:
    """The named split, or else the usual one if it holds anything out, with the name of the one that was made."""
    name = "time" if cut is not None else kind or split.default_kind(data)
    parts = split.by_name(name, data, seed=seed, share=share) if cut is None else split.time_cut(data, cut)
    if not len(parts.test) and kind is None and cut is None:
        name, parts = "random", split.random(data, share, seed=seed)
    _announce(name, parts.train, len(parts.test))
    return name, parts


def probe_for(kind: str) -> str | None:
    return None if kind == "time" else kind


def plan_test(train: Interactions, test: Interactions, fitted_on: Sequence[Interactions] = ()) -> Plan:
    """Rows that are on both sides leave training. Those that a fitted model has already learned leave the test."""
    if test.kind != train.kind:
        raise DataError(f"The training data was read as {train.kind}, but the test data as {test.kind}. Use --kind.")
    check_same_scale(train, test)
    for learned in fitted_on:
        if (leaked := _overlap(learned, test)[1]).any():
            notice(f"Left {counted(int(leaked.sum()), 'row')} out of the test, which a fitted model was trained on.")
            test = test.select(~leaked)
    rows, leaked = _overlap(train, test)
    if leaked.any():
        notice(f"Left {counted(int(leaked.sum()), 'row')} out of training, which the test data holds too.")
        keep = np.ones(len(train), bool)
        keep[rows[leaked]] = False
        train = train.select(keep)
    if not len(train) or not len(test):
        raise DataError("The test data and the training data must each have rows that the other lacks.")
    return Plan([Fold(train, {"": HeldOut(test)})])


def _overlap(train: Interactions, test: Interactions) -> tuple[Longs, Mask]:
    """For each test row, the training row of the same pair and whether there is one. A later purchase is no overlap."""
    pairs = Pairs.of(test, within=train)
    rows, found = np.zeros(len(pairs), np.int64), np.zeros(len(pairs), bool)
    for first, chunk in train.chunks() if len(train) else ():
        asked = np.flatnonzero((pairs.users >= first) & (pairs.users < first + chunk.shape[0]) & (pairs.items >= 0))
        keys = np.append(chunk.rows.astype(np.int64) * chunk.width + chunk.columns, np.iinfo(np.int64).max)
        wanted = (pairs.users[asked].astype(np.int64) - first) * chunk.width + pairs.items[asked]
        places = np.searchsorted(keys, wanted)
        rows[asked], found[asked] = train.starts[first] + places, keys[places] == wanted
    if train.kind == "implicit" and train.times and pairs.times is not None:
        found[found] = pairs.times[found] <= train.times.seconds(rows[found])
    return rows, found


def _kth_fold(data: Interactions, k: int, number: int, seed: int) -> Fold:
    train, test = split.fold(data, k, number, seed=seed)
    return Fold(train, {"": HeldOut(test)})


def _new_people(kind: str, data: Interactions, seed: int, share: float, most: int) -> Fold:
    """Some users leave training altogether, and come back as strangers with a history."""
    split.check_share(share)
    given = _USUAL_GIVEN if kind == "given-k" else (1 if kind == "leave-one-out" else int(kind.partition("-")[2]),)
    eligible = np.flatnonzero(data.user_counts > max(given))
    if not len(eligible):
        raise DataError(f"The split {kind!r} needs users with more than {counted(max(given), 'row')}, and has none.")
    size = min(most, len(eligible), max(1, round(share * np.count_nonzero(data.user_counts))))
    users = np.sort(split.generator(seed).choice(eligible, size, replace=False))
    people = replace(data, log=None, unrated=None).take_users(users)
    train = data.select(np.repeat(~np.isin(np.arange(len(data.users)), users), data.user_counts))
    _announce(kind, train, len(people), f" of {counted(size, 'new user')}")
    if kind == "leave-one-out":
        return Fold(train, {"": LeaveOneOut(people)})
    names = [f"given-{k}" for k in given] if len(given) > 1 else [""]
    exams = (HeldOut.given_k(people, k, split.generator(seed, 2)) for k in given)
    return Fold(train, dict(zip(names, exams, strict=True)))


def _announce(kind: str, train: Interactions, tested: int, whose: str = "") -> None:
    if not tested or not len(train):
        raise DataError(
            f"The split {kind!r} leaves nothing to {'train' if tested else 'test'} on in this data. "
            "Try another split, or more data."
        )
    remark(f"Split {kind}: training on {counted(len(train), 'row')}, testing on {tested:,}{whose}.")
