"""A model is a frozen dataclass of settings that knows how to train."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from penchant.data.interactions import Interactions
from penchant.errors import DataError, SettingError, did_you_mean, nearest
from penchant.files import PathLike
from penchant.models.checkpoints import Checkpoints
from penchant.models.run import Point, Run
from penchant.models.scorer import Scorer
from penchant.models.settings import settings_of
from penchant.models.workers import HERE, Workers
from penchant.packing import MODEL_TAG
from penchant.records import NotFiniteError, Record
from penchant.threads import using_threads

if TYPE_CHECKING:
    from penchant.models.recommender import Recommender

_COMMON_SETTINGS = {"factors": "svd", "epochs": "svd", "learning_rate": "svd", "neighbours": "item-knn"}


@dataclass(frozen=True, kw_only=True)
class Model(Record):
    """Subclass it with a `name`, fields made by `setting`, and `train`. The docstring's first line describes it."""

    name: ClassVar[str] = "model"
    rates: ClassVar[bool] = True
    """It predicts ratings, given ratings."""
    ranks: ClassVar[bool] = False
    """It can learn what people pick, and so takes purchases and plays."""
    needs_times: ClassVar[bool] = False

    def __new__(cls, **settings: Any) -> Self:
        known = settings_of(cls)
        for name in settings.keys() - known.keys():
            hint = did_you_mean(name, known)
            if (meant := nearest(name, [*known, *_COMMON_SETTINGS])) and meant not in known:
                hint += f" {meant!r} is a setting of other models, such as {_COMMON_SETTINGS[meant]}."
            raise SettingError(f"{cls.name} has no setting {name!r}. {hint}")
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for name, declared in settings_of(type(self)).items():
            object.__setattr__(self, name, declared.checked(getattr(self, name)))

    def train(self, data: Interactions, run: Run) -> Scorer:
        """Learn from the data, in which some users and items may have no rows."""
        raise NotImplementedError

    def fit(
        self,
        data: Any,
        *,
        seed: int = 0,
        threads: int | None = None,
        watcher: Callable[[Point], None] | None = None,
        checkpoints: PathLike | None = None,
        executor: Workers = HERE,
    ) -> "Recommender":
        """Train on `Interactions`, or on anything that `penchant.read` takes. Threads never change the result.

        A long fit keeps its progress in the folder `checkpoints`, and the same call resumes from there after a kill.
        `executor` may be a `penchant.Cluster`.
        """
        from penchant.models.recommender import Recommender

        if not isinstance(seed, int | np.integer) or seed < 0:
            raise SettingError(f"seed must be a whole number of at least 0, not {seed!r}.")
        data = data if isinstance(data, Interactions) else executor.read(data)
        run = Run(
            self.name,
            seed,
            watcher,
            checkpoints=None if checkpoints is None else Checkpoints(checkpoints),
            workers=executor,
        )
        with using_threads(threads):
            scorer = self.trained(data, run)
        if run.checkpoints:
            run.checkpoints.clear()
        return Recommender(model=self, scorer=scorer, seed=seed, curve=tuple(run.curve))

    def trained(self, data: Interactions, run: Run) -> Scorer:
        """`train`, with the data checked before and the result after. For one model to use another."""
        self.check_suits(data)
        scorer = run.once(repr(self), data, lambda: self.train(data, run))
        try:
            scorer.check()
        except NotFiniteError:
            raise run.diverged() from None
        return scorer

    def check_suits(self, data: Interactions) -> None:
        if not len(data):
            raise DataError("There is nothing to train on: the data has no ratings or purchases.")
        if data.kind == "implicit" and not self.ranks:
            raise DataError(
                f"{self.name} predicts ratings, but this data was read as purchases or plays. Use a model that ranks, "
                "such as auto, ease or implicit-als, or --kind ratings if the values are ratings."
            )
        if self.needs_times and data.times is None:
            raise DataError(
                f"{self.name} needs the time of each row, and this data has no times. "
                "Name their column with --time-column, or use a model without time effects."
            )

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in settings_of(type(self))}

    @property
    def label(self) -> str:
        """The name, with any settings that differ from the defaults."""
        defaults = type(self)().settings
        changed = [f"{name}={setting_text(value)}" for name, value in self.settings.items() if value != defaults[name]]
        return f"{self.name}({', '.join(changed)})" if changed else self.name

    def with_settings(self, **settings: Any) -> Self:
        return replace(self, **settings)

    @classmethod
    def summary(cls) -> str:
        return (cls.__doc__ or "").strip().partition("\n")[0]

    @classmethod
    def tag(cls) -> str:
        return MODEL_TAG + cls.name


def train_each(models: Sequence[Model], names: Sequence[str], data: Interactions, run: Run) -> Iterator[Scorer]:
    """Several models on the same data, side by side if the run has a cluster."""
    jobs = [(model, run.child(name)) for model, name in zip(models, names, strict=True)]
    if run.workers is HERE:
        yield from (model.trained(data, own) for model, own in jobs)
        return
    # Workers cannot reach this machine's checkpoints, so their results are kept as they arrive.
    kept, began = [own.finished(repr(model), data) for model, own in jobs], time.monotonic()
    left = [job for job, found in zip(jobs, kept, strict=True) if found is None]
    fresh = iter(run.workers(_train_one, [(model, data, Run(own.name, own.seed)) for model, own in left]))
    for (model, own), found in zip(jobs, kept, strict=True):
        yield own.once(repr(model), data, fresh.__next__, began) if found is None else found


def _train_one(task: tuple[Model, Interactions, Run]) -> Scorer:
    model, data, run = task
    return model.trained(data, run)


def setting_text(value: Any) -> str:
    """A setting's value as it would be typed."""
    if isinstance(value, tuple):
        return ",".join(map(setting_text, value))
    if isinstance(value, Model):
        return value.label
    return "auto" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
