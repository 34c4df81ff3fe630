"""Textbook cases, and inputs that trip neighbour methods, through the public interface."""

import tracemalloc

import numpy as np
import polars as pl
import pytest
from samples import NINE, frame, ratings

import penchant
from penchant.errors import PenchantError, SettingError

FILMS = (
    "A,I,5 A,III,4 A,V,4 B,I,4 B,II,3 B,III,5 B,V,4 C,II,2 C,V,3 D,I,2 D,III,3 D,IV,1 D,V,2 "
    "E,I,4 E,IV,4 E,V,5 F,I,4 F,II,2 F,III,5 F,IV,4"
)
SIGNED = {"centre": "plain", "shrinkage": 0, "negative": True, "neighbours": 1}


def scores_by(table, key):
    return dict(zip(table[key], table["score"], strict=True))


def test_the_plain_baseline_is_clipped_to_the_scale():
    model = penchant.Baseline(form="plain").fit(ratings(FILMS))
    predicted = model.predict([("A", "I"), ("A", "III"), ("A", "V")])["prediction"].to_numpy()
    np.testing.assert_allclose([5, 4, 4] - predicted, [0.3667, -1.0, -0.4333], atol=1e-4)


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [("I", "II", -0.1129), ("III", "V", 0.7929), ("II", "V", 0.8824), ("II", "IV", -1.0), ("I", "III", -0.8205)],
)
def test_similarities_are_signed(one, other, expected):
    for settings in (SIGNED, {"centre": "plain", "shrinkage": 0}):
        model = penchant.ItemKNN(**settings).fit(ratings(FILMS))
        assert scores_by(model.similar(one), "item")[other] == pytest.approx(expected, abs=1e-4)
        assert scores_by(model.similar(other), "item")[one] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("baseline", [{}, {"centre": "baseline", "residuals_of": penchant.Baseline(form="plain")}])
def test_one_signed_neighbour(baseline):
    model = penchant.ItemKNN(**SIGNED | baseline).fit(ratings(FILMS))
    np.testing.assert_allclose(model.predict([("C", "V"), ("B", "IV")])["prediction"], [3.2667, 3.3333], atol=1e-4)
    np.testing.assert_allclose(model.explain("B", "IV")["contribution"], [3.5, -0.1667], atol=1e-4)


def test_one_signed_neighbour_from_the_command_line(cli, tmp_path):
    frame(FILMS).write_csv(tmp_path / "films.csv")
    (tmp_path / "pairs.csv").write_text("user,item\nB,IV\n")
    settings = [word for name, value in SIGNED.items() for word in ("--set", f"{name}={value}")]
    cli("train", tmp_path / "films.csv", "-m", "item-knn", *settings, "-o", tmp_path / "m.penchant")
    assert "B,IV,3.333" in cli("predict", tmp_path / "m.penchant", tmp_path / "pairs.csv", "--format", "csv").out


@pytest.mark.parametrize(("similarity", "shrinkage"), [("pearson", 0), ("pearson", 10), ("equal", 0)])
def test_resnicks_rule(similarity, shrinkage):
    rated = {}
    for user, item, rating in frame(FILMS).rows():
        rated.setdefault(user, {})[item] = rating
    means = {user: np.mean(list(own.values())) for user, own in rated.items()}

    def weight(other):
        shared = rated["F"].keys() & rated[other].keys()
        mine, theirs = (np.array([rated[user][item] - means[user] for item in shared]) for user in ("F", other))
        return mine @ theirs / np.sqrt(mine @ mine * (theirs @ theirs)) * len(shared) / (len(shared) + shrinkage)

    weights = {other: 1 if similarity == "equal" else weight(other) for other in "ABCDE"}
    pull = sum(each * (rated[other]["V"] - means[other]) for other, each in weights.items())
    model = penchant.UserKNN(similarity=similarity, centre="mean", shrinkage=shrinkage, negative=True)
    model = model.fit(ratings(FILMS))
    expected = means["F"] + pull / sum(map(abs, weights.values()))
    assert model.predict("F", "V")["prediction"][0] == pytest.approx(expected, abs=1e-5)
    assert scores_by(model.similar_users("F"), "user")["C"] == pytest.approx(weight("C"), abs=1e-5)


def test_slope_one_as_its_paper_works_it():
    model = penchant.SlopeOne(damping=0).fit(ratings("J,a,5 J,b,3 J,c,2 M,a,3 M,b,4 L,b,2 L,c,5"))
    assert model.predict("L", "a")["prediction"][0] == pytest.approx(13 / 3, abs=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("centre", ["mean", "z-score"])
def test_flat_ratings_have_no_correlation(centre):
    model = penchant.UserKNN(similarity="pearson", centre=centre, shrinkage=0, negative=True)
    model = model.fit(ratings(NINE + " 4,10,2.7 4,20,2.7 4,30,2.7"))
    assert model.similar_users(4)["score"].to_list() == [0, 0, 0]
    assert model.predict(4, 40)["prediction"][0] == pytest.approx(2.7)


@pytest.mark.parametrize("similarity", [None, "pearson", "cosine", "msd", "jaccard"])
def test_one_shared_item_does_not_make_close_neighbours(similarity):
    twins = " ".join(f"{user},{item},{5 - item % 2 * 4}" for user in ("me", "twin") for item in range(12))
    model = penchant.UserKNN(similarity=similarity).fit(ratings(f"{twins} passer,0,5 passer,99,1"))
    similar = scores_by(model.similar_users("me"), "user")
    assert abs(similar["passer"]) < min(0.05, similar["twin"] / 5)


@pytest.mark.parametrize("name", ["item-knn", "user-knn", "slope-one"])
def test_a_wide_ring_takes_little_memory(name):
    size = 50_000
    users = np.repeat(np.arange(size), 3)
    table = {"user": users, "item": (users + np.tile([0, 1, 2], size)) % size, "rating": 1 + np.arange(3 * size) % 5}
    data = penchant.read(pl.DataFrame(table), kind="ratings")
    penchant.model(name).fit(ratings()).recommend(1)
    tracemalloc.start()
    try:
        assert len(penchant.model(name).fit(data).recommend(7)) == 10
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["item-knn", "user-knn", "slope-one"])
def test_a_need_beyond_the_memory_limit_is_refused(name, monkeypatch):
    monkeypatch.setenv("PENCHANT_MEMORY_GIB", "1e-8")
    with pytest.raises(PenchantError, match="of memory"):
        penchant.model(name).fit(ratings())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"binary": True, "similarity": "pearson"}, "compares ratings"),
        ({"similarity": "jaccard", "centre": "mean"}, "centre is for predicting ratings"),
        ({"residuals_of": "popular"}, "predicts ratings"),
        ({"residuals_of": "svd", "centre": "mean"}, "leave out centre"),
    ],
)
def test_settings_that_do_not_go_together_are_refused(settings, message):
    with pytest.raises(SettingError, match=message):
        penchant.ItemKNN(**settings).fit(ratings())
