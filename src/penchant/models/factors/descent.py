"""The training that SVD++ and the time models share: descent user by user, with vectors centred on what was seen."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from penchant.arrays import LANES, Floats, Indices, Longs, Narrow, aligned_zeros, even_cuts, random_vectors
from penchant.data.interactions import Interactions
from penchant.kernels.implicit import find_centres, fit_centres
from penchant.kernels.user_descent import BIAS, Form, Items, Penalties, Rows, Users, Windows, descend_users
from penchant.models.biases import Biases
from penchant.models.run import Run
from penchant.sparse import Sparse
from penchant.threads import over_spans, parallel_map, row_spans, spans

_STARTING_SPREAD = 0.03
_RATINGS_PER_BLOCK = 50_000
_MOST_BANDS = 8
_LONGEST_RUN, _FEWEST_RUNS = 16, 256


def untimed() -> Windows:
    none = np.empty(0, np.float32)
    slots, item_terms = np.empty((0, 0), np.uint16), np.empty((0, 2), np.uint8)
    return Windows(slots, np.empty(0, np.int64), none, none, item_terms, none, aligned_zeros(0, 0))


def penalties_of(**given: float) -> Penalties:
    """Those that are not given belong to terms that the model lacks."""
    return Penalties(*(np.float32(given.get(name, 1)) for name in Penalties._fields))


def standardised(data: Interactions, mean: float, unit: float) -> Rows:
    return Rows(
        data.starts, data.item_codes, data.values.codes, ((data.values.levels - mean) / unit).astype(np.float32)
    )


def falling_paces(passes: int) -> Floats:
    return (1 - np.arange(passes) / passes).astype(np.float32)


def centres_of(histories: Interactions, implicit: Floats, out: Floats | None = None) -> Floats:
    """The vector that each user is expected to have, from which items they saw and not how they rated them."""
    centres = aligned_zeros(len(histories.users), implicit.shape[1]) if out is None else out
    over_spans(find_centres, row_spans(histories.starts), *_seen(histories), implicit, centres)
    return centres


@dataclass(frozen=True, kw_only=True)
class Factors:
    """Which vectors a model has, and how they learn. The default is none."""

    count: int = 0
    learning_rate: float = 0.0
    implicit_prior: float = 1.0
    penalties: dict[str, float] = field(default_factory=dict)
    drifting: bool = False
    by_day: bool = False


@dataclass(frozen=True)
class Descent:
    """Everything that is learned, in units of the ratings' standard deviation.

    A user's vector here is the whole of Koren's `p + sum y / sqrt(n)`, and the penalty on `p` pulls it towards the
    second part, its centre. The objective is the same, but the `y` never meet the ratings, so an epoch is linear.
    """

    data: Interactions
    factors: Factors
    users: Users
    items: Items
    windows: Windows
    implicit: Floats

    @classmethod
    def starting(
        cls, data: Interactions, run: Run, biases: Biases, factors: Factors, item_counts: Floats, windows: Windows
    ) -> Self:
        """`item_counts` has a column for each of an item's terms."""
        vectors = random_vectors(run.rng(0), len(data.items), factors.count, _STARTING_SPREAD)
        vectors[data.item_counts == 0] = 0
        people, width = len(data.users), vectors.shape[1]
        users = Users(*(aligned_zeros(people, size) for size in (3, width, width, width * factors.drifting)))
        items = Items(np.zeros_like(item_counts), item_counts, vectors)
        users.terms[:, BIAS], items.terms[:, BIAS] = biases.users / data.spread, biases.items / data.spread
        return cls(data, factors, users, items, windows, aligned_zeros(*vectors.shape))

    def train(self, run: Run, epochs: int, penalties: Penalties) -> None:
        data, users = self.data, self.users
        gaps, stretches = aligned_zeros(*users.vectors.shape), _stretches(data)
        by_lane = aligned_zeros(gaps.shape[1] // LANES, len(data.items), LANES)
        user_penalties = (penalties.user_vector + penalties.per_rating * data.user_counts) * (data.user_counts > 0)
        pulls = (user_penalties / self.factors.implicit_prior).astype(np.float32)
        state = (*users, self.items.terms, self.items.vectors, self.windows.effects, self.windows.vectors)

        fitted = (*_seen(data), users.vectors, pulls, gaps)

        def fit_lanes(first: int, last: int, order: Indices) -> None:
            fit_centres(order, *fitted, by_lane[first], users.centres, first * LANES)

        for epoch in run.epochs(epochs, state=(*state, by_lane, gaps)):
            rng = run.rng(1, epoch)
            order = _shuffled(len(data.users), rng)
            squares = self._visit(order, stretches, rng, penalties, falling_paces(epochs)[epoch : epoch + 1])
            run.record(epoch, train_rmse=data.spread * (squares / len(data)) ** 0.5)
            over_spans(fit_lanes, spans(len(by_lane), 1), order)
        self.implicit[:] = by_lane.transpose(1, 0, 2).reshape(self.implicit.shape)
        centres_of(data, self.implicit, out=users.centres)

    def _visit(
        self, order: Indices, stretches: Longs, rng: np.random.Generator, penalties: Penalties, paces: Floats
    ) -> float:
        """Cross bands of users with ranges of items. Blocks that run together share neither, so nothing races."""
        data, side = self.data, len(stretches) - 1
        bands = np.split(order, even_cuts(data.user_counts[order], side))
        learned = (standardised(data, data.mean, data.spread), self.users, self.items, self.windows)
        given = (*learned, Form.of(self.users, self.windows), penalties, paces, np.float32(self.factors.learning_rate))

        def descend(block: tuple[int, int]) -> float:
            band, group = bands[block[0]], block[1]
            return descend_users(band, stretches[group].take(band), stretches[group + 1].take(band), *given, True)

        rounds = ([(band, (band + shift) % side) for band in range(side)] for shift in rng.permutation(side))
        return sum(sum(parallel_map(descend, blocks)) for blocks in rounds)


def _shuffled(users: int, rng: np.random.Generator) -> Indices:
    """Short runs of users in a random order. A run's arrays lie together in memory."""
    run = int(np.clip(users // _FEWEST_RUNS, 1, _LONGEST_RUN))
    order = (run * rng.permutation(-(-users // run))[:, None] + np.arange(run)).astype(np.uint32)
    return order[order < users]


def _stretches(data: Interactions) -> Longs:
    """The row at which each of some equally busy ranges of items begins for each user, and where the last ends."""
    side = int(np.clip(2 * round((len(data) / _RATINGS_PER_BLOCK) ** 0.5 / 2), 1, _MOST_BANDS))
    edges = np.array([0, *even_cuts(data.item_counts, side), len(data.items)])
    stretches = np.empty((side + 1, len(data.users)), np.int64)

    def find(first: int, last: int) -> None:
        origins, begin = np.arange(last - first) * len(data.items), data.starts[first]
        cells = np.repeat(origins, data.user_counts[first:last]) + data.item_codes[begin : data.starts[last]]
        stretches[:, first:last] = begin + np.searchsorted(cells, origins + edges[:, None])

    over_spans(find, row_spans(data.starts))
    return stretches


def _seen(data: Interactions) -> tuple[Longs, Narrow, Longs, Indices]:
    unrated = data.unrated or Sparse.empty(*data.shape)
    return data.starts, data.item_codes, unrated.starts, unrated.columns
