"""Matrix factorisation by stochastic gradient descent over the known ratings (Funk 2006; Koren et al. 2009)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from penchant.arrays import LANES, Doubles, Floats, Longs, Narrow, in_lanes, padded, random_vectors
from penchant.data.interactions import Interactions
from penchant.kernels.sgd import descend_block
from penchant.models.biases import Biases
from penchant.models.grid import Grid
from penchant.models.model import Model
from penchant.models.run import Run
from penchant.models.settings import setting
from penchant.models.shapes.equations import Ridge
from penchant.models.shapes.vectors import RidgeScorer, dot_products
from penchant.models.validation import Holdout

_USUAL_EPOCHS, _PATIENCE = 30, 5
_TOO_MANY_TO_OVERFIT = 20_000_000
_STARTING_SPREAD = 0.03
_BIAS_RATE_SHARE = 0.25
_LEAST_FOLD_IN_PENALTY = 2.0
_RUNAWAY = 100


@dataclass(frozen=True, kw_only=True)
class SVD(Model):
    """Biases and latent factors, learned one rating at a time: the Prize's workhorse."""

    name = "svd"

    factors: int = setting(64, "The length of each user's and item's vector.", low=1, high=4096, search=(8, 256))
    epochs: int | None = setting(None, "Passes over the ratings. By default, up to 30.", low=1, search=(10, 100))
    learning_rate: float = setting(
        0.03, "The first step size, for ratings of unit spread.", low=0, search=(0.003, 0.06)
    )
    decay: bool = setting(True, "Lower the step size evenly towards zero.")
    penalty: float = setting(0.025, "Shrinks a vector at each step. 0 shrinks nothing.", low=0, search=(0.005, 0.2))
    caution: float = setting(
        260.0, "A vector with this many ratings is shrunk twice as hard.", low=0, search=(10, 1000)
    )
    biases: bool = setting(True, "Fit the mean and a bias for each user and item.")
    early_stopping: bool | None = setting(
        None, "Find on held-out rows how long to train, then train on all. By default, unless epochs is given."
    )

    def train(self, data: Interactions, run: Run) -> RidgeScorer:
        vectors = 4.0 * padded(self.factors) * (len(data.users) + 3 * len(data.items))
        run.reserve(5.0 * len(data) + vectors, "Use fewer factors, or baseline.")
        epochs = self.epochs or _USUAL_EPOCHS
        stops_early = self.early_stopping
        if stops_early is None:
            stops_early = self.epochs is None and len(data) < _TOO_MANY_TO_OVERFIT
        holdout = Holdout.draw(data, run.rng()) if stops_early else None
        if holdout:
            epochs = self._useful_epochs(holdout.rest_of(data), holdout, epochs, run)
        descent, rates = _Descent(self, data, run), self._rates(epochs)
        for epoch in run.epochs(epochs, state=descent.state):
            error = descent.step(epoch, rates[epoch])
            if not holdout:
                run.record(epoch, train_rmse=error)
        return descent.finish()

    def _useful_epochs(self, rest: Interactions, holdout: Holdout, most: int, run: Run) -> int:
        descent, rates, errors = _Descent(self, rest, run), self._rates(most), np.full(most, np.inf)
        for epoch in run.epochs(most, state=(*descent.state, errors)):
            train_error = descent.step(epoch, rates[epoch])
            errors[epoch] = holdout.rmse(descent.predict(holdout))
            run.record(epoch, train_rmse=train_error, validation_rmse=errors[epoch])
            # The first epochs often show nothing, while the vectors grow from near zero.
            if epoch - errors.argmin() >= _PATIENCE and errors[epoch] > 1.002 * errors.min():
                break
        best = int(errors.argmin()) + 1
        # A shorter schedule decays sooner, so match the distance travelled, not the count.
        return int(np.ceil(most * rates[:best].sum() / rates.sum())) if rates.any() else best

    def _rates(self, epochs: int) -> Doubles:
        return np.linspace(self.learning_rate, 0 if self.decay else self.learning_rate, epochs, endpoint=False)


class _Descent:
    """The parameters while they are learned: for ratings of unit spread, and with items in the grid's order."""

    def __init__(self, model: SVD, data: Interactions, run: Run) -> None:
        self._model, self._data, self._run = model, data, run
        none = Biases(0.0, np.zeros(len(data.users), np.float32), np.zeros(len(data.items), np.float32))
        self._start = start = Biases.fit(data, sweeps=2) if model.biases else none
        self._unit = data.spread if model.biases else float(np.hypot(data.spread, data.mean))
        self._levels = ((data.values.levels - start.mean) / self._unit).astype(np.float32)
        self._grid = Grid.of(data, run.kernel_seed())
        self._item_places = np.argsort(self._grid.item_order)
        self._users = random_vectors(run.rng(0), len(data.users), model.factors, _STARTING_SPREAD)
        self._items = random_vectors(run.rng(1), len(data.items), model.factors, _STARTING_SPREAD)
        if not model.biases:
            # The products must supply the mean, so start them there.
            level = np.sqrt(abs(data.mean) / self._unit / model.factors)
            self._users[:, : model.factors] += level
            self._items[:, : model.factors] += np.copysign(level, data.mean)
        self._user_terms = self._terms(start.users, start.user_penalty, data.user_counts)
        self._item_terms = self._terms(start.items, start.item_penalty, data.item_counts)[self._grid.item_order]
        self._lanes = (0,) * (self._users.shape[1] // LANES)
        self.state = (self._users, self._items, self._user_terms, self._item_terms)

    def step(self, epoch: int, rate: float) -> float:
        """One epoch. Returns the RMSE of the errors met during it."""
        rates = np.float32(rate), np.float32(rate * _BIAS_RATE_SHARE * self._model.biases)
        squares = self._grid.visit(partial(self._descend, rates), self._run.rng(2, epoch))
        error = np.sqrt(squares / len(self._data))
        if not (error < _RUNAWAY and max(self._items.max(), -self._items.min()) < _RUNAWAY):
            raise self._run.diverged()
        return float(error * self._unit)

    def predict(self, holdout: Holdout) -> Floats:
        users, items = holdout.pairs.users, self._item_places[holdout.pairs.items]
        products = dot_products(self._users, users, self._items, items)
        return (products + self._user_terms[users, 0] + self._item_terms[items, 0]) * self._unit + self._start.mean  # type: ignore[no-any-return]

    def finish(self) -> RidgeScorer:
        data, unit = self._data, self._unit
        self._users *= unit**0.5
        self._users[data.user_counts == 0] = 0
        items = in_lanes(self._items[self._item_places] * unit**0.5)
        items[data.item_counts == 0] = 0
        return RidgeScorer(
            data=data,
            mean=self._start.mean,
            user_biases=self._user_terms[:, 0] * unit,
            item_biases=self._item_terms[self._item_places, 0] * unit,
            user_vectors=self._users,
            item_vectors=items,
            user_ridge=self._ridge(self._start.user_penalty),
            item_ridge=self._ridge(self._start.item_penalty),
        )

    def _descend(self, rates: tuple[np.float32, ...], ratings: Narrow, user: int, item: int) -> float:
        users, items = self._users[user:].ravel(), self._items[item:].ravel()
        sides = (users, self._user_terms[user:], items, self._item_terms[item:])
        return descend_block(ratings, self._levels, *sides, self._lanes, *rates)

    def _terms(self, biases: Floats, bias_penalty: float, counts: Longs) -> Floats:
        """A bias, and the penalties on it and on the vector at each of the row's steps."""
        shares, penalty = 1 / np.maximum(counts, 1), self._model.penalty
        # Shrinking by more than the whole in one step would overshoot.
        on_vector = np.minimum(penalty * (1 + self._model.caution * shares), 1 / max(self._model.learning_rate, 1e-9))
        return np.column_stack([biases / self._unit, bias_penalty * shares * (penalty > 0), on_vector]).astype(
            np.float32
        )

    def _ridge(self, bias_penalty: float) -> Ridge:
        """The regression whose answer the descent approaches, for newcomers."""
        model = self._model
        constant = max(model.penalty * model.caution, _LEAST_FOLD_IN_PENALTY) if model.biases else model.penalty
        return Ridge(
            constant=constant * self._unit,
            per_rating=model.penalty * self._unit,
            bias_constant=bias_penalty if model.biases else None,
        )
