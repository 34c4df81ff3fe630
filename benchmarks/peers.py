"""The other libraries' side of each job, run in their own environment. See `measure.py` for the protocol."""

import ctypes
import sysconfig
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import coo_matrix, csr_matrix
from threadpoolctl import threadpool_limits

THREADS = 2


class _Problem(ctypes.Structure):
    _fields_ = (("m", ctypes.c_int), ("n", ctypes.c_int), ("nnz", ctypes.c_longlong), ("R", ctypes.c_void_p))


class _Parameters(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int) for name in ("fun", "k", "nr_threads", "nr_bins", "nr_iters")),
        *((name, ctypes.c_float) for name in ("lambda_p1", "lambda_p2", "lambda_q1", "lambda_q2", "eta")),
        *((name, ctypes.c_bool) for name in ("do_nmf", "quiet", "copy_data")),
    )


def libmf(task):
    """Through its C interface, so that no wrapper's copying counts against it."""
    library = ctypes.CDLL(next(Path(sysconfig.get_path("platlib")).glob("libmf*.so")))
    library.mf_train.restype, library.mf_predict.restype = ctypes.c_void_p, ctypes.c_float
    library.mf_predict.argtypes = (ctypes.c_void_p, ctypes.c_int, ctypes.c_int)
    nodes = np.rec.fromarrays([task.users, task.items, task.ratings], formats="i4,i4,f4")
    problem = _Problem(*task.shape, len(nodes), nodes.ctypes.data)
    yield
    model = library.mf_train(ctypes.byref(problem), _Parameters(0, 64, THREADS, 20, 20, 0, 0.05, 0, 0.05, 0.1, 0, 1, 0))
    yield
    pairs = zip(task.test_users.tolist(), task.test_items.tolist(), strict=True)
    yield [library.mf_predict(model, user, item) for user, item in pairs]


def cmfrec(task):
    from cmfrec import CMF

    matrix = coo_matrix((task.ratings, (task.users, task.items)), task.shape)
    options = {"finalize_chol": False, "precompute_for_predictions": False, "use_float": True, "verbose": False}
    model = CMF(k=64, niter=10, lambda_=0.08, scale_lam=True, nthreads=THREADS, **options)
    yield
    model.fit(matrix)
    yield
    yield model.predict(task.test_users, task.test_items)


def _frame(task):
    return pd.DataFrame({"user_id": task.users, "item_id": task.items, "rating": task.ratings})


def lenskit_read(task):
    from lenskit.data import from_interactions_df

    frame = pd.read_csv(task.folder / "train.csv").rename(columns={"user": "user_id", "item": "item_id"})
    yield
    from_interactions_df(frame).interactions().matrix()
    yield


def lenskit_item_knn(task):
    from lenskit.data import ItemList, RecQuery, from_interactions_df
    from lenskit.knn import ItemKNNScorer

    data, model = from_interactions_df(_frame(task)), ItemKNNScorer(max_nbrs=40)
    data.interactions().matrix()
    yield
    model.train(data)
    yield
    predictions = np.full(len(task.test_users), np.nan)
    for user, rows in pd.Series(task.test_users).groupby(task.test_users).indices.items():
        query = RecQuery(user_id=user, history_items=data.user_row(user))
        predictions[rows] = model(query, ItemList(item_ids=task.test_items[rows])).scores()
    item_means = pd.Series(task.ratings).groupby(task.items).mean().reindex(task.test_items).fillna(task.ratings.mean())
    yield np.where(np.isnan(predictions), item_means, predictions)


def _trainset(task):
    import surprise

    reader = surprise.Reader(rating_scale=(task.ratings.min(), task.ratings.max()))
    return surprise.Dataset.load_from_df(_frame(task), reader).build_full_trainset()


def _surprise(name, *, with_predictions=True, **settings):
    def contender(task):
        import surprise

        model, trainset = getattr(surprise, name)(**settings), _trainset(task)
        pairs = list(zip(task.test_users.tolist(), task.test_items.tolist(), strict=True))
        yield
        model.fit(trainset)
        if not with_predictions:
            yield
        predictions = [model.predict(*pair).est for pair in pairs]
        if with_predictions:
            yield
        yield predictions

    return contender


surprise_svdpp = _surprise("SVDpp", with_predictions=False, cache_ratings=True)
surprise_user_knn = _surprise("KNNWithMeans", verbose=False)
surprise_slope_one = _surprise("SlopeOne")
surprise_nmf = _surprise("NMF")
surprise_co_cluster = _surprise("CoClustering")


def surprise_predict(task):
    import surprise

    model, rng = surprise.SVD(n_factors=64, n_epochs=1).fit(_trainset(task)), np.random.default_rng(0)
    pairs = list(zip(rng.choice(task.users, 10**6).tolist(), rng.choice(task.items, 10**6).tolist(), strict=True))
    yield
    for pair in pairs:
        model.predict(*pair)
    yield


def _binary(task):
    return csr_matrix((np.ones(len(task.users), np.float32), (task.users, task.items)), task.shape)


def _irspack(name, **settings):
    def contender(task):
        import irspack

        matrix = _binary(task)
        yield
        model = getattr(irspack, name)(matrix, **settings).learn()
        yield
        yield np.argsort(-model.get_score_remove_seen(task.listed), axis=1)[:, :10]

    return contender


irspack_als = _irspack("IALSRecommender", n_components=64, train_epochs=10, n_threads=THREADS, alpha0=0.2, reg=0.003)
irspack_ease = _irspack("DenseSLIMRecommender", reg=500)


def _implicit_model(name):
    import implicit

    # implicit asks for this: its own threads are the faster ones.
    threadpool_limits(1, "blas")
    return {
        "als": lambda: implicit.als.AlternatingLeastSquares(factors=64, iterations=10, num_threads=THREADS),
        "bpr": lambda: implicit.bpr.BayesianPersonalizedRanking(factors=64, iterations=5, num_threads=THREADS),
        "knn": lambda: implicit.nearest_neighbours.CosineRecommender(K=100, num_threads=THREADS),
    }[name]()


def _implicit(name):
    def contender(task):
        model, matrix = _implicit_model(name), _binary(task)
        matrix = matrix.astype(np.float64) if name == "knn" else matrix
        yield
        model.fit(matrix, show_progress=False)
        yield
        yield model.recommend(task.listed, matrix[task.listed], N=10)[0]

    return contender


implicit_als, implicit_bpr, implicit_knn = map(_implicit, ("als", "bpr", "knn"))


def _fitted_for_lists(task):
    model, matrix = _implicit_model("als"), _binary(task)
    model.fit(matrix, show_progress=False)
    threadpool_limits(THREADS, "blas")
    return model, matrix


def implicit_top_all(task):
    model, matrix = _fitted_for_lists(task)
    yield
    lists = model.recommend(np.arange(task.shape[0]), matrix, N=10)[0]
    yield
    yield lists[task.listed]


def implicit_top_one(task):
    model, matrix = _fitted_for_lists(task)
    histories = [(user, matrix[user]) for user in task.listed.tolist()]
    yield
    for user, history in histories:
        model.recommend(user, history, N=10)
    yield len(histories)
