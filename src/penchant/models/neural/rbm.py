"""The conditional restricted Boltzmann machine (Salakhutdinov, Mnih and Hinton 2007), for any rating scale."""

from dataclasses import dataclass

import numpy as np

from penchant.arrays import LANES, Codes, Floats, aligned_zeros, in_lanes, padded, random_vectors, summed
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.kernels.networks import Pace
from penchant.kernels.rbm import LINEAR, expect_for_lists, expect_ratings, learn_contrast, reconstruct, sum_visible
from penchant.models.biases import Biases
from penchant.models.large import epochs_for
from penchant.models.model import Model
from penchant.models.neural.batches import Batch, batches_of_users, in_turn, over_tasks, steady_pace
from penchant.models.neural.levels import Levels
from penchant.models.run import Run
from penchant.models.scorer import Changes, Scorer, derived
from penchant.models.settings import setting
from penchant.models.shapes.equations import Equations
from penchant.records import expect, floats
from penchant.sparse import Sparse
from penchant.threads import over_spans, parallel_map, row_spans, spans

_STARTING_SPREAD = 0.02
_BYTES_PER_RATING = 15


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

    def scores(self, users: Codes) -> Floats:
        items, levels, biases = len(self.weights), self.levels, self._biases_by_level
        hidden, expected = self.hidden[users], np.empty((len(users), biases.shape[1]), np.float32)
        tilts = np.zeros((len(levels.shapes) - 1, *expected.shape), np.float32)
        for slot, table in enumerate(tilts, 1):
            np.matmul(hidden, self.weights[:, slot].T, out=table[:, :items])
        expect_for_lists(tilts, biases, levels.shapes, levels.ratings, expected)
        return expected[:, :items] + np.float32(self.unit) * self.user_biases[users, None]

    def solve_users(self) -> Changes:
        people, usual = self.histories, self.usual_shapes
        hidden, biases = aligned_zeros(len(people.users), self.weights.shape[2]), aligned_zeros(len(people.users))

        def solve(first: int, last: int) -> None:
            some = people if last - first == len(biases) else people.take_users(slice(first, last))
            by_item = self.levels.visible(some).transposed()
            biases[first:last] = self.levels.user_biases(by_item, usual, self.user_penalty)
            hidden[first:last] = self.hidden_means(by_item, biases[first:last])

        over_spans(solve, row_spans(people.starts, max(1 << 18, len(usual))))
        return {"hidden": hidden, "user_biases": biases}

    def hidden_means(self, by_item: Sparse, user_biases: Floats) -> Floats:
        sizes = np.zeros((len(self.levels.shapes) + 1, len(by_item.columns)), np.float32)
        machine = (self.weights, self.usual_shapes, self.levels.shapes)
        return np.tanh(sum_visible(np.flatnonzero(by_item.counts), *by_item.arrays, user_biases, *machine, sizes))

    def solve_items(self, new_items: Codes) -> Changes:
        """Biases from the item's own ratings, and weights by a ridge regression on its raters' hidden units."""
        rows, biases, weights = self.data.of_items(new_items), self.level_biases.copy(), self.weights.copy()
        levels = self.levels.nearest(rows.values)
        tallies = self.levels.tallies(rows.with_values(levels), self.user_biases)
        biases[new_items], weights[new_items] = self.levels.biases(tallies, self.item_penalty), 0
        usual = self.levels.usual_shapes(biases[new_items])
        penalties = np.full(len(new_items), max(self.prior, 1), np.float32)
        for slot in range(1, len(self.levels.shapes)):
            expected = usual[rows.rows, slot] + self.user_biases[rows.columns] * (slot == LINEAR)
            targets = rows.with_values(self.levels.shapes[slot, levels] - expected)
            weights[new_items, slot], _ = Equations(targets=targets, fixed=self.hidden, penalties=penalties).solve()
        return {"weights": weights, "level_biases": biases}

    @derived
    def usual_shapes(self) -> Floats:
        return self.levels.usual_shapes(self.level_biases)

    @derived
    def _biases_by_level(self) -> Floats:
        return in_lanes(self.level_biases[:, : self.levels.count].T)

    def sizes(self) -> dict[str, int]:
        return super().sizes() | {"slots": len(self.levels.shapes)}

    def check(self) -> None:
        super().check()
        self.levels.check()
        expect(self.hidden.shape[1] % LANES == 0, "hidden units are not padded to whole lanes")


def _sampled(means: Floats, rng: np.random.Generator) -> Floats:
    """Units of -1 or 1 with these means. Sixteen random bits for each are plenty, and quicker than a float."""
    draws = rng.bit_generator.random_raw(means.size // 4).view(np.int16).reshape(means.shape)
    return np.copysign(np.float32(1), means * np.float32(1 << 15) - draws)


class Contrast:
    """Contrastive divergence, which changes a machine's weights in place. No batch may exceed `most_entries`."""

    def __init__(self, machine: RBMScorer, penalties: Floats, gibbs_steps: int, most_entries: int) -> None:
        self.machine, self.penalties, self.gibbs_steps = machine, penalties, gibbs_steps
        self.moments = aligned_zeros(*penalties.shape, 2)
        self._sizes, self._changes = aligned_zeros(2, penalties.shape[1] + 1, most_entries)

    def step(self, batch: Batch, pace: Pace, rng: np.random.Generator) -> float:
        """Returns the squared error of the first reconstruction."""
        machine, entries, errors = self.machine, batch.columns.arrays, []
        weights, usual, levels = machine.weights, machine.usual_shapes, machine.levels
        sizes, changes = self._sizes, self._changes
        biases = machine.user_biases[batch.members]
        fields = summed(over_tasks(sum_visible, batch.tasks, *entries, biases, weights, usual, levels.shapes, sizes))
        means = dreamt = np.tanh(fields)
        for _ in range(self.gibbs_steps):
            samples = _sampled(dreamt, rng)
            given = (samples, weights, machine.level_biases, usual, levels.shapes, levels.count, sizes, changes)
            parts, squares = zip(*over_tasks(reconstruct, batch.tasks, *entries, *given), strict=True)
            dreamt = np.tanh(summed(parts) + fields)
            errors.append(sum(squares))
        found = (sizes, changes, means - dreamt, dreamt)
        over_tasks(learn_contrast, batch.tasks, *entries[:2], *found, weights, self.moments, self.penalties, pace)
        return float(errors[0])


@dataclass(frozen=True, kw_only=True)
class RBM(Model):
    """A restricted Boltzmann machine: on-or-off hidden traits that give each rating level a probability."""

    name = "rbm"

    factors: int = setting(64, "Hidden units.", low=1, high=4096, search=(16, 256))
    epochs: int | None = setting(
        None, "Passes over the ratings. By default 15, or fewer for large data.", low=1, search=(10, 100)
    )
    learning_rate: float = setting(0.1, "The length of the first steps.", low=0, search=(0.02, 0.4))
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
            _BYTES_PER_RATING * len(data) + 4.0 * width * (slots * items + len(data.users)),
            "Use fewer factors, or svd.",
        )
        seen = data.user_counts + (data.unrated.counts if data.unrated else 0)
        start, batches = Biases.fit(data), batches_of_users(data, seen, levels.visible, run)
        counts, tallies = np.zeros(items, np.int64), np.zeros((items, levels.count + 1))
        for batch in batches:
            counts += batch.columns.counts
            tallies += levels.tallies(batch.columns, start.users[batch.members] / np.float32(data.spread))
        weights = random_vectors(run.rng(0), items * slots, self.factors, _STARTING_SPREAD).reshape(items, slots, width)
        weights[counts == 0] = 0
        machine = RBMScorer(
            data=data,
            levels=levels,
            unit=data.spread,
            prior=self.prior,
            weights=weights,
            level_biases=levels.biases(tallies, start.item_penalty),
            user_penalty=start.user_penalty,
            item_penalty=start.item_penalty,
            user_biases=aligned_zeros(len(data.users)),
            hidden=aligned_zeros(len(data.users), width),
        )
        # Shapes of higher degree explain less, so they are shrunk more.
        by_shape = np.maximum(np.arange(slots) ** 2, 0.5)
        penalties = np.outer(self.penalty + self.prior / np.maximum(counts, 1), by_shape).astype(np.float32)
        contrast = Contrast(machine, penalties, self.gibbs_steps, max(len(batch.columns.values) for batch in batches))
        usual = machine.usual_shapes

        def find_biases(batch: Batch) -> None:
            machine.user_biases[batch.members] = levels.user_biases(batch.columns, usual, start.user_penalty)

        def find_hidden(batch: Batch) -> None:
            machine.hidden[batch.members] = machine.hidden_means(batch.columns, machine.user_biases[batch.members])

        parallel_map(find_biases, batches)
        epochs = self.epochs or epochs_for(data, 15, 5)
        for epoch in run.epochs(epochs, state=(weights, contrast.moments)):
            rng, squares = run.rng(2, epoch), 0.0
            for batch, to_come in in_turn(batches, epoch, epochs, rng):
                squares += contrast.step(batch, steady_pace(self.learning_rate * to_come), rng)
            run.record(epoch, train_rmse=data.spread * (squares / len(data)) ** 0.5)
        parallel_map(find_hidden, batches)
        return machine
