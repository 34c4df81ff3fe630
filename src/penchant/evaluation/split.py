"""Ways to divide data into rows to train on and rows to test on. Every part keeps the ids, in the same positions."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

import numpy as np

from penchant.arrays import Array, Mask
from penchant.data.interactions import CHUNK_ROWS, Interactions
from penchant.data.read import read
from penchant.errors import DataError, SettingError, did_you_mean
from penchant.evaluation import recency
from penchant.threads import spans

KINDS = ("random", "latest", "next", "time")
_SPLIT_STREAM = 0x5917


class Split(NamedTuple):
    train: Interactions
    test: Interactions


class PrizeSplit(NamedTuple):
    train: Interactions
    probe: Interactions
    quiz: Interactions
    test: Interactions


def random(data: Any, share: float = 0.1, *, seed: int = 0) -> Split:
    """Hold out this share of the rows, at random."""
    data = as_interactions(data)
    check_share(share)
    rng, held = generator(seed), np.zeros(len(data), bool)
    for first, last in spans(len(data), CHUNK_ROWS):
        size = max(round(last * share), len(data) > 1) - (first and max(round(first * share), 1))
        held[first + rng.choice(last - first, min(size, len(data) - 1), replace=False, shuffle=False)] = True
    return by_mask(data, held)


def folds(data: Any, k: int = 5, *, seed: int = 0) -> Iterator[Split]:
    """`k` random splits, one at a time, that between them hold out every row once."""
    data = as_interactions(data)
    check_folds(data, k)
    return (fold(data, k, number, seed=seed) for number in range(k))


def fold(data: Interactions, k: int, number: int, *, seed: int = 0) -> Split:
    """Just one of `folds`, counted from 0."""
    return by_mask(data, _dealt(len(data), k, generator(seed)) == number)


def latest(data: Any, n: int = 9, *, seed: int = 0) -> Split:
    """Hold out each user's latest `n` rows, and at most half of them. Equal times are ordered at random.

    An item that was bought more than once is dated by its first purchase.
    """
    data = _timed(data, "latest")
    if n < 1:
        raise SettingError(f"n must be at least 1, not {n}.")
    return by_mask(data, recency.latest_rows(data, n, generator(seed)))


def next(data: Any, *, gap: int | None = None, seed: int = 0) -> Split:
    """Hold out each user's whole last order or sitting, unless it is their only one. Nothing here is random.

    Without orders, a pause longer than `gap` ends a sitting: by default half an hour, or any pause if times count days
    or steps. An item that is bought again in the last order is on both sides, as a repeat. Anonymous baskets stay in
    training, like other people's orders, except for anonymous lines of an order that is held out.
    """
    data = as_interactions(data)
    if not _has_orders(data):
        _timed(data, "next")
    gap = recency.usual_gap(data) if gap is None else gap
    if data.log is None:
        return by_mask(data, recency.last_sitting_rows(data, gap))
    return _by_lines(data, recency.last_order_lines(data.log, len(data.users), gap))


def time_cut(data: Any, at: int | str | date | None = None, *, share: float = 0.1) -> Split:
    """Hold out everything from one moment on: `at` (a date, or a time as the data has it), or the last `share`."""
    data = _timed(data, "time")
    assert data.times is not None
    check_share(share)
    log_times = data.log.times if data.log is not None else None
    if at is None:
        step = slice(None, None, len(data) // CHUNK_ROWS + 1)
        times = np.sort(data.times.seconds(step) if log_times is None else log_times[step])
        at = max(int(times[int(len(times) * (1 - share))]), int(times[0]) + 1)
    cut = _seconds(at)
    if log_times is not None:
        return _by_lines(data, log_times >= cut)
    return by_mask(data, data.times.codes >= -((data.times.origin - cut) // data.times.step))


def prize(data: Any, *, seed: int = 0) -> PrizeSplit:
    """The Netflix Prize's split: each user's latest nine rows, dealt evenly into probe, quiz and test."""
    train, held = latest(data, seed=seed)
    part = _dealt(len(held), 3, generator(seed, 1))
    return PrizeSplit(train, *(held.select(part == number) for number in range(3)))


def by_name(kind: str | None, data: Any, *, seed: int = 0, share: float = 0.1) -> Split:
    """The split named `random`, `latest`, `next` or `time`. None takes the one that suits the data."""
    data = as_interactions(data)
    match kind or default_kind(data):
        case "random":
            return random(data, share, seed=seed)
        case "latest":
            return latest(data, seed=seed)
        case "next":
            return next(data)
        case "time":
            return time_cut(data, share=share)
    raise SettingError(f"There is no split named {kind!r}. {did_you_mean(str(kind), KINDS)}")


def default_kind(data: Interactions) -> str:
    """`next` for purchases and `latest` for ratings, or `random` where nothing tells what came later."""
    if data.kind == "implicit" and data.times is None and _has_orders(data):
        return "next"
    if data.time_span is None or data.time_span[0] == data.time_span[1]:
        return "random"
    return "next" if data.kind == "implicit" else "latest"


def by_mask(data: Interactions, held: Mask) -> Split:
    """Hold out the rows where a mask is true. What was only seen, and anonymous baskets, stay in training."""
    return Split(data.select(~held), replace(data, log=None, unrated=None).select(held))


def as_interactions(data: Any) -> Interactions:
    return data if isinstance(data, Interactions) else read(data)


def generator(seed: int, *keys: int) -> np.random.Generator:
    """A stream of its own, so that no split lines up with what a model draws from the same seed."""
    if seed < 0:
        raise SettingError(f"seed must be at least 0, not {seed}.")
    return np.random.default_rng([seed, _SPLIT_STREAM, len(keys), *keys])


def check_share(share: float) -> None:
    if not 0 < share < 1:
        raise SettingError(f"share must be between 0 and 1, such as 0.1, not {share}.")


def check_folds(data: Interactions, k: int) -> None:
    if not 2 <= k <= len(data):
        raise SettingError(f"folds must be from 2 to the number of rows ({len(data):,}), not {k}.")


def _by_lines(data: Interactions, held: Mask) -> Split:
    assert data.log is not None
    return Split(data.with_lines(data.log.take(~held)), data.with_lines(data.log.take(held & (data.log.users >= 0))))


def _dealt(rows: int, hands: int, rng: np.random.Generator) -> Array:
    """A hand for each row, with hands of equal size."""
    dealt = np.empty(rows, np.min_scalar_type(hands))
    for first, last in spans(rows, CHUNK_ROWS):
        dealt[first:last] = rng.permutation(np.arange(first, last) % hands)
    return dealt


def _has_orders(data: Interactions) -> bool:
    return data.log is not None and data.log.orders is not None


def _timed(data: Any, kind: str) -> Interactions:
    timed = as_interactions(data)
    if timed.times is None:
        raise DataError(
            f"The split {kind!r} needs the time of each row, and this data has no times. "
            "Name their column with --time-column, or use the split 'random'."
        )
    return timed


def _seconds(moment: int | str | date) -> int:
    text = str(moment)
    if text.lstrip("-").isdecimal():
        return int(text)
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        raise SettingError(f"The cut must be a date such as 2024-03-01, or a whole number, not {text!r}.") from None
    return int(parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp())
