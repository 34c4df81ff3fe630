import gzip
import json

import polars as pl
import pytest
from browsing import served
from samples import tastes

from penchant import Auto, ItemKNN, read
from penchant.contest import creation, publishing
from penchant.contest.app import contest_application
from penchant.contest.contest import Contest


@pytest.fixture
def ratings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tastes(users=100).write_csv("ratings.csv")
    return "ratings.csv"


def as_json(cli, *arguments):
    return json.loads(cli("contest", *arguments, "--format", "json").out)


def test_a_whole_contest_from_the_terminal(cli, ratings):
    made = cli("contest", "create", ratings, "c", "--grand-prize", "5%", "--deadline", "2999-01-01")
    assert "look the answers up" in made.err
    assert "not anonymisation" in made.err
    assert "test" not in made.out
    for model in ("baseline", "item-knn"):
        cli("train", "c/public/train.csv", "-m", model, "-o", "m.penchant")
        cli("predict", "m.penchant", "c/public/qualifying.csv", "-o", f"{model}.csv")
    with Contest("c") as contest, served(contest_application(contest)) as address:
        plain, strong, idle = (as_json(cli, "register", address, name)["token"] for name in ("=1+1", "[b]knn", "z"))
        assert "line 2" in cli("contest", "submit", address, ratings, "--token", plain, fails=True).err
        assert as_json(cli, "submit", address, "baseline.csv", "--token", plain)["improvement"] == 0
        assert as_json(cli, "submit", address, "item-knn.csv", "--token", strong)["opens_last_call"]
        cli("contest", "merge", address, "--token", strong, "--other-token", idle)
        assert "limit is 1" in cli("contest", "submit", address, "baseline.csv", "--token", idle, fails=True).err
        assert "No contest answers" in cli("contest", "board", f"{address}/rules", fails=True).err
        board = cli("contest", "board", address)
        assert board.out.splitlines()[2].split()[:2] == ["1", "[b]knn"]
        assert "Last call" in board.err
        assert "test" not in board.out + cli("contest", "export", "c", "--all").out
        assert "[b]knn wins the grand prize" in cli("contest", "close", "c").err
        assert all(row["test"] > 0 for row in as_json(cli, "board", address))
    assert "Cannot reach" in cli("contest", "board", address, fails=True).err
    cli("contest", "export", "c", "-o", "results.csv")
    assert pl.read_csv("results.csv").select("team", "grand_prize").rows() == [("[b]knn", True), ("'=1+1", False)]


def test_the_prizes_formats_go_round(cli, ratings, tmp_path, monkeypatch):
    monkeypatch.setattr(publishing, "_ROWS_PER_SORT", {"csv": 500, "prize": 500})
    files = as_json(cli, "create", ratings, "c", "--layout", "prize", "--per-day", "2")["files"]
    assert files == {"combined_data_1.txt": 2400, "probe.txt": 300, "qualifying.txt": 600}
    assert (tmp_path / "c/public/combined_data_1.txt").read_text().count(":") == 80
    assert len(read("c/public")) == 2400
    cli("train", "c/public", "-m", "baseline", "-o", "m.penchant")
    cli("predict", "m.penchant", "c/public/qualifying.txt", "-o", "a.csv")
    cli("predict", "m.penchant", "c/public/qualifying.txt", "--layout", "prize", "-o", "b.txt.gz")
    asked = (tmp_path / "c/public/qualifying.txt").read_text().splitlines()
    answered = gzip.decompress((tmp_path / "b.txt.gz").read_bytes()).decode().splitlines()
    assert all(a == b if ":" in a else 1 <= float(b) <= 5 for a, b in zip(asked, answered, strict=True))
    token = as_json(cli, "register", "c", "a")["token"]
    assert len({as_json(cli, "submit", "c", file, "--token", token)["quiz"] for file in ("a.csv", "b.txt.gz")}) == 1


def test_create_says_when_the_prize_is_out_of_reach(cli, ratings, monkeypatch):
    monkeypatch.setattr(Auto, "for_ratings", lambda self: ItemKNN())
    made = cli("contest", "create", ratings, "c", "--try-auto", "--grand-prize", "90", "--format", "json")
    facts = json.loads(made.out)
    assert facts["auto_improvement"] == pytest.approx(1 - facts["auto_quiz"] / facts["reference_quiz"], abs=1e-4)
    assert facts["auto_improvement"] > 0.1
    assert "falls short" in made.err
    assert as_json(cli, "rules", "c", "--grand-prize", "8", "--no-merges")["grand_prize"] == 8
    assert as_json(cli, "rules", "c")["merges"] is False


def test_data_without_times_a_roster_and_titles(cli, ratings, tmp_path):
    tastes(users=100).drop("time").write_csv(ratings)
    (tmp_path / "class.csv").write_text("\ufeffName;E-mail\r\nAnn;ann@example.org\r\nBo;bo@example.org\r\n", "utf-8")
    (tmp_path / "items.csv").write_text("item,title,isbn\n" + "".join(f"{n},Book {n},x{n}\n" for n in range(80)))
    cli("contest", "create", ratings, "c", "--roster", "class.csv", "--items", "items.csv", "--publish-items")
    assert pl.read_csv("c/public/qualifying.csv").columns == ["user", "item"]
    originals = pl.read_csv("c/private/item_ids.csv")
    assert pl.read_csv("c/public/items.csv").equals(originals.select("item", title=pl.format("Book {}", "original")))
    assert pl.read_csv("c/private/invitations.csv")["name"].to_list() == ["ann@example.org", "bo@example.org"]
    assert "has a roster" in cli("contest", "register", "c", "a", fails=True).err
    cli("contest", "register", "c", "a", "--invitation", cli("contest", "invite", "c", "cy").out)


@pytest.mark.parametrize(
    ("text", "people"),
    [
        ("Ann Lee\nBo\n", ["Ann Lee", "Bo"]),
        ("name\nAnn\nBo\n", ["Ann", "Bo"]),
        ("Lee,Ann\nLee,Bo\n", ["Lee Ann", "Lee Bo"]),
    ],
)
def test_a_roster_is_one_name_a_row(tmp_path, text, people):
    (tmp_path / "roster.txt").write_text(text)
    assert creation.read_roster(tmp_path / "roster.txt") == people


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("create ratings.csv .", "already holds something"),
        ("create ratings.csv c --kind implicit", "scores ratings"),
        ("create ratings.csv c -m ease", "only ranks"),
        ("create ratings.csv c --time-column none --layout prize", "need the date"),
        ("create ratings.csv c --deadline 2001-01-01", "has passed"),
        ("create ratings.csv c --per-day 0", "--per-day must be from 1"),
        ("create ratings.csv c --publish-items", "--items"),
        ("create few.csv c", "Too few ratings"),
        ("serve .", "holds no contest"),
        ("board localhost:8000", "nor an address"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(cli, ratings, tmp_path, arguments, message):
    tastes(users=2).write_csv("few.csv")
    assert message in cli("contest", *arguments.split(), fails=True).err
    assert not (tmp_path / "c").exists()
