"""What keeps a fit of very many ratings quick and small."""

import numpy as np

from penchant.data.interactions import CHUNK_ROWS, Interactions
from penchant.models.shapes.vectors import VectorScorer
from penchant.threads import row_spans

_LARGE = 2_000_000


def epochs_for(data: Interactions, usual: int, fewest: int) -> int:
    """An epoch of large data takes more steps, so fewer will do: half as many for eight times the ratings."""
    return int(np.clip(round(usual * (_LARGE / len(data)) ** (1 / 3)), fewest, usual))


def solve_users_in_place(scorer: VectorScorer) -> None:
    """Make each user what they would be as a newcomer. A range of them at a time keeps memory small."""
    data = scorer.data
    for first, last in row_spans(data.starts, CHUNK_ROWS):
        solved = scorer.fold_in(data.take_users(slice(first, last)))
        scorer.user_vectors[first:last], scorer.user_biases[first:last] = solved.user_vectors, solved.user_biases
        data.release(first, last)
