import numpy as np
import polars as pl
import pytest
from fastapi.routing import APIRoute
from samples import tastes

from penchant.contest.creation import create

PRIVATE_FILES = ("judging.csv", "contest.db", "../private/judging.csv", "..%2Fprivate%2Fjudging.csv", "notes.txt")


def everything_shown(contest, server):
    """The answer of every route, to good requests and bad."""
    (contest.public / "notes.txt").write_text(str(contest.judging.rows["rating"].to_list()))
    a, b, c = (contest.register(name)["token"] for name in "abc")
    server.headers["Authorization"] = f"Bearer {a}"
    file = contest.judging.pairs.with_columns(prediction=pl.col("user").is_in([1, 2]) / 2 + 3).write_csv()
    faults = (file.replace("3.5", "nan"), file.replace("3.5", "1e9"), file[:-9], file + "1,1,1\n", "")
    answers = [server.post("/v1/submissions", content=content) for content in (*faults, file, file)]
    assert [answer.status_code for answer in answers] == [422] * 5 + [201, 429]
    answers += [server.post("/v1/merges", json={"token": b, "other_token": other}) for other in (c, "x")]
    answers.append(server.post("/v1/teams", json={"name": "a"}))
    routes = [route.path for route in server.app.routes if isinstance(route, APIRoute)]
    files = [f"{folder}/{name}" for folder in ("/files", "/static", "") for name in ("qualifying.csv", *PRIVATE_FILES)]
    answers += [server.get(path) for path in (*routes, *files, "/openapi.json")]
    return [(answer.status_code, answer.text) for answer in answers] + [str(contest.results(every_submission=True))]


def test_before_the_close_nothing_depends_on_a_secret_but_the_quiz_score(prize, http):
    # The two differ in every rating, in which rows are the quiz, and in all test scores; the quiz score is the same.
    one = prize(ratings=(3, 1, 4, 5, 4, 1, 4, 1, 4, 1, 4, 1), sets=("quiz", "test") * 6)
    other = prize(ratings=(2, 4, 3, 2, 3, 2, 3, 2, 3, 2, 3, 2), sets=("test", "quiz") * 6, reference_test=0.5)
    servers = http(one), http(other)
    assert everything_shown(one, servers[0]) == everything_shown(other, servers[1])
    one.close()
    other.close()
    for path in ("/", "/v1/board"):
        assert servers[0].get(path).text != servers[1].get(path).text


def test_a_prediction_off_the_scale_cannot_magnify_its_row(prize):
    contest = prize(per_day=2)
    token = contest.register("a")["token"]
    files = (contest.judging.pairs.with_columns(prediction=value).write_csv().encode() for value in (5, 9))
    at_the_top, beyond = (contest.submit(token, file) for file in files)
    assert (beyond["quiz"], beyond["clipped"]) == (at_the_top["quiz"], 12)


def test_the_files_hold_every_rating_once_and_the_public_ones_none_that_is_held_out(created):
    assert sorted(path.name for path in created.public.iterdir()) == ["probe.csv", "qualifying.csv", "train.csv"]
    train, probe, qualifying = (pl.read_csv(created.public / name) for name in created.setup.files)
    assert qualifying.columns == ["user", "item", "time"]
    assert qualifying.drop("time").equals(created.judging.pairs)
    held = qualifying.with_columns(created.judging.rows["rating"])
    whole = pl.concat([train, probe, held], how="diagonal_relaxed")
    for role in ("user", "item"):
        ids = pl.read_csv(created.private / f"{role}_ids.csv")
        assert abs(np.corrcoef(ids[role], ids["original"])[0, 1]) < 0.3
        whole = whole.with_columns(pl.col(role).replace_strict(ids[role], ids["original"]))
    assert whole.sort("user", "item").equals(tastes().sort("user", "item"))
    assert len(probe) == (created.judging.rows["set"] == "quiz").sum() == len(held) / 2 == 400 * 3


def test_order_and_ids_tell_nothing_of_ratings_or_the_quiz(created):
    for name in created.setup.files:
        rows = pl.read_csv(created.public / name)
        assert rows.equals(rows.sort("user", "item"))
    rows = created.judging.rows.with_row_index().with_columns(in_quiz=pl.col("set") == "quiz")
    for clue in ("index", "item", pl.col("index") % 2, pl.col("in_quiz").shift(fill_value=False), "rating"):
        assert abs(np.corrcoef(rows.select(clue).to_series().cast(float), rows["in_quiz"])[0, 1]) < 0.07


@pytest.mark.parametrize("file", ["public/qualifying.csv", "private/user_ids.csv", "private/item_ids.csv"])
def test_the_same_data_and_seed_give_another_contest(tmp_path, file):
    for name in "ab":
        create(tastes(users=40), tmp_path / name, reference="mean", seed=0)
    assert (tmp_path / "a" / file).read_text() != (tmp_path / "b" / file).read_text()
