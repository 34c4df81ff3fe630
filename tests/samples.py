"""Small made-up data that many tests share."""

from functools import cache

import numpy as np
import polars as pl

import penchant

DAY = 86_400
NINE = "1,10,5 1,20,4 1,30,1 2,10,4 2,20,5 2,40,2 3,30,1 3,40,2 3,50,3"


def frame(rows, columns=("user", "item", "rating", "time")):
    """A frame from `user,item[,value[,time]]` groups with spaces between them."""
    cells = [row.split(",") for row in rows.split()]
    table = pl.DataFrame(cells, list(columns[: len(cells[0])]), orient="row")
    types = dict(zip(table.columns[2:], (pl.Float64, pl.Int64), strict=False))
    return table.cast(types)


def ratings(rows=NINE):
    return penchant.read(frame(rows), kind="ratings")


def purchases(rows):
    return penchant.read(frame(rows, ("user", "item", "count", "time")), kind="implicit")


@cache
def tastes(users=400, items=80, each=30, seed=0):
    """Timed 1-5 ratings. Item `i` has genre `i % 4`, and user `u` picks and likes genre `u % 4` most."""
    rng = np.random.default_rng(seed)
    suits = np.arange(users)[:, None] % 4 == np.arange(items) % 4
    chosen = np.argsort(-(1.5 * suits + rng.gumbel(size=suits.shape)), axis=1)[:, :each]
    user, item = np.repeat(np.arange(users), each), chosen.ravel()
    liking = 2.4 + 1.6 * suits[user, item] + rng.normal(0, 0.3, users)[user] + rng.normal(0, 0.3, items)[item]
    rating = np.clip(np.round(liking + rng.normal(0, 0.4, len(user))), 1, 5)
    time = 1_600_000_000 + DAY * (rng.integers(200, size=users)[user] + 7 * rng.integers(6, size=len(user)))
    return pl.DataFrame({"user": user, "item": item, "rating": rating, "time": time})


def held_out(table, share=0.2, seed=0):
    """A frame's rows as training and test frames."""
    out = np.random.default_rng(seed).random(len(table)) < share
    return table.filter(~out), table.filter(out)


def rmse(model, test):
    return float(np.sqrt(((model.predict(test)["prediction"] - test["rating"]) ** 2).mean()))
