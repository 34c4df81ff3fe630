"""A catalogue's descriptions as vectors, which place an item before anyone has rated or bought it."""

from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from penchant.arrays import Floats
from penchant.data.catalogue import Catalogue
from penchant.data.features import attribute_features
from penchant.data.ids import Ids
from penchant.sparse import Sparse
from penchant.text.latent import Latent, usual_factors
from penchant.text.spaces import Space
from penchant.text.weighting import directions
from penchant.text.words import Vocabulary

_SPACE_FACTORS, _FEATURE_FACTORS = 100, 32
_WORDS_OF_A_DESCRIPTION = 6

_features: WeakKeyDictionary[Catalogue, Sparse] = WeakKeyDictionary()


def item_space(details: pl.DataFrame) -> Space | None:
    """Catalogue rows by their titles, descriptions and genres, unless they have no words."""
    counts = _counts(details, ("title", "description", "genres"))
    return Space.named("mixed", counts, _latent(counts, _SPACE_FACTORS)) if len(counts.values) else None


def item_features(catalogue: Catalogue | None, ids: Ids) -> Sparse:
    """`attribute_features`, followed by the description's direction in the latent space where there is one."""
    attributes = attribute_features(catalogue, ids)
    if catalogue is None or not _is_described(catalogue.table):
        return attributes
    if catalogue not in _features:
        _features[catalogue] = _description_features(catalogue.table)
    rows = catalogue.ids.find(ids.text)
    own = _features[catalogue].take(np.where(rows >= 0, rows, len(catalogue.table)))
    shifted = Sparse(own.starts, own.columns + np.uint32(attributes.width), own.values, attributes.width + own.width)
    return attributes.beside(shifted)


def _is_described(table: pl.DataFrame) -> bool:
    """A shop's titles are its descriptions, but a film's says little of the film."""
    if "description" in table.columns or "title" not in table.columns:
        return "description" in table.columns
    words = table["title"].str.count_matches(r"\pL+").fill_null(0).to_numpy()
    return "year" not in table.columns or bool(words.mean() >= _WORDS_OF_A_DESCRIPTION)


def _description_features(table: pl.DataFrame) -> Sparse:
    """With a blank row after the last, for items that the catalogue lacks."""
    counts = _counts(table, ("title", "description"))
    vectors: Floats = np.zeros((len(table), 0), np.float32)
    if len(counts.values):
        vectors = directions(_latent(counts, _FEATURE_FACTORS).coordinates(counts), 1e-5)
    rows, columns = np.nonzero(vectors)
    return Sparse.from_entries(rows, columns, vectors[rows, columns], (len(table) + 1, vectors.shape[1]))


def _counts(table: pl.DataFrame, wanted: tuple[str, ...]) -> Sparse:
    """Only terms that two items share can say how they are related."""
    parts = (
        pl.col(name).list.join(" ") if name == "genres" else pl.col(name) for name in wanted if name in table.columns
    )
    texts = table.select(pl.concat_str(pl.col("id").str.slice(0, 0), *parts, separator=" ", ignore_nulls=True))
    counts = Vocabulary.empty("english").learn(texts.to_series())[1]
    shared = int(np.count_nonzero(np.bincount(counts.columns) > 1))
    return Sparse.from_scipy(counts.to_scipy()[:, :shared])


def _latent(counts: Sparse, most: int) -> Latent:
    return Latent.of(counts, "log-entropy", min(most, usual_factors(*counts.shape)), 0)
