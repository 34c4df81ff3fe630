"""Penchant's side of each job. See `measure.py` for the protocol."""

import numpy as np
import polars as pl

import penchant

THREADS = 2


def _data(task, kind):
    columns = {"user": task.users, "item": task.items} | ({"rating": task.ratings} if kind == "ratings" else {})
    return penchant.read(pl.DataFrame(columns), kind=kind)


def _pairs(task):
    return pl.DataFrame({"user": task.test_users, "item": task.test_items})


def _warm(model, task, kind):
    """Load the compiled code, as the peers' is loaded by importing them."""
    head = penchant.read(pl.DataFrame({"user": task.users, "item": task.items, "rating": task.ratings}).head(30_000))
    fitted = model.fit(head if kind == "ratings" else penchant.read(head.to_frame().drop("rating")), threads=THREADS)
    fitted.predict(_pairs(task).head(1000))


def _rater(name, *, with_predictions=False, **settings):
    def contender(task):
        model, data, pairs = penchant.model(name, **settings), _data(task, "ratings"), _pairs(task)
        _warm(model, task, "ratings")
        yield
        fitted = model.fit(data, threads=THREADS)
        if not with_predictions:
            yield
        predictions = fitted.predict(pairs)["prediction"].to_numpy()
        if with_predictions:
            yield
        yield predictions

    return contender


def _lists(fitted, task):
    return fitted.recommend(task.listed.tolist(), 10)["item"].to_numpy().reshape(-1, 10)


def _ranker(name, **settings):
    def contender(task):
        model, data = penchant.model(name, **settings), _data(task, "implicit")
        _warm(model, task, "implicit")
        yield
        fitted = model.fit(data, threads=THREADS)
        yield
        yield _lists(fitted, task)

    return contender


svd = _rater("svd", factors=64, epochs=20)
als = _rater("als", factors=64, epochs=10)
item_knn = _rater("item-knn")
svdpp = _rater("svd++")
user_knn = _rater("user-knn", with_predictions=True)
slope_one = _rater("slope-one", with_predictions=True)
nmf = _rater("nmf", with_predictions=True)
co_cluster = _rater("co-cluster", with_predictions=True)
implicit_als = _ranker("implicit-als", factors=64, epochs=10)
bpr = _ranker("bpr", factors=64, epochs=5)
binary_knn = _ranker("item-knn", neighbours=100)
ease = _ranker("ease")


def read_csv(task):
    read = penchant.read
    yield
    read(task.folder / "train.csv")
    yield


def read_frame(task):
    import pandas as pd

    frame, read = pd.read_csv(task.folder / "train.csv"), penchant.read
    yield
    read(frame)
    yield


def _fitted_for_lists(task):
    titles = pl.DataFrame({"item": np.arange(task.shape[1])}).with_columns(title=pl.format("Title number {}", "item"))
    data = penchant.read(pl.DataFrame({"user": task.users, "item": task.items}), items=titles)
    fitted = penchant.model("implicit-als", factors=64, epochs=10).fit(data, threads=THREADS)
    fitted.recommend(task.listed[:2].tolist())
    return fitted


def top_all(task):
    fitted = _fitted_for_lists(task)
    yield
    fitted.recommend()
    yield
    yield _lists(fitted, task)


def top_one(task):
    fitted, users = _fitted_for_lists(task), task.listed.tolist()
    yield
    for user in users:
        fitted.recommend(user)
    yield len(users)


def predict_million(task):
    fitted = penchant.model("svd", factors=64, epochs=1).fit(_data(task, "ratings"), threads=THREADS)
    rng = np.random.default_rng(0)
    pairs = pl.DataFrame({"user": rng.choice(task.users, 10**6), "item": rng.choice(task.items, 10**6)})
    fitted.predict(pairs.head(1000))
    yield
    fitted.predict(pairs)
    yield
