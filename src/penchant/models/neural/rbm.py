"""The conditional restricted Boltzmann machine (Salakhutdinov, Mnih and Hinton 2007), for any rating scale."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from penchant.arrays import LANES, Codes, Floats, aligned_zeros, in_lanes, padded, random_vectors
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.kernels.rbm import DATA, LINEAR, contrast, expect_ratings
from penchant.models.biases import Biases, solve_biases
from penchant.models.model import Model
from penchant.models.neural.batches import descend_in_batches
from penchant.models.run import Run
from penchant.models.scorer import Changes, Scorer, derived
from penchant.models.settings import setting
from penchant.models.shapes.equations import Equations
from penchant.records import Record, expect, floats
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans, spans

_UNRATED = -1
_TILTING_STEPS = 12
_SMOOTHING = 40
_STARTING_SPREAD = 0.02


@dataclass(frozen=True, kw_only=True, eq=False)
class Levels(Record):
    """A rating scale as the softmax units see it. Arrays are padded with zeros beyond the `count` of levels."""

    count: int
    ratings: Floats = floats(LANES)
    shares: Floats = floats(LANES)
    shapes: Floats = floats("slots", LANES)
    """Polynomials in the rating, of degree 0 upwards, orthonormal under the shares."""

    @classmethod
    def of(cls, data: Interactions, degree: int) -> Self:
        """A scale that is too fine is cut into equal parts, and each stands for the mean of its ratings."""
        used = data.level_counts > 0
        values, counts = data.values.levels[used], data.level_counts[used]
        if len(values) > LANES:
            parts = np.unique(
                np.digitize(values, np.linspace(values[0], values[-1], LANES + 1)[1:-1]), return_inverse=True
            )[1]
            values, counts = (
                np.bincount(parts, values * counts) / np.bincount(parts, counts),
                np.bincount(parts, counts),
            )
        shares = counts / counts.sum()
        powers = np.vander((values - data.mean) / data.spread, min(degree + 1, len(values)), increasing=True)
        basis, triangle = np.linalg.qr(powers * shares[:, None] ** 0.5)
        shapes = (basis * np.sign(np.diag(triangle))).T / shares**0.5
        # A scale of one level still gets a linear shape, of zero.
        shapes = np.pad(shapes, ((0, int(len(values) == 1)), (0, 0)))
        ratings, shares = in_lanes(np.array([values, shares]))
        return cls(count=len(values), ratings=ratings, shares=shares, shapes=in_lanes(shapes))

    def nearest(self, rows: Sparse) -> Sparse:
        ratings = self.ratings[: self.count]
        return rows.with_values(np.searchsorted((ratings[1:] + ratings[:-1]) / 2, rows.values))

    def visible(self, histories: Interactions) -> Sparse:
        """The level of each user's ratings, and then the items that they saw without rating."""
        rated, unrated = self.nearest(histories.by_user), histories.unrated
        return rated.beside(unrated.with_values(np.full(len(unrated.columns), _UNRATED))) if unrated else rated

    def biases(self, by_item: Sparse, user_biases: Floats, penalty: float) -> Floats:
        """The logarithm of each item's smoothed shares of the levels, tilted to allow for who its raters were."""
        levels, linear = self.nearest(by_item).values.astype(np.int64), self.shapes[LINEAR, : self.count]
        cells = by_item.rows.astype(np.int64) * self.count + levels
        counts = np.bincount(cells, minlength=by_item.shape[0] * self.count).reshape(-1, self.count)
        shares = counts + _SMOOTHING * self.shares[: self.count]
        wanted = solve_biases(by_item.with_values(linear[levels]), 0, user_biases, penalty)
        for _ in range(_TILTING_STEPS):
            shares *= np.exp(np.outer(wanted - shares @ linear / shares.sum(axis=1), linear) / 2)
        return in_lanes(np.log(shares / shares.sum(axis=1, keepdims=True)))

    def usual_shapes(self, biases: Floats) -> Floats:
        """Each shape's mean for each item. The constant shape is left as it is."""
        means = np.exp(biases) @ self.shapes.T
        means[:, 0] = 0
        return means

    def check(self) -> None:
        super().check()
        expect(1 <= self.count <= LANES and len(self.shapes) > LINEAR, "the scale is malformed")


@dataclass(frozen=True, kw_only=True)
class RBMScorer(Scorer):
    levels: Levels
    unit: float
    prior: float
    user_penalty: float
    item_penalty: float
    weights: Floats = floats("items", "slots", "width")
    level_biases: Floats = floats("items", LANES)
    user_biases: Floats = floats("users")
    hidden: Floats = floats("users", "width")

    def predict_known(self, pairs: Pairs) -> Floats:
        expected = np.empty(len(pairs), np.float32)
        asked = (np.ascontiguousarray(side, np.int32) for side in (pairs.users, pairs.items))
        machine = (self.weights, self.level_biases, self.levels.shapes, self.levels.ratings)
        over_spans(expect_ratings, spans(len(pairs), 1 << 15), *asked, self.hidden, *machine, expected)
        return expected + np.float32(self.unit) * self.user_biases[pairs.users]

    def solve_users(self) -> Changes:
        rows = self.levels.visible(self.histories)
        vectors, biases = aligned_zeros(rows.shape[0], 2, self.weights.shape[2]), aligned_zeros(rows.shape[0])

        def solve(first: int, last: int) -> None:
            part = rows.take(np.arange(first, last))
            coefficients = np.empty((len(part.columns), len(self.levels.shapes), 2), np.float32)
            given = (*part.arrays, *self.machine)
            contrast(0, last - first, *given, 0, 0, coefficients, vectors[first:last], biases[first:last])

        over_spans(solve, row_spans(rows.starts))
        return {"hidden": in_lanes(vectors[:, DATA]), "user_biases": biases}

    def solve_items(self, new_items: Codes) -> Changes:
        """Biases from the item's own ratings, and weights by a ridge regression on its raters' hidden units."""
        rows, biases, weights = self.data.of_items(new_items), self.level_biases.copy(), self.weights.copy()
        biases[new_items], weights[new_items] = self.levels.biases(rows, self.user_biases, self.item_penalty), 0
        levels, usual = self.levels.nearest(rows).values.astype(int), self.levels.usual_shapes(biases[new_items])
        penalties = np.full(len(new_items), max(self.prior, 1), np.float32)
        for slot in range(1, len(self.levels.shapes)):
            expected = usual[rows.rows, slot] + self.user_biases[rows.columns] * (slot == LINEAR)
            targets = rows.with_values(self.levels.shapes[slot, levels] - expected)
            weights[new_items, slot], _ = Equations(targets=targets, fixed=self.hidden, penalties=penalties).solve()
        return {"weights": weights, "level_biases": biases}

    @derived
    def machine(self) -> tuple[Floats, Floats, Floats, Floats, np.float32]:
        """What `contrast` takes of the model."""
        levels, usual = self.levels, self.levels.usual_shapes(self.level_biases)
        return self.weights, self.level_biases, usual, levels.shapes, np.float32(self.user_penalty)

    def sizes(self) -> dict[str, int]:
        return super().sizes() | {"slots": len(self.levels.shapes)}

    def check(self) -> None:
        super().check()
        self.levels.check()
        expect(self.hidden.shape[1] % LANES == 0, "hidden units are not padded to whole lanes")


@dataclass(frozen=True, kw_only=True)
class RBM(Model):
    """A restricted Boltzmann machine: on-or-off hidden traits that give each rating level a probability."""

    name = "rbm"

    factors: int = setting(64, "Hidden units.", low=1, high=4096, search=(16, 256))
    epochs: int = setting(15, "Passes over the ratings.", low=1, search=(10, 100))
    learning_rate: float = setting(0.03, "The length of the first steps.", low=0, search=(0.005, 0.2))
    degree: int = setting(
        2, "The degree of the weights, as polynomials in the rating.", low=1, high=LANES - 1, search=[1, 2, 3]
    )
    gibbs_steps: int = setting(1, "Rounds of sampling in each reconstruction.", low=1, high=100, search=[1, 2, 3])
    penalty: float = setting(0.4, "Shrinks an item's weights, for each of its ratings.", low=0, search=(0.05, 2))
    prior: float = setting(120.0, "Shrinks an item's weights however many ratings it has.", low=0, search=(20, 500))

    def train(self, data: Interactions, run: Run) -> RBMScorer:
        levels, items, width = Levels.of(data, self.degree), len(data.items), padded(self.factors)
        slots = len(levels.shapes)
        run.reserve(
            58.0 * len(data) + 4.0 * width * (2 * slots * items + 3 * len(data.users)), "Use fewer factors, or svd."
        )
        rows, start = levels.visible(data), Biases.fit(data)
        counts = np.bincount(rows.columns, minlength=items)
        weights = random_vectors(run.rng(0), items * slots, self.factors, _STARTING_SPREAD).reshape(items, slots, width)
        weights[counts == 0] = 0
        machine = RBMScorer(
            data=data,
            levels=levels,
            unit=data.spread,
            prior=self.prior,
            weights=weights,
            level_biases=levels.biases(data.by_item, start.users / data.spread, start.item_penalty),
            user_penalty=start.user_penalty,
            item_penalty=start.item_penalty,
            user_biases=aligned_zeros(len(data.users)),
            hidden=aligned_zeros(len(data.users), width),
        )
        # Shapes of higher degree explain less, so they are shrunk more.
        by_shape = np.maximum(np.arange(slots) ** 2, 0.5)
        penalties = np.outer(self.penalty + self.prior / np.maximum(counts, 1), by_shape).astype(np.float32)

        def forward(first: int, last: int, batch: Sparse, seed: int, coefficients: Floats, vectors: Floats) -> float:
            given, biases = (*batch.arrays, *machine.machine), np.empty(len(vectors), np.float32)
            return contrast(first, last, *given, self.gibbs_steps, seed, coefficients, vectors, biases)

        for epoch, squares in descend_in_batches(
            rows, weights, penalties, forward, run, self.epochs, self.learning_rate
        ):
            run.record(epoch, train_rmse=data.spread * (squares / len(data)) ** 0.5)
        return replace(machine, **machine.solve_users())
