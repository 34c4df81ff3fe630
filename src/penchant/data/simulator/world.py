"""A made-up film service with the shape of the Netflix Prize's data (Bennett and Lanning 2007; Koren 2009)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from penchant.arrays import LANES, Array, Doubles, Floats, Indices, Longs, starts_from
from penchant.data.lines import DAY, Lines
from penchant.data.simulator.titles import GENRES, invent_titles
from penchant.errors import SettingError
from penchant.kernels.choices import choose_items
from penchant.reporting import progress
from penchant.threads import parallel_map, row_spans, spans, thread_count

_PRIZE_RATINGS, _PRIZE_USERS, _PRIZE_ITEMS = 100_000_000, 480_189, 17_770
_STAR_SHARES = (0.0460, 0.1008, 0.2867, 0.3359, 0.2306)
# Quantiles of the ratings per user and per film.
_USER_COUNTS = {0: 1, 0.034: 10, 0.1: 19, 0.25: 39, 0.5: 96, 0.75: 259, 0.9: 540, 0.99: 1390, 0.9999: 4500, 1: 17_653}
_ITEM_COUNTS = {0: 3, 0.005: 45, 0.25: 192, 0.5: 561, 0.75: 2667, 0.9: 12_300, 0.97: 48_000, 0.995: 125_000, 1: 232_944}
# Days count from 1999-11-11. The share of users who had joined by each day:
_JOINED_BY = {0: 0, 416: 0.018, 781: 0.05, 1146: 0.12, 1511: 0.27, 1877: 0.67, 2242: 1}
_FIRST_DAY, _LAST_DAY, _JUMP_DAY = 10_906, 2242, 1530
_ROWS_AT_ONCE = 1 << 19

# The standard deviation that each cause adds to a rating, in stars, before rounding.
_ITEM, _ITEM_TREND, _ITEM_IN_BULK = 0.42, 0.08, 0.09
_USER, _USER_DRIFT, _SITTING = 0.45, 0.14, 0.22
_TASTE, _TASTE_DRIFT, _NOISE = 0.56, 0.16, 0.68
_JUMP, _AGEING = 0.2, 0.15


@dataclass(frozen=True)
class World:
    """The films, and how many ratings each user will give. Users are made up a batch at a time, when needed."""

    seed: int
    starts: Longs
    genres: Longs
    traits: Floats
    effects: Doubles
    """For each film: its quality, its trend over the years, and how it fares when rated in bulk."""
    releases: Longs
    urn: Indices
    """Films, each repeated in proportion to its fame."""

    @classmethod
    def create(cls, ratings: int, users: int | None, items: int | None, seed: int) -> Self:
        users, items = _shape(ratings, users, items)
        rng = np.random.default_rng([seed, 0])
        genres = rng.integers(len(GENRES), size=(items, 2))
        genres[:, 1] = np.where(rng.random(items) < 0.4, genres[:, 1], genres[:, 0])
        centres = np.linalg.qr(rng.standard_normal((LANES, LANES)))[0][: len(GENRES)]
        own = rng.standard_normal((items, LANES)) * np.geomspace(0.33, 0.08, LANES)
        traits = 0.55 * centres[genres[:, 0]] + 0.25 * centres[genres[:, 1]] + own
        fame = _from_quantiles(_ITEM_COUNTS, items, rng)
        effects = rng.standard_normal((items, 3))
        effects[:, 0] += 0.2 * np.log(fame / np.median(fame))
        # Nobody rates a film twice, which flattens the top; fame must be steeper than the counts it leads to.
        weights = fame**1.1
        copies = np.ceil(weights / weights.sum() * max(1 << 20, 64 * items)).astype(np.int64)
        return cls(
            seed=seed,
            starts=starts_from(_share_out(ratings, _from_quantiles(_USER_COUNTS, users, rng), items)),
            genres=genres,
            traits=(traits / np.sqrt((traits**2).sum(axis=1).mean())).astype(np.float32),
            effects=effects * (_ITEM, _ITEM_TREND, _ITEM_IN_BULK),
            releases=np.where(rng.random(items) < 0.6, 0, rng.integers(_LAST_DAY - 200, size=items)),
            urn=np.repeat(np.arange(items, dtype=np.uint32), copies),
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts) - 1, len(self.traits)

    def catalogue(self) -> pl.DataFrame:
        rng = np.random.default_rng([self.seed, 1])
        old = 1999 - np.minimum(rng.exponential(14, len(self.releases)), 75).astype(np.int64)
        years = np.where(self.releases > 0, 1999 + (self.releases + 314) // 365, old)
        return pl.DataFrame(
            {
                "id": pl.int_range(1, len(years) + 1, eager=True).cast(pl.String),
                "title": invent_titles(self.genres[:, 0], years, rng),
                "year": years,
                "genres": [[GENRES[genre] for genre in dict.fromkeys(pair)] for pair in self.genres.tolist()],
            }
        )

    def batches(self) -> Iterator[Lines]:
        """All the ratings, sorted by user and item, some users at a time."""
        ranges, cuts = row_spans(self.starts, _ROWS_AT_ONCE), None
        with progress("simulating", int(self.starts[-1])) as advance:
            for first, last in spans(len(ranges), thread_count()):
                for lines in parallel_map(self._opinions, ranges[first:last]):
                    if cuts is None:
                        cuts = np.quantile(lines.values, np.cumsum(_STAR_SHARES)[:-1])
                    lines.values[:] = 1 + sum((lines.values > cut).view(np.uint8) for cut in cuts)
                    yield lines
                    advance(len(lines))

    def _opinions(self, users: tuple[int, int]) -> Lines:
        """Ratings on a continuous scale."""
        first, last = users
        rng = np.random.default_rng([self.seed, 2, first])
        counts = np.diff(self.starts[first : last + 1])
        user = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        sitting_days, sitting_sizes = _sittings(counts, rng)
        day = np.repeat(sitting_days, sitting_sizes)
        tastes, new_tastes = rng.standard_normal((2, len(counts), LANES), np.float32)
        draws = int(rng.integers(1 << 62))
        item = choose_items(starts_from(counts), day, tastes, self.traits, self.releases, self.urn, draws)
        generosity, drift, temper = rng.standard_normal((3, len(counts)))
        away = (day - (np.bincount(user, day) / counts)[user]) / 150
        away = np.sign(away) * np.abs(away) ** 0.4
        traits, (quality, trend, in_bulk) = self.traits[item], self.effects[item].T
        opinion = (
            quality
            + trend * (day - 1800) / 400
            + in_bulk * np.repeat(np.log(sitting_sizes) - 2.5, sitting_sizes)
            + _AGEING * (day - self.releases[item]) / 2000
            + _JUMP * (day >= _JUMP_DAY)
            + _USER * generosity[user]
            + _USER_DRIFT * drift[user] * away
            + _SITTING * np.repeat(rng.standard_normal(len(sitting_sizes)), sitting_sizes)
            + _TASTE * np.einsum("ij,ij->i", tastes[user], traits)
            + _TASTE_DRIFT * np.einsum("ij,ij->i", new_tastes[user], traits) * away
            + _NOISE * np.exp(0.2 * temper)[user] * rng.standard_normal(len(user))
        )
        return Lines(user + first, item.view(np.int32), opinion, (_FIRST_DAY + day) * DAY).merged("ratings")


def _shape(ratings: int, users: int | None, items: int | None) -> tuple[int, int]:
    """The Prize's numbers of users and films at its size, and fewer of both for fewer ratings."""
    if min(ratings, 1 if users is None else users, 1 if items is None else items) < 1:
        raise SettingError("The numbers of ratings, users and items must be at least 1.")
    size = ratings / _PRIZE_RATINGS
    users = users or max(round(_PRIZE_USERS * size**0.8), round(ratings**0.5), 2 * ratings // (items or 2 * ratings))
    items = items or max(min(round(_PRIZE_ITEMS * size**0.21), users * 2 // 5), -(-3 * ratings // users))
    if not users <= ratings <= users * items:
        raise SettingError(f"{users:,} users and {items:,} items make from {users:,} to {users * items:,} ratings.")
    return users, items


def _from_quantiles(quantiles: dict[float, int], size: int, rng: np.random.Generator) -> Doubles:
    evenly = (rng.permutation(size) + 0.5) / size
    return np.asarray(np.exp(np.interp(evenly, list(quantiles), np.log(list(quantiles.values())))))


def _share_out(total: int, weights: Doubles, most: int) -> Longs:
    """Whole numbers from 1 to `most` that add up to the total, otherwise in proportion to the weights."""
    counts = np.ones(len(weights), np.int64)
    while left := total - int(counts.sum()):
        running = np.cumsum(weights * (counts < most))
        counts = np.minimum(counts + np.diff(np.round(running / running[-1] * left), prepend=0).astype(np.int64), most)
    return counts


def _sittings(counts: Longs, rng: np.random.Generator) -> tuple[Longs, Longs]:
    """The day and size of each user's sittings in turn. Most are small; a few, often the first, hold the bulk."""
    sittings = np.clip(np.round(1.9 * counts**0.6 * rng.lognormal(0, 0.4, len(counts))), 1, counts).astype(np.int64)
    starts, user = starts_from(sittings), np.repeat(np.arange(len(counts)), sittings)
    joined = np.interp(rng.random(len(counts)), list(_JOINED_BY.values()), list(_JOINED_BY))
    stay = np.minimum(_LAST_DAY - joined, rng.exponential(1500, len(counts)))
    days = joined[user] + stay[user] * _running_shares(rng.exponential(size=len(user)), starts, user)
    appetite = rng.lognormal(0, 2, len(user))
    appetite[starts[:-1]] += rng.exponential(3 * sittings)
    spare = counts - sittings
    given = starts_from(spare)[user] + np.round(spare[user] * _running_shares(appetite, starts, user))
    return days.astype(np.int64), 1 + np.diff(given, prepend=0).astype(np.int64)


def _running_shares(weights: Doubles, starts: Longs, owners: Array) -> Doubles:
    """The share of its owner's total that each weight completes."""
    running = np.concatenate([[0], np.cumsum(weights)])
    return (running[1:] - running[starts[:-1]][owners]) / np.diff(running[starts])[owners]  # type: ignore[no-any-return]
