"""What a user's or an item's prior mean is made from."""

import numpy as np

from penchant.arrays import Floats, Longs
from penchant.data.catalogue import Catalogue
from penchant.data.ids import Ids
from penchant.data.interactions import Interactions
from penchant.models.shapes.summed import sums_over
from penchant.sparse import Sparse

ACTIVITY_FEATURES = 10


def activity_features(counts: Longs) -> Sparse:
    """A constant, and the number of ratings shared between the two nearest powers of four."""
    below, onward = np.divmod(np.minimum(np.log2(np.maximum(counts, 1)) / 2, ACTIVITY_FEATURES - 2.001), 1)
    columns = np.column_stack([0 * below, below + 1, below + 2]).astype(np.uint32)
    values = np.column_stack([np.ones(len(counts)), 1 - onward, onward]).astype(np.float32)
    return Sparse(3 * np.arange(len(counts) + 1), columns.ravel(), values.ravel(), ACTIVITY_FEATURES)


def implicit_features(seen: Sparse) -> Sparse:
    """Which items a user has seen, or which users an item was seen by, as a vector of length 1."""
    return seen.with_values(np.repeat(np.maximum(seen.counts, 1) ** -0.5, seen.counts))


def weighted_sums(features: Sparse, weights: Floats) -> Floats:
    """`features @ weights`."""
    return sums_over(features, weights, weights)[0]


def prior_means(histories: Interactions, activity_weights: Floats, implicit_weights: Floats) -> Floats:
    """The users' vectors as they would be if their ratings' values were unknown."""
    seen = implicit_features(histories.seen_by(np.arange(len(histories.users))))
    means = weighted_sums(seen, implicit_weights)
    means += weighted_sums(activity_features(histories.user_counts), activity_weights)
    return means


def item_attributes(catalogue: Catalogue | None, ids: Ids) -> Sparse:
    """The catalogue's columns, and the gist of any descriptions."""
    from penchant.text.items import item_features

    return item_features(catalogue, ids)
