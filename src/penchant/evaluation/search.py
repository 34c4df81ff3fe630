"""Which settings to try: a grid, random draws, or Optuna's suggestions."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Protocol

import numpy as np

from penchant.errors import SettingError, did_you_mean, require_extra
from penchant.evaluation.split import generator
from penchant.models.model import Model
from penchant.models.settings import settings_of

SEARCHES = ("random", "grid", "optuna")
Settings = dict[str, Any]
_USUAL_TRIALS = 30
_USUAL_GRID = 64
_MOST_IN_GRID = 10_000
_MOST_POINTS = 9


@dataclass(frozen=True)
class Range:
    """Logarithmic if it starts above zero."""

    low: float
    high: float
    whole: bool

    def at(self, share: float) -> float:
        """The value this far along."""
        if self.low > 0:
            return self.tidied(self.low * (self.high / self.low) ** share)
        return self.tidied(self.low + (self.high - self.low) * share)

    def tidied(self, value: float) -> float:
        return round(value) if self.whole else min(max(float(f"{value:.3g}"), self.low), self.high)


Space = dict[str, Range | list[Any]]


def space_of(model: Model, given: Mapping[str, Sequence[Any]] | None, fixed: Collection[str]) -> Space:
    """What was given, or else the declared search of each setting that nobody has chosen."""
    declared = settings_of(type(model))
    if given is None:
        given = {
            name: each.search
            for name, each in declared.items()
            if each.search is not None and name not in fixed and getattr(model, name) == each.checked(each.default)
        }
    if not given:
        raise SettingError(f"{model.name} has no settings left to search. Name some, as in --try KEY=A,B,C.")
    space: Space = {}
    for name, wanted in given.items():
        if isinstance(wanted, str) or not isinstance(wanted, Collection) or not len(wanted):
            raise SettingError(f"Give {name} a list of choices or a range (low, high), not {wanted!r}.")
        values = [getattr(model.with_settings(**{name: value}), name) for value in wanted]
        if not isinstance(wanted, tuple) or len(wanted) != 2:
            space[name] = list(dict.fromkeys(values))
        elif all(type(value) in (int, float) for value in values) and values[0] < values[1]:
            space[name] = Range(values[0], values[1], whole=isinstance(values[0], int))
        else:
            raise SettingError(f"A range of {name} must go from a number to a higher one, not {wanted!r}.")
    return space


class Search(Protocol):
    size: int

    def ask(self, number: int) -> Settings: ...

    def tell(self, number: int, loss: float | None) -> None:
        """None means that the trial was pruned or failed."""


def search_named(name: str, space: Space, trials: int | None, seed: int) -> Search:
    if trials is not None and trials < 1:
        raise SettingError(f"trials must be at least 1, not {trials}.")
    if name == "grid":
        return _Listed(_grid(space, trials))
    if name == "random":
        return _Listed([_drawn(space, generator(seed, 3, number)) for number in range(trials or _USUAL_TRIALS)])
    if name == "optuna":
        return _Optuna(space, trials or _USUAL_TRIALS, seed)
    raise SettingError(f"There is no search named {name!r}. {did_you_mean(name, SEARCHES)}")


class _Listed:
    def __init__(self, candidates: list[Settings]) -> None:
        self._candidates = list({tuple(each.values()): each for each in candidates}.values())
        self.size = len(self._candidates)

    def ask(self, number: int) -> Settings:
        return self._candidates[number]

    def tell(self, number: int, loss: float | None) -> None:
        pass


class _Optuna:
    """Seeded and held in memory: told the same results again, it suggests the same settings, and so it resumes."""

    def __init__(self, space: Space, trials: int, seed: int) -> None:
        require_extra("tune", "The search 'optuna'", "optuna")
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(seed=seed % 2**32, n_startup_trials=8)
        self._study, self._space, self.size = optuna.create_study(sampler=sampler), space, trials

    def ask(self, number: int) -> Settings:
        trial, settings = self._study.ask(), {}
        for name, among in self._space.items():
            if isinstance(among, Range):
                settings[name] = among.at(trial.suggest_float(name, 0, 1))
            else:
                settings[name] = among[int(trial.suggest_categorical(name, range(len(among))) or 0)]
        return settings

    def tell(self, number: int, loss: float | None) -> None:
        self._study.tell(number, math.inf if loss is None else loss)


def _drawn(space: Space, rng: np.random.Generator) -> Settings:
    return {
        name: among.at(rng.random()) if isinstance(among, Range) else among[rng.integers(len(among))]
        for name, among in space.items()
    }


def _grid(space: Space, trials: int | None) -> list[Settings]:
    """Every combination. A range gives the middles of as many equal parts as the trials allow."""

    def size(points: int) -> int:
        return math.prod(points if isinstance(among, Range) else len(among) for among in space.values())

    points = max((each for each in range(2, _MOST_POINTS + 1) if size(each) <= (trials or _USUAL_GRID)), default=2)
    if size(points) > (trials or _MOST_IN_GRID):
        raise SettingError(
            f"The smallest grid over {', '.join(space)} has {size(points):,} combinations. "
            "Allow that many --trials, name fewer with --try, or use --search random."
        )
    axes = [
        [among.at((point + 0.5) / points) for point in range(points)] if isinstance(among, Range) else among
        for among in space.values()
    ]
    return [dict(zip(space, values, strict=True)) for values in product(*axes)]
