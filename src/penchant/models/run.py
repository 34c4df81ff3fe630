"""What a model is given while it trains: randomness, an epoch loop, and somewhere to report."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from penchant import __version__
from penchant.arrays import Array
from penchant.data.interactions import Interactions
from penchant.data.merging import fingerprint
from penchant.errors import DivergenceError, PenchantError
from penchant.models.checkpoints import Checkpoints, key_of
from penchant.models.workers import HERE, Workers
from penchant.reporting import remark, tracked

Point = dict[str, float]
_GIB = 1 << 30


@dataclass
class Run:
    """One fit of one model."""

    name: str
    seed: int = 0
    watcher: Callable[[Point], None] | None = None
    """Sees each point of the learning curve as it comes, and may raise to abandon the fit."""
    curve: list[Point] = field(default_factory=list)
    checkpoints: Checkpoints | None = None
    workers: Workers = HERE
    _key: str = ""
    _steps: Counter[str] = field(default_factory=Counter)

    def rng(self, *keys: int) -> np.random.Generator:
        """A stream that depends on the seed and the keys alone. Key it by epoch, so that a resumed fit agrees."""
        return np.random.default_rng([self.seed, len(keys), *keys])

    def kernel_seed(self, *keys: int) -> int:
        """A seed for `kernels.random`."""
        return int(self.rng(*keys).integers(1 << 40, 1 << 62))

    def epochs(self, count: int, state: Sequence[Array] = ()) -> Iterator[int]:
        """Count epochs, with progress. `state` is every array that carries over between them, changed in place."""
        key, first, kept_at = self._next_key("epochs"), 0, time.monotonic()
        checkpoints = self.checkpoints if len(state) else None
        if checkpoints and (found := checkpoints.find(key)):
            first, self.curve[:] = found["epochs"], found["curve"]
            for array, kept in zip(state, found["state"], strict=True):
                array[...] = kept
            del found
            remark(f"Resuming {self.name} after epoch {first}.")
        for epoch in tracked(range(first, count), self.name):
            yield epoch
            if checkpoints and time.monotonic() - kept_at >= checkpoints.interval:
                checkpoints.keep(key, {"epochs": epoch + 1, "curve": self.curve, "state": list(state)})
                kept_at = time.monotonic()

    def once[T](self, job: str, data: Interactions, train: Callable[[], T], began: float | None = None) -> T:
        """What `train` makes of the data, or what it made before a kill. `job` must tell it from any other job.

        `began` is when the work started, if `train` only waits for it.
        """
        if self.checkpoints is None:
            return train()
        outer, began, key = (self._key, self._steps), began or time.monotonic(), self._job_key(job, data)
        if (result := self._reused(key, data)) is not None:
            return result  # type: ignore[no-any-return]
        self._key, self._steps = key, Counter()
        try:
            made = train()
        finally:
            self._key, self._steps = outer
        # The outermost job's result is about to be saved as the model.
        if outer[0] and self.checkpoints.worth_keeping(time.monotonic() - began):
            self.checkpoints.keep(key, {"result": made, "curve": self.curve}, data=data)
        return made

    def finished(self, job: str, data: Interactions) -> Any:
        """What `once` kept of this job before a kill, or None."""
        return self._reused(self._job_key(job, data), data) if self.checkpoints else None

    def record(self, epoch: int, **figures: float) -> None:
        """Add to the learning curve: `train_rmse`, `validation_rmse`, or any figure of the model's own."""
        if not np.isfinite(list(figures.values())).all():
            raise self.diverged()
        self.curve.append({"epoch": epoch + 1, **{name: float(figure) for name, figure in figures.items()}})
        if self.watcher:
            self.watcher(self.curve[-1])

    def child(self, name: str) -> Run:
        """For a model that is trained inside this one."""
        return Run(name, self.seed, checkpoints=self.checkpoints, workers=self.workers, _key=self._next_key(name))

    def diverged(self) -> DivergenceError:
        return DivergenceError(f"Training {self.name} diverged. Try a lower learning_rate or a higher penalty.")

    def reserve(self, size: float, instead: str) -> None:
        """State a large need for memory before allocating it, or refuse and say what to use `instead`."""
        need = f"{self.name} needs about {_size_text(size)} of memory for this data"
        if size > memory_budget():
            raise PenchantError(f"{need}, and {_size_text(memory_budget())} is its limit here. {instead}")
        if size > _GIB / 2:
            remark(f"{need}.")

    def _job_key(self, job: str, data: Interactions) -> str:
        tables = [part.table.hash_rows().sum() for part in (data.catalogue, data.user_attributes) if part]
        return key_of(self._key, __version__, job, self.seed, data.kind, fingerprint(data), len(data.log or ()), tables)

    def _reused(self, key: str, data: Interactions) -> Any:
        if not self.checkpoints or not (found := self.checkpoints.find(key, data=data)):
            return None
        remark(f"Reusing the finished {self.name}.")
        self.curve[:] = found["curve"]
        return found["result"]

    def _next_key(self, step: str) -> str:
        self._steps[step] += 1
        return key_of(self._key, step, self._steps[step])


def _size_text(size: float) -> str:
    return f"{size / _GIB:.1f} GiB" if size > _GIB / 2 else f"{size / (1 << 20):.3g} MiB"


def memory_budget() -> float:
    """The bytes that one model may take: `PENCHANT_MEMORY_GIB`, or else half of the machine's memory."""
    if stated := os.environ.get("PENCHANT_MEMORY_GIB"):
        try:
            return float(stated) * _GIB
        except ValueError:
            raise PenchantError(f"PENCHANT_MEMORY_GIB must be a number, not {stated!r}.") from None
    import psutil

    return psutil.virtual_memory().total / 2
