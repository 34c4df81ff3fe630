"""One person's own ratings or purchases, in terms of a model's items."""

from typing import Any

import numpy as np
import polars as pl

from penchant.data.ids import Ids
from penchant.data.interactions import Interactions
from penchant.data.lines import Lines
from penchant.data.merging import as_histories
from penchant.data.titles import find_item

GUEST = Ids(pl.Series("id", ["you"]))


def read_history(source: Any, data: Interactions) -> Interactions:
    """From a mapping of ids or titles to values, or a list of them."""
    values = (
        source if isinstance(source, dict) else dict.fromkeys(source, data.scale[1] if data.kind == "ratings" else 1)
    )
    items = np.array([find_item(data, item) for item in values], np.int32)
    lines = Lines(np.zeros(len(items), np.int32), items, np.array(list(values.values()), np.float64))
    return as_histories(data, lines, GUEST)
