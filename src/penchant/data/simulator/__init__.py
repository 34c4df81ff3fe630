"""Made-up ratings with the shape of the Netflix Prize's, at any size."""

import numpy as np
import polars as pl

from penchant.arrays import narrowest
from penchant.data.catalogue import Catalogue
from penchant.data.columns import Times, Values
from penchant.data.ids import Ids
from penchant.data.interactions import Interactions
from penchant.data.lines import DAY
from penchant.data.simulator.world import World


def simulate(
    ratings: int = 100_000, *, users: int | None = None, items: int | None = None, seed: int = 0
) -> Interactions:
    """Exactly this many dated ratings of 1 to 5 stars, with titles, years and genres. Ids count from 1."""
    world = World.create(ratings, users, items, seed)
    item_codes = np.empty(ratings, narrowest(max(world.shape[1], 1 << 16)))
    stars, days = np.empty(ratings, np.uint8), np.empty(ratings, np.uint16)
    for lines in world.batches():
        assert lines.times is not None
        rows = slice(world.starts[lines.users[0]], world.starts[lines.users[-1] + 1])
        item_codes[rows], stars[rows], days[rows] = lines.items, lines.values - 1, lines.times // DAY
    first_day = int(days.min())
    days -= first_day
    user_ids, item_ids = (Ids(pl.int_range(1, size + 1, eager=True).alias("id")) for size in world.shape)
    return Interactions(
        kind="ratings",
        users=user_ids,
        items=item_ids,
        starts=world.starts,
        item_codes=item_codes,
        values=Values(stars, np.arange(1.0, 6.0)),
        times=Times(days, first_day * DAY, DAY),
        catalogue=Catalogue(world.catalogue()),
        simulated=True,
    )
