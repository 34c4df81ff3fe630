from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from pick_logs import ITEMS, START, share_just_ahead, walks
from samples import DAY, ratings, tastes

import penchant
from penchant.blend.ranking import head
from penchant.blend.ranking.facts import Facts
from penchant.blend.ranking.head import train_ranking_head
from penchant.blend.ranking.network import RankingNetwork, _sampled
from penchant.blend.ranking.probe import HeldPicks
from penchant.blend.ranking.teaching import Teaching
from penchant.data.merging import fingerprint
from penchant.data.pairs import Pairs
from penchant.models.ranking.gains import is_in
from penchant.models.run import Run
from penchant.records import MalformedRecordError
from penchant.threads import using_threads


def ranked(data, probe="next", effort="fast", threads=1, **options):
    data = data if isinstance(data, penchant.Interactions) else penchant.read(data)
    with using_threads(threads):
        head = train_ranking_head(data, Run("lists"), probe=probe, effort=effort, **options)
    head.check()
    return penchant.Recommender(model=penchant.Auto(), scorer=head)


@cache
def walker():
    return ranked(walks(), effort="normal")


def test_it_learns_what_comes_next_and_says_how_well():
    model = walker()
    members = model.details["list_members"]
    assert share_just_ahead(model) > 0.95
    assert model.scorer.held_out == model.details["list_ndcg"] > members["ndcg"].max() - 0.03
    assert model.details["list_popularity_ndcg"] < 0.2
    assert members["share"].sum() == pytest.approx(1)
    assert all(member.data is model.data for member in model.scorer.panel.members)


def test_noise_shows_no_gain():
    user, day = np.divmod(np.arange(12_000), 10)
    items = np.random.default_rng(0).integers(100, size=len(user))
    details = ranked(pl.DataFrame({"user": user, "item": items, "time": START + DAY * day})).details
    assert details["list_ndcg"] < details["list_popularity_ndcg"] + 0.03


def test_it_ranks_what_is_liked_above_what_is_only_picked():
    # Everyone is drawn to the first ten items, and dislikes them.
    rng = np.random.default_rng(0)
    items = np.argsort(-(2 * (np.arange(60) < 10) + rng.gumbel(size=(400, 60))))[:, :12].ravel()
    table = pl.DataFrame({"user": np.arange(400).repeat(12), "item": items, "rating": np.where(items < 10, 1, 5)})
    assert (ranked(table, "random").recommend(n=5)["item"] < 10).mean() < 0.01


def test_repeats_are_ranked_where_the_log_has_them():
    # Every order holds the user's own staple, which nothing else in their history points to.
    staples = walks().with_columns(item=pl.col("user") * 7 % ITEMS)
    model = ranked(pl.concat([walks(), staples]))
    firsts = model.recommend(n=1, repeats=True)
    assert (firsts["item"] == firsts["user"] * 7 % ITEMS).mean() > 0.7
    assert share_just_ahead(model) > 0.85


def test_a_score_depends_on_its_own_pair_alone():
    head, users = walker().scorer, np.array([5, 9, 200], np.int32)
    whole = head.scores(users)
    rows, items = np.array([2, 0, 2, 2, 1, 2, 2]), np.array([3, 7, 9, 3, 100, 4, 5], np.int32)
    np.testing.assert_allclose(head.predict_known(Pairs(users[rows], items)), whole[rows, items], atol=1e-4)
    np.testing.assert_allclose(head.list_scores(users, 7), whole[:, 7], atol=1e-4)
    best, scores = head.top(users, 5, head.placed_items, head.data.seen_by(users))
    np.testing.assert_allclose(scores, np.take_along_axis(whole, best, 1), atol=1e-4)


def test_filters_come_before_retrieval_and_long_lists_are_whole():
    model = ranked(tastes(300, 500, 20).select("user", "item"), "random")
    everything = model.recommend(0, 1000)
    assert len(everything) == np.count_nonzero(model.data.item_counts) - 20
    worst = everything["item"].tail(3).to_list()
    assert model.recommend(0, allow=worst)["item"].to_list() == worst


def test_an_explanation_names_the_latest_item_and_leaves_little_over():
    model, history = walker(), walks().filter(user=3).sort("time")["item"]
    parts = model.explain(3, model.recommend(3, 1)["item"][0])
    own = parts.filter(part="item")
    assert own["item"][0] in history.tail(2)
    assert abs(parts.filter(part="remainder")["contribution"].sum()) < 0.05 * own["contribution"].abs().sum()


def test_a_member_that_beats_the_network_takes_its_place(monkeypatch):
    monkeypatch.setattr(RankingNetwork, "fit", lambda features, *_: RankingNetwork.linear(-np.ones(features.shape[2])))
    model = ranked(walks())
    assert "sequence alone" in model.details["list_ranker"]
    assert share_just_ahead(model) > 0.9


def test_few_users_are_held_out_again_and_many_rows_teach_from_more_users(monkeypatch):
    trained, train = [], head.train_panel
    monkeypatch.setattr(head, "train_panel", lambda data, *rest: trained.append(data) or train(data, *rest))
    monkeypatch.setitem(head._TEACHING, "fast", Teaching(1000, 1, 250, rounds=3))
    ranked(walks(), "random")
    assert len({fingerprint(data) for data in trained}) == 3
    assert head._TEACHING["fast"].suited_to(range(6_000_000)) == Teaching(5000, 1, 1250, rounds=1)


def test_a_new_item_gets_the_facts_that_training_would_give_it():
    new = pl.DataFrame({"user": [1, 2, 3], "item": 9999, "time": walks()["time"].max()})
    facts = walker().update(new).scorer.panel.facts
    fresh = Facts.of(facts.data, facts.preference)
    np.testing.assert_allclose(facts.table[-1], fresh.table[-1], rtol=0.02)


def test_choices_fix_the_members():
    assert walker().scorer.choices == {"members": list(walker().scorer.panel.names)}
    assert ranked(walks(), effort="best", choices={"members": ["ease", "bpr"]}).scorer.panel.names == ("ease", "bpr")


def test_threads_do_not_change_it():
    assert ranked(walks(), effort="normal", threads=2).recommend().equals(walker().recommend())


@pytest.mark.parametrize("effort", ["fast", "normal", "best"])
def test_nine_rows_give_lists_and_claim_no_score(effort):
    model = ranked(ratings(), "random", effort)
    assert model.scorer.held_out is None
    assert sorted(model.recommend(1)["item"]) == ["40", "50"]


def test_picks_that_no_member_can_find_teach_nothing():
    model = ranked(pl.DataFrame({"user": np.arange(900) // 3, "item": np.arange(900)}), "random")
    assert "votes" in model.details["list_ranker"]
    assert model.scorer.held_out == 0


def test_users_with_one_order_each_are_probed_at_random():
    assert ranked(walks().with_columns(time=START + DAY * pl.col("user"))).scorer.held_out > 0.3


def test_data_beyond_the_memory_is_sampled_and_everyone_still_gets_a_list(monkeypatch):
    monkeypatch.setattr("penchant.blend.ranking.head.memory_budget", lambda: 160 * len(walks()) / 2)
    model = ranked(walks(), effort="normal")
    assert "implicit-als" not in model.scorer.panel.names
    assert model.recommend(n=1)["user"].n_unique() == 400
    assert share_just_ahead(model) > 0.9


def test_members_that_will_not_fit_are_left_out_while_one_can_retrieve(monkeypatch):
    monkeypatch.setattr("penchant.models.ranking.sequence._BYTES_PER_WEIGHT", 2**50)
    assert ranked(walks(), effort="normal").scorer.panel.names == ("ease", "implicit-als")
    monkeypatch.setattr("penchant.models.ranking.ease._BYTES_PER_WEIGHT", 2**50)
    with pytest.raises(penchant.PenchantError, match=r"^ease needs .* use implicit-als"):
        ranked(walks())


@pytest.mark.parametrize("kind", ["next", "latest", "random"])
def test_held_picks_are_kept_from_the_members(kind):
    data = penchant.read(walks())
    held = HeldPicks.draw(data, kind, 150, np.random.default_rng(0))
    assert 100 < len(held.users) <= 150
    assert len(held.rest) + len(held.wanted.values) == len(data)
    assert is_in(held.wanted, data.seen_by(held.users)).all()
    assert not is_in(held.wanted, held.rest.seen_by(held.users)).any()


def test_sampled_candidates_stand_for_the_whole_list():
    is_wanted = np.tile(np.arange(200) == 170, (2000, 1))
    places, odds = _sampled(is_wanted, np.random.default_rng(0))
    assert (places == 170).any(axis=1).all()
    assert (places * odds).sum(axis=1).mean() == pytest.approx(np.arange(200).sum(), rel=0.02)


def test_a_network_for_other_features_is_refused():
    with pytest.raises(MalformedRecordError):
        replace(walker().scorer, network=RankingNetwork.linear(np.ones(3))).check()
