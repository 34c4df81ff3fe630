from functools import cache

import numpy as np
import polars as pl
import pytest

import penchant

WORDS = [
    ["rocket", "planet", "alien", "orbit", "laser", "galaxy"],
    ["wedding", "kiss", "romance", "bride", "letter", "heart"],
    ["murder", "detective", "clue", "alibi", "police", "poison"],
]
OLD, NEW = 60, 6


@cache
def fitted(name, kind="ratings"):
    """Item and user `k` belong to subject `k % 3`. Nobody has rated the last six items."""
    rng = np.random.default_rng(0)
    descriptions = [" ".join(rng.choice(WORDS[item % 3], 4, replace=False)) for item in range(OLD + NEW)]
    items = pl.DataFrame({"item": range(OLD + NEW), "title": [f"No. {item}" for item in range(OLD + NEW)]})
    pairs = [(user, int(item)) for user in range(90) for item in rng.choice(OLD, 30, replace=False)]
    rows = pl.DataFrame(
        [(*pair, 5 if pair[0] % 3 == pair[1] % 3 else 2) for pair in pairs], ["user", "item", "rating"], orient="row"
    )
    rows = rows if kind == "ratings" else rows.filter(rating=5).drop("rating")
    return penchant.model(name).fit(
        penchant.read(rows, items=items.with_columns(description=pl.Series(descriptions))), threads=1
    )


MODELS = [("baseline", "ratings"), ("popular", "implicit"), ("bayes", "ratings")]


@pytest.mark.parametrize("model", MODELS)
def test_a_new_item_is_like_those_described_like_it(model):
    for wanted in (61, "No. 61"):
        assert (fitted(*model).similar(wanted, 5)["item"] % 3).to_list() == [1] * 5


@pytest.mark.parametrize("model", MODELS)
def test_slots_go_to_new_items_that_suit_the_user(model):
    lists = fitted(*model).recommend([4, 5, 4, 999], 5, new_items=2, explain=True)
    assert lists["rank"].to_list() == [1, 2, 3, 4, 5] * 4
    assert lists["new"].to_list() == (lists["item"] >= OLD).to_list() == ([False] * 3 + [True] * 2) * 4
    assert (lists.filter("new")["item"] % 3).to_list()[:6] == [1, 1, 2, 2, 1, 1]
    assert lists["because"][3].startswith("it is new, and is described like No.")
    guest = fitted(*model).recommend(history={0: 5, 3: 5, 6: 5, 9: 5}, n=3, new_items=1)
    assert guest["item"][2] >= OLD


def test_slots_obey_filters_and_are_handed_back_when_empty():
    model = fitted("popular", "implicit")
    assert model.recommend(4, 3, new_items=2, allow=[0, 2, 3, 60])["item"].to_list()[2:] == [60]
    assert model.recommend(4, 3, new_items=2, deny=range(OLD, 99))["item"].equals(model.recommend(4, 3)["item"])
    with pytest.raises(penchant.PenchantError, match="from 0 to n"):
        model.recommend(4, 3, new_items=4)


def test_slots_from_the_command_line(cli, tmp_path):
    fitted("baseline").save(tmp_path / "m.penchant")
    printed = cli("recommend", tmp_path / "m.penchant", "--all", "-n", 2, "--new-items", 1, "--format", "csv").out
    assert pl.read_csv(printed.encode())["new"].to_list() == [False, True] * 90


def test_bayes_predicts_new_items_from_their_descriptions():
    liked, disliked = fitted("bayes").predict([(1, 61), (1, 62)])["prediction"]
    assert liked > disliked + 1
