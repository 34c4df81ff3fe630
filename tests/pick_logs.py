"""Purchase logs with a known pattern in them."""

from functools import cache

import numpy as np
import polars as pl
from samples import DAY

START = 1_600_000_000
ITEMS = 120


@cache
def walks(users=400, length=12):
    """Each user walks up a ring of items from a random place, one a day, a step or two at a time."""
    rng = np.random.default_rng(0)
    items = (rng.integers(ITEMS, size=(users, 1)) + rng.integers(1, 3, (users, length)).cumsum(axis=1)) % ITEMS
    user, day = np.divmod(np.arange(users * length), length)
    return pl.DataFrame({"user": user, "item": items.ravel(), "time": START + DAY * day})


def share_just_ahead(model):
    """How often a user's first recommendation is one of their two possible next steps."""
    last = walks().group_by("user").agg(last=pl.col("item").sort_by("time").last())
    firsts = model.recommend(n=1).join(last, on="user")
    return ((firsts["item"] - firsts["last"]) % ITEMS <= 2).mean()
