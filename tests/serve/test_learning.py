import time
from urllib.parse import quote

import numpy as np
import polars as pl
import pytest
from samples import frame, purchases, tastes

import penchant
from penchant.serve.learning import data_with_feedback, model_with_feedback


def answer(client, user):
    return client.get("/v1/recommend", params={"user": user}).json()


def items(client, user):
    return [entry["item"] for entry in answer(client, user)["items"]]


def tell(client, **event):
    response = client.post("/v1/feedback", json=event)
    assert response.status_code == 200, response.text
    return response.json()["stored"]


def rows_of(model, user):
    rows = model.data.to_frame().filter(pl.col("user").cast(str) == str(user))
    return dict(zip(rows["item"].cast(str), rows[:, 2], strict=True))


def test_feedback_changes_the_very_next_list_on_every_worker(worker, any_store, movies):
    one, other = worker(store=any_store), worker(store=any_store)
    bystander = answer(other, 7)
    for _ in range(3):
        best = items(other, 42)[0]
        assert tell(one, user=42, item=best, rating=1)
        assert best not in items(other, 42)
        assert answer(one, 42) == answer(other, 42)
    assert not set(items(other, 42)) & set(rows_of(movies, 42))
    assert answer(other, 7) == bystander


def test_a_newcomer_gets_the_list_of_their_history(client):
    history = {"1": 5, "5": 5, "2": 1}
    for item, rating in {"2": 5}.items() | {("not yet known", 4)}:
        tell(client, user="new", item=item, rating=rating)
    for item, rating in history.items():
        tell(client, user="new", item=item, rating=rating)
    assert answer(client, "new") == client.post("/v1/recommend", json={"history": history}).json()


@pytest.mark.parametrize("times", ["calendar", "days", "future", "none"])
def test_a_new_rating_replaces_the_trained_one_whatever_the_clock(worker, store_file, tmp_path, times):
    table = frame("1,10,5,1 1,20,4,2 2,10,1,3")
    shift = {"calendar": 1_600_000_000, "future": 9_000_000_000}.get(times, 0)
    table = table.drop("time") if times == "none" else table.with_columns(pl.col("time") + shift)
    model = penchant.Baseline().fit(table)
    model.save(tmp_path / "small.penchant")
    tell(worker(model=tmp_path / "small.penchant"), user=1, item=10, rating=2)
    updated = model_with_feedback(model, store_file)
    assert rows_of(updated, 1) == {"10": 2, "20": 4}
    assert times != "days" or updated.data.time_span == (2, 4)


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("command", ["update", "train"])
def test_a_swap_counts_no_purchase_twice(worker, cli, shop, store_file, tmp_path, command, timed):
    log, file = tmp_path / "log.csv", tmp_path / "shop.penchant"
    shop.data.to_frame().drop([] if timed else ["time"]).write_csv(log)
    cli("train", log, "-m", "popular", "-o", file)
    client = worker(model=file)
    service = client.app.state.service
    for bought in (1, 2, 3):
        assert tell(client, user="new", item=3, id=bought)
        assert not tell(client, user="new", item=3, id=bought)
        for _ in range(2):
            source = [file] if command == "update" else [log, "-m", "popular"]
            cli(command, *source, "--feedback", store_file, "-o", file)
        assert rows_of(penchant.load(file), "new") == {"3": bought}
    tell(client, user="new", item=3, id=4)
    for viewer in (service.find("new")[1], worker(model=file).app.state.service.find("new")[1]):
        assert viewer.recommender.scorer.histories.values.exact().tolist() == [4]


@pytest.mark.parametrize("clock", ["calendar", "days", "ahead of ours"])
def test_a_purchase_that_is_in_the_data_too_counts_once(worker, store_file, tmp_path, clock):
    last = {"calendar": 1_600_000_000, "days": 30}.get(clock, int(time.time()) + 3600)
    log = pl.DataFrame({"user": [1, 1, 2], "item": [10, 20, 10], "count": 1, "time": [last - 9, last - 5, last]})
    model = penchant.model("popular").fit(penchant.read(log, kind="implicit"))
    model.save(tmp_path / "small.penchant")
    client = worker(model=tmp_path / "small.penchant")
    tell(client, user=1, item=10, time=last - 9)
    tell(client, user=1, item=20)
    assert rows_of(model_with_feedback(model, store_file), 1) == {"10": 1, "20": 2}


def test_a_return_undoes_a_purchase(worker, shop, store_file, tmp_path):
    shop.save(tmp_path / "shop.penchant")
    client = worker(model=tmp_path / "shop.penchant")
    returned, *kept = rows_of(shop, 42)
    tell(client, user=42, item=returned, count=-1)
    parts = client.get("/v1/explain", params={"user": 42, "item": items(client, 42)[0], "n": 100}).json()["parts"]
    assert {part["item"] for part in parts if part["part"] == "item"} == set(kept)
    assert list(rows_of(model_with_feedback(shop, store_file), 42)) == kept


@pytest.mark.parametrize("user", ["a/b", "two\nlines", "42\n", " ", "100%", "\xe9?#"])
def test_anyone_who_can_give_feedback_can_be_erased(client, user):
    tell(client, user=user, item=1, rating=5)
    assert client.delete(f"/v1/users/{quote(user, safe='')}").status_code == 200
    assert answer(client, user)["fallback"]
    assert not answer(client, 42)["fallback"]


def test_another_store_starts_from_nothing(worker, movies, model_file, store_file, tmp_path):
    tell(worker(store=str(tmp_path / "other.db")), user="new", item=1, rating=5)
    tell(worker(), user="else", item=1, rating=5)
    model_with_feedback(movies, store_file).save(model_file)
    assert not answer(worker(store=str(tmp_path / "other.db")), "new")["fallback"]


def test_an_erased_user_is_a_stranger_to_every_worker_and_model(worker, any_store):
    one, other = worker(store=any_store), worker(store=any_store)
    tell(one, user=42, item=1, rating=5)
    assert not answer(other, 42)["fallback"]
    assert one.delete("/v1/users/42").json() == {"erased": True}
    for client in (other, worker(store=any_store)):
        assert answer(client, 42) == answer(client, "nobody")
        assert client.get("/v1/predict?user=42&item=1").json() == client.get("/v1/predict?user=no&item=1").json()
        assert client.get("/v1/explain?user=42&item=1").status_code == 404
    tell(one, user=42, item=2, rating=5)
    assert answer(other, 42) == other.post("/v1/recommend", json={"history": {"2": 5}}).json()


def test_training_and_updating_drop_an_erased_user(client, cli, movies, model_file, store_file, tmp_path):
    tastes().write_csv(tmp_path / "old.csv")
    client.delete("/v1/users/42")
    cli("train", tmp_path / "old.csv", "-m", "als", "--feedback", store_file, "-o", tmp_path / "trained.penchant")
    cli("update", model_file, "--feedback", store_file, "-o", model_file)
    cli("update", model_file, tmp_path / "old.csv", "--feedback", store_file, "-o", tmp_path / "again.penchant")
    for file in (tmp_path / "trained.penchant", model_file, tmp_path / "again.penchant"):
        model = penchant.load(file)
        assert model.data.users.position(42) < 0
        assert len(model.data) == len(movies.data) - len(rows_of(movies, 42))
        assert not model.scorer.user_vectors[~model.scorer.known_users].any()
    assert penchant.load(model_file).recommend(7).equals(movies.recommend(7))


def test_someone_who_comes_back_keeps_only_what_is_new(worker, shop, store_file, tmp_path):
    shop.save(tmp_path / "shop.penchant")
    client = worker(model=tmp_path / "shop.penchant")
    client.delete("/v1/users/42")
    tell(client, user=42, item=3, count=2)
    once = model_with_feedback(shop, store_file)
    assert rows_of(once, 42) == rows_of(model_with_feedback(once, store_file), 42) == {"3": 2}
    data, _ = data_with_feedback(shop.data, store_file)
    assert np.array_equal(data.values.exact(data.rows_of(data.users.position(42))), [2])


def test_erasure_reaches_repeats_and_returns(client, store_file):
    others = "a,x,1,10 a,x,2,20 a,y,-1,30 c,z,1,40"
    client.delete("/v1/users/b")
    data, _ = data_with_feedback(purchases(f"b,x,7,5 b,x,7,6 b,y,-1,7 {others}"), store_file)
    data.check()
    assert data.to_frame().equals(purchases(others).to_frame())
    assert data.log.times.tolist() == [10, 20, 30, 40]
    assert data.unrated.counts.tolist() == [1, 0, 0]


def test_update_needs_something_to_add(cli, model_file):
    assert "--feedback" in cli("update", model_file, "-o", model_file, fails=True).err
