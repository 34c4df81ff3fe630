"""Keeping the best few of a stream of candidates. Equal scores go to the lower index."""

from typing import Any

import numpy as np

from penchant.arrays import Codes, Floats
from penchant.kernels.jit import inlined, kernel


@inlined
def _is_worse(score: Any, index: Any, other_score: Any, other_index: Any) -> Any:
    return score < other_score or (score == other_score and index > other_index)


@kernel
def _replace_worst(indices: Codes, scores: Floats, size: int, index: Any, score: Any) -> None:
    slot = 0
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        if child + 1 < size and _is_worse(scores[child + 1], indices[child + 1], scores[child], indices[child]):
            child += 1
        if not _is_worse(scores[child], indices[child], score, index):
            break
        indices[slot], scores[slot] = indices[child], scores[child]
        slot = child
    indices[slot], scores[slot] = index, score


@inlined
def clear_shortlist(indices: Codes, scores: Floats) -> None:
    for slot in range(len(indices)):
        indices[slot], scores[slot] = -1, -np.inf


@inlined
def offer(indices: Codes, scores: Floats, index: Any, score: Any) -> None:
    """Admit a candidate if it beats the worst so far, whose score is `scores[0]`. Minus infinity never enters."""
    if _is_worse(scores[0], indices[0], score, index):
        _replace_worst(indices, scores, len(indices), np.int32(index), np.float32(score))


@kernel
def sort_shortlist(indices: Codes, scores: Floats) -> None:
    """Put the best first. Unfilled places end up last, with index -1."""
    for size in range(len(indices) - 1, 0, -1):
        index, score = indices[size], scores[size]
        indices[size], scores[size] = indices[0], scores[0]
        _replace_worst(indices, scores, size, index, score)
