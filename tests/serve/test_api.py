import json

import polars as pl
import pytest
from samples import NINE, frame, tastes

import penchant
from penchant.serve import messages


def ids(response):
    assert response.status_code == 200, response.text
    return [entry["item"] for entry in response.json()["items"]]


def assert_same_list(response, expected):
    assert ids(response) == expected["item"].cast(str).to_list()
    for column in {"score", "title", "because"} & set(expected.columns):
        assert [entry[column] for entry in response.json()["items"]] == pytest.approx(expected[column].to_list())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n": 3, "explain": True},
        {"where": ["genre=Drama", "year>=1980"]},
        {"allow": [1, 2, 3, 4, 5, 6], "deny": [2]},
        {"repeats": True, "diversity": 0.5},
    ],
)
def test_lists_are_those_of_the_library(client, movies, options):
    expected = movies.recommend(42, **options)
    assert_same_list(client.get("/v1/recommend", params={"user": 42} | options), expected)
    assert_same_list(client.post("/v1/recommend", json={"user": 42} | options), expected)


def test_auto_gives_the_librarys_list_with_or_without_predictions(worker, tmp_path):
    (auto := penchant.Auto(effort="fast").fit(tastes(users=120))).save(tmp_path / "auto.penchant")
    client = worker(model=tmp_path / "auto.penchant")
    history = {"1": 5, "2": 1, "5": 4}
    expected = auto.recommend(history=history, explain=True)
    for item, rating in history.items():
        client.post(
            "/v1/feedback", json={"user": "new", "item": item, "rating": rating, "time": auto.data.time_span[1]}
        )
    for person in ({"history": history}, {"user": "new"}):
        for predict in (False, True):
            answer = client.post("/v1/recommend", json=person | {"explain": True, "predict": predict})
            assert_same_list(answer, expected)
        assert [each["prediction"] for each in answer.json()["items"]] == pytest.approx(
            expected["prediction"].to_list()
        )


def test_python_the_command_line_and_http_give_one_answer(worker, cli, tmp_path):
    frame(NINE).write_csv(tmp_path / "nine.csv")
    cli("train", tmp_path / "nine.csv", "-m", "svd", "-o", tmp_path / "nine.penchant")
    printed = json.loads(cli("recommend", tmp_path / "nine.penchant", "--user", 1, "--format", "json").out)
    client = worker(model=tmp_path / "nine.penchant")
    answer = client.get("/v1/recommend?user=1&n=10")
    assert_same_list(answer, penchant.SVD().fit(frame(NINE)).recommend(1))
    assert sorted(ids(answer)) == ["40", "50"]
    assert {row["item"]: row["score"] for row in printed} == pytest.approx(
        {entry["item"]: entry["score"] for entry in answer.json()["items"]}
    )
    assert ids(client.get("/v1/recommend?user=1&allow=10,40")) == ["40"]


@pytest.mark.parametrize("asked", ["recommend?user=42", "similar?item=3"])
def test_a_blank_filter_is_an_empty_list(client, asked):
    assert ids(client.get(f"/v1/{asked}&deny=")) == ids(client.get(f"/v1/{asked}"))
    assert ids(client.get(f"/v1/{asked}&allow=")) == []
    assert client.get(f"/v1/{asked}&deny=1&deny=2").status_code == 200


def test_ids_stay_as_written(worker, tmp_path):
    rows = "9007199254740992,0155061224,5 9007199254740993,155061224,4 a/b+c,0155061224,3"
    penchant.Baseline().fit(frame(rows)).save(tmp_path / "ids.penchant")
    client = worker(model=tmp_path / "ids.penchant")
    assert ids(client.post("/v1/recommend", json={"user": 9007199254740993})) == ["0155061224"]
    assert ids(client.get("/v1/recommend?user=9007199254740992")) == ["155061224"]
    assert ids(client.get("/v1/recommend", params={"user": "a/b+c"})) == ["155061224"]
    client.delete("/v1/users/a%2Fb%2Bc")
    assert client.get("/v1/recommend", params={"user": "a/b+c"}).json()["fallback"]


def test_a_stranger_gets_a_flagged_popular_list(client, movies):
    answer = client.get("/v1/recommend?user=nobody")
    assert_same_list(answer, movies.recommend("nobody"))
    assert answer.json()["fallback"]
    assert not client.get("/v1/recommend?user=42").json()["fallback"]


def test_a_history_may_be_written_in_several_ways(client, movies):
    expected = movies.recommend(history={1: 5, 2: 1})
    for history in ({"1": 5, "Horror 2, The": 1}, [{"item": 1, "rating": 5}, {"item": "2", "rating": 1}]):
        assert_same_list(client.post("/v1/recommend", json={"history": history}), expected)
    answer = client.post("/v1/recommend", json={"history": [1, "zzz"]})
    assert_same_list(answer, movies.recommend(history={1: 5}))
    assert answer.json()["unknown"] == ["zzz"]
    assert client.post("/v1/recommend", json={"history": []}).json()["fallback"]


def test_a_null_or_the_datas_own_mark_means_seen_and_not_rated(worker, tmp_path):
    model = penchant.ALS(factors=4).fit(penchant.read(tastes(), unrated=-1))
    model.save(tmp_path / "marked")
    client = worker(model=tmp_path / "marked")
    for history in ({"1": 5, "2": None}, {"1": 5, "2": -1}):
        assert_same_list(client.post("/v1/recommend", json={"history": history}), model.recommend(history=history))


def test_an_item_that_nobody_has_had_is_compared_by_its_description(worker, catalogue, tmp_path):
    unseen = penchant.read(tastes().filter(pl.col("item") != 3), items=catalogue)
    (model := penchant.ALS(factors=4).fit(unseen)).save(tmp_path / "newer")
    answer = worker(model=tmp_path / "newer").get("/v1/similar?item=3&deny=7")
    assert_same_list(answer, model.similar(3, deny=[7]))


def test_predict_similar_and_explain_are_those_of_the_library(client, movies):
    predicted = client.get("/v1/predict?user=42&item=3&item=zzz").json()["items"]
    expected = movies.predict([("42", "3"), ("42", "zzz")])
    assert predicted == expected.drop("user").to_dicts()
    assert [each["fallback"] for each in predicted] == [False, True]
    (best,) = client.get("/v1/recommend?user=nobody&n=1&predict=true").json()["items"]
    assert best["prediction"] == pytest.approx(movies.predict("nobody", best["item"])["prediction"][0])
    assert_same_list(client.get("/v1/similar?item=3&where=year<1990"), movies.similar(3, where="year<1990"))
    explained = client.get("/v1/explain?user=42&item=3&n=2").json()
    assert sum(part["contribution"] for part in explained["parts"]) == pytest.approx(explained["score"], abs=1e-4)
    assert explained["score"] == pytest.approx(predicted[0]["prediction"])
    guest = client.post("/v1/explain", json={"history": {"1": 5}, "item": 5}).json()
    assert [part["title"] for part in guest["parts"] if part["part"] == "item"] == ["Drama 1, The"]
    guess = client.post("/v1/predict", json={"history": {"1": 5}, "items": [5]}).json()["items"][0]
    assert guess["prediction"] == pytest.approx(guest["score"])


@pytest.mark.parametrize(
    ("typed", "first"),
    [
        ("the drama 13", "13"),
        ("HORROR 14", "14"),
        ("amelie", "78"),
        ("<script>", "77"),
        ("7", "7"),
        ("estern 15", "15"),
    ],
)
def test_search_forgives_case_accents_and_order(client, typed, first):
    assert ids(client.get("/v1/search", params={"q": typed}))[0] == first


def test_search_starts_from_the_most_chosen_and_may_find_nothing(client, movies):
    assert ids(client.get("/v1/search?n=1")) == [str(movies.data.item_counts.argmax())]
    assert ids(client.get("/v1/search?q=zzz")) == ids(client.get("/v1/search?q=.*")) == []


@pytest.mark.parametrize(
    ("request_line", "body", "status", "says"),
    [
        ("GET /v1/recommend", None, 422, "user"),
        ("GET /v1/recommend?user=1&n=0", None, 422, "n:"),
        ("GET /v1/recommend?user=1&n=1001", None, 422, "1000"),
        ("GET /v1/recommend?user=1&n=101&explain=1", None, 422, "at most 100"),
        ("GET /v1/recommend?user=1&genre=Drama", None, 422, "genre"),
        ("GET /v1/recommend?user=1&where=colour=red", None, 422, "no attribute 'colour'"),
        ("GET /v1/recommend?user=%00", None, 422, "user"),
        ("GET /v1/similar?item=zzz", None, 404, "zzz"),
        ("GET /v1/similar?item=zq", None, 404, "zq"),
        ("GET /v1/similar?item=Dramma+13", None, 404, "Drama 13"),
        ("GET /v1/explain?user=nobody&item=1", None, 404, "no history"),
        ("POST /v1/recommend", {"user": 1, "history": []}, 422, "either"),
        ("POST /v1/recommend", {"history": "/some/file.csv"}, 422, "history"),
        ("POST /v1/recommend", {"history": [1] * (messages.MOST_HISTORY + 1)}, 422, "at most 2000"),
        ("POST /v1/recommend", {"user": 1, "deny": [1] * (messages.MOST_FILTERED + 1)}, 422, "at most 20000"),
        ("POST /v1/feedback", {"user": 1, "item": 2}, 422, "needs a rating"),
        ("POST /v1/feedback", {"user": 1, "item": 2, "rating": 50}, 422, "1 to 5"),
        ("POST /v1/feedback", {"user": 1, "item": 2, "rating": float("nan")}, 422, "rating"),
        ("POST /v1/feedback", {"user": True, "item": 2, "rating": 3}, 422, "user"),
        ("POST /v1/feedback", {"user": "\ud800", "item": 2, "rating": 3}, 422, "user"),
        ("POST /v1/feedback", {"user": "\xe9" * 501, "item": 2, "rating": 3}, 422, "1,000 bytes"),
        ("POST /v1/feedback", {"user": 1, "item": 2, "rating": 3, "time": 1_700_000_000_000}, 422, "seconds"),
    ],
)
def test_a_mistake_gets_one_plain_message(client, request_line, body, status, says):
    content = None if body is None else json.dumps(body)
    answer = client.request(*request_line.split(), content=content, headers={"Content-Type": "application/json"})
    assert (answer.status_code, says in answer.json()["detail"]) == (status, True), answer.text


def test_metrics_count_by_route_and_name_no_user(client):
    client.get("/v1/recommend?user=someone")
    client.delete("/v1/users/someone")
    text = client.get("/metrics").text
    assert 'penchant_request_seconds_count{route="/v1/recommend",status="200"} 1.0' in text
    assert 'route="/v1/users/{user}"' in text
    assert "penchant_fallback_lists_total 1.0" in text
    assert "someone" not in text


def test_a_server_without_a_store_answers_but_keeps_nothing(worker, tmp_path):
    client = worker(store=None)
    assert len(ids(client.get("/v1/recommend?user=1"))) == 10
    assert client.post("/v1/feedback", json={"user": 1, "item": 2, "rating": 3}).status_code == 409
    assert client.get("/experiments").status_code == 200
    assert not list(tmp_path.glob("*.db"))
