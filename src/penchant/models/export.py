"""A model's vectors and neighbours as Parquet files, for a search index or a warehouse."""

from pathlib import Path

import numpy as np
import polars as pl

from penchant.arrays import Codes, Floats
from penchant.errors import PenchantError
from penchant.files import PathLike, replacing
from penchant.models.generic import top_by_scores
from penchant.models.lists import check_length
from penchant.models.scorer import Scorer
from penchant.models.shapes.vectors import VectorScorer
from penchant.reporting import progress
from penchant.sparse import Sparse
from penchant.threads import using_threads


def export(scorer: Scorer, folder: PathLike, neighbours: int) -> list[Path]:
    check_length(neighbours)
    destination = Path(folder).expanduser()
    try:
        destination.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PenchantError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    with using_threads(None):
        tables = {"item_neighbours": _neighbours(scorer, neighbours), **_vectors(scorer)}
    for name, table in tables.items():
        with replacing(destination / f"{name}.parquet") as draft:
            table.write_parquet(draft)
    return [destination / f"{name}.parquet" for name in tables]


def _neighbours(scorer: Scorer, n: int) -> pl.DataFrame:
    ids, placed = scorer.data.items.values, scorer.placed_items
    items = np.flatnonzero(placed).astype(np.int32)
    themselves = Sparse.from_entries(np.arange(len(items)), items, items, (len(items), len(ids)))
    with progress("finding neighbours", len(items)) as advance:

        def similarities(block: Codes) -> Floats:
            advance(len(block))
            return np.stack([scorer.similarities(item) for item in block.tolist()])

        best, scores = top_by_scores(similarities, items, min(n, len(ids)), placed, themselves)
    rows, places = np.nonzero(best >= 0)
    neighbours = ids.gather(best[rows, places])
    return pl.DataFrame(
        {"item": ids.gather(items[rows]), "rank": places + 1, "neighbour": neighbours, "score": scores[rows, places]}
    )


def _vectors(scorer: Scorer) -> dict[str, pl.DataFrame]:
    if (vectors := scorer.vectors()) is None:
        return {}
    users = pl.DataFrame({"user": scorer.histories.users.values, "vector": np.ascontiguousarray(vectors[0])})
    items = pl.DataFrame({"item": scorer.data.items.values, "vector": np.ascontiguousarray(vectors[1])})
    if isinstance(scorer, VectorScorer):
        # With the mean in the user's bias, the two biases and the dot product make the score.
        users = users.with_columns(bias=scorer.user_biases + np.float32(scorer.mean))
        items = items.with_columns(bias=scorer.item_biases)
    if scorer.data.titles is not None:
        items = items.with_columns(title=scorer.data.titles)
    return {"user_vectors": users.filter(scorer.known_users), "item_vectors": items.filter(scorer.placed_items)}
