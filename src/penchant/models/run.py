"""What a model is given while it trains: randomness, an epoch loop, and somewhere to report."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from penchant.arrays import Array
from penchant.errors import DivergenceError, PenchantError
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

    def rng(self, *keys: int) -> np.random.Generator:
        """A stream that depends on the seed and the keys alone. Key it by epoch, so that a resumed fit agrees."""
        return np.random.default_rng([self.seed, len(keys), *keys])

    def kernel_seed(self, *keys: int) -> int:
        """A seed for `kernels.random`."""
        return int(self.rng(*keys).integers(1 << 40, 1 << 62))

    def epochs(self, count: int, state: Sequence[Array] = ()) -> Iterator[int]:
        """Count epochs, with progress. `state` is every array that carries over between them, changed in place."""
        yield from tracked(range(count), self.name)

    def record(self, epoch: int, **figures: float) -> None:
        """Add to the learning curve: `train_rmse`, `validation_rmse`, or any figure of the model's own."""
        if not np.isfinite(list(figures.values())).all():
            raise self.diverged()
        self.curve.append({"epoch": epoch + 1, **{name: float(figure) for name, figure in figures.items()}})
        if self.watcher:
            self.watcher(self.curve[-1])

    def child(self, name: str) -> "Run":
        """For a model that is trained inside this one."""
        return Run(name, self.seed)

    def diverged(self) -> DivergenceError:
        return DivergenceError(f"Training {self.name} diverged. Try a lower learning_rate or a higher penalty.")

    def reserve(self, size: float, instead: str) -> None:
        """State a large need for memory before allocating it, or refuse and say what to use `instead`."""
        need = f"{self.name} needs about {size / _GIB:.1f} GiB of memory for this data"
        if size > memory_budget():
            raise PenchantError(f"{need}, and {memory_budget() / _GIB:.1f} GiB is its limit here. {instead}")
        if size > _GIB / 2:
            remark(f"{need}.")


def memory_budget() -> float:
    """The bytes that one model may take: `PENCHANT_MEMORY_GIB`, or else half of the machine's memory."""
    if stated := os.environ.get("PENCHANT_MEMORY_GIB"):
        try:
            return float(stated) * _GIB
        except ValueError:
            raise PenchantError(f"PENCHANT_MEMORY_GIB must be a number, not {stated!r}.") from None
    import psutil

    return psutil.virtual_memory().total / 2
