"""Rows that the members are trained without, so that a blender can learn how they err on what they have not seen."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal

import numpy as np

from penchant.data.interactions import Interactions
from penchant.evaluation import split
from penchant.evaluation.split import Split

ProbeKind = Literal["next", "latest", "random"]

_FEWEST_ROWS = 100
"""Fewer held-out rows than this cannot tell one member from another."""
_MOST_ROWS = 300_000
_RANDOM_FOLDS, _LAYERS = 10, 3


def has_rows_to_spare(data: Interactions) -> bool:
    return len(data) >= 2 * _FEWEST_ROWS


def draw_probes(data: Interactions, kind: str, rows: int, seed: int) -> tuple[str, Iterator[Split]]:
    """The kind that could be drawn, and splits that share no held-out row, until they hold about this many.

    Where too few users have anything later to hold out, the kind is `random`. Tiny data gives no splits.
    """
    if kind != "random":
        first = split.by_name(kind, data, seed=seed)
        if len(first.test) >= _FEWEST_ROWS:
            layers = int(np.clip(round(rows / len(first.test)), 1, _LAYERS))
            return kind, _layers(first, kind, layers, seed)
    if not has_rows_to_spare(data):
        return "random", iter(())
    if len(data) > _RANDOM_FOLDS * _MOST_ROWS:
        return "random", (split.random(data, _MOST_ROWS / len(data), seed=seed) for _ in range(1))
    wanted = max(round(rows * _RANDOM_FOLDS / len(data)), -(-2 * _FEWEST_ROWS * _RANDOM_FOLDS // len(data)))
    return "random", islice(split.folds(data, _RANDOM_FOLDS, seed=seed), wanted)


def _layers(layer: Split, kind: str, count: int, seed: int) -> Iterator[Split]:
    """Each user's latest rows, then the latest of what is left, and so on."""
    for number in range(count):
        layer = split.by_name(kind, layer.train, seed=seed) if number else layer
        if not len(layer.test):
            return
        share = _MOST_ROWS / len(layer.test)
        sampled = split.generator(seed, number).random(len(layer.test.users)) < share
        yield Split(layer.train, layer.test.select(sampled[layer.test.user_codes]))
