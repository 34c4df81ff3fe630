"""What one worker holds: its models, the stock list and the store, and the routing of each user to a model."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from penchant.data.item_lists import read_item_list
from penchant.errors import DataError, PenchantError
from penchant.models.recommender import load
from penchant.serve.experiments.design import CONTROL, HOLDOUT
from penchant.serve.lookout import Lookout, Standing
from penchant.serve.messages import ListOptions, Person
from penchant.serve.metrics import Metrics
from penchant.serve.served import Answer, ServedModel, Stock, Viewer
from penchant.serve.settings import Settings
from penchant.serve.store import Store
from penchant.serve.watching import Watched
from penchant.threads import using_threads

_SECONDS_BETWEEN_LOOKS = 0.2
_EXPOSED_KEPT = 500_000


class NoStoreError(PenchantError):
    """A request to write, made of a server that keeps nothing."""


class Service:
    """It is warm once it has been made. `folder` is shared by the workers of one server."""

    def __init__(self, settings: Settings, folder: Path) -> None:
        self.experiment = settings.experiment
        self.metrics = Metrics()
        self._store = Store(settings.store) if settings.store else None
        self.has_store = self._store is not None
        self._lookout = Lookout(self._store) if self._store else None
        self._exposed: set[str] = set()
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self.models = {
                arm: Watched(path, folder / f"arm-{arm}", self._load_model)
                for arm, path in ({CONTROL: settings.model} | settings.arms).items()
            }
            self._stock = Watched(settings.in_stock, folder / "stock", self._load_stock) if settings.in_stock else None
            if self.experiment:
                self._check_arms()
                self.store.begin_experiment(self.experiment.name, self.experiment.shares)
            on_failure.pop_all()

    @property
    def main(self) -> ServedModel:
        return self.models[CONTROL].current

    @property
    def stock(self) -> Stock:
        return self._stock.current if self._stock else None

    @property
    def store(self) -> Store:
        if self._store is None:
            raise NoStoreError("This server was started with --no-feedback, so it stores nothing.")
        return self._store

    def standing(self, user: str) -> Standing:
        return self._lookout.standing(user) if self._lookout else Standing()

    def find(self, person: Person, *, lists_only: bool = False) -> tuple[ServedModel, Viewer]:
        """The model that answers this person, and what it knows of them."""
        if not isinstance(person, str):
            model = self.main
            return model, model.visitor(person, lists_only=lists_only)
        arm = self.experiment.arm_of(person) if self.experiment else CONTROL
        model = self.models[CONTROL if arm == HOLDOUT else arm].current
        return model, model.viewer(person, self.standing(person), lists_only=lists_only)

    def would_write(self, user: str) -> bool:
        """Whether a list for this user may have to wait for the disk."""
        return self.experiment is not None and user not in self._exposed

    def list_for(self, person: Person, options: ListOptions) -> Answer:
        model, viewer = self.find(person, lists_only=not options.predict)
        # The holdout's list is made too, so that a faulty request fails alike in every arm and skews none.
        answer = model.recommend(viewer, options, self.stock)
        if self.experiment is None or not isinstance(person, str):
            return answer
        arm = self.experiment.arm_of(person)
        if self.would_write(person):
            self.store.add_exposure(self.experiment.name, person, arm)
            if len(self._exposed) >= _EXPOSED_KEPT:
                self._exposed.clear()
            self._exposed.add(person)
        return ({"items": [], "fallback": False} if arm == HOLDOUT else answer) | {"arm": arm}

    @contextmanager
    def running(self) -> Iterator[None]:
        """Watch the files for the length of a block, and close the store after it."""
        stop = threading.Event()
        watcher = threading.Thread(target=self._watch, args=(stop,), daemon=True)
        watcher.start()
        try:
            with using_threads(None):
                yield
        finally:
            stop.set()
            watcher.join()
            self.close()

    def refresh(self) -> None:
        files: list[Watched[Any] | None] = [*self.models.values(), self._stock]
        for file in filter(None, files):
            if (good := file.refresh()) is not None:
                self.metrics.reloads.labels("served" if good else "refused").inc()

    def close(self) -> None:
        if self._store and self._lookout:
            self._lookout.close()
            self._store.close()

    def _watch(self, stop: threading.Event) -> None:
        while not stop.wait(_SECONDS_BETWEEN_LOOKS):
            self.refresh()

    def _load_model(self, path: Path) -> ServedModel:
        return ServedModel(load(path), self._store)

    def _load_stock(self, path: Path) -> frozenset[str]:
        stock = frozenset(read_item_list(path))
        if stock and (self.main.data.items.find(stock) < 0).all():
            raise DataError(f"The model knows none of the items in {path}, so every list would be empty.")
        return stock

    def _check_arms(self) -> None:
        for arm, model in self.models.items():
            if model.current.data.kind != self.main.data.kind:
                raise DataError(f"The arms {CONTROL} and {arm} must both hold ratings, or both purchases.")
