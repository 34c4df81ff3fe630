"""The page, as a file and in a browser."""

import re
from base64 import b64decode
from xml.etree import ElementTree

import polars as pl
import pytest
from browsing import PHONE, browser, fits_the_screen  # noqa: F401
from samples import NINE, frame, purchases, ratings, tastes

import penchant
from penchant import report
from penchant.notebook import as_html

AWKWARD = ["<script>alert(1)</script>", r"$5 or $\frac{6", "_千と千尋 & co", "red\x1b[31m"]


def headings(page):
    return re.findall("<h3>(.*?)</h3>", page)


def drawn_text(page):
    images = re.findall('src="data:image/svg[^,]*,([^"]*)"', page)
    return [text for image in images for text in ElementTree.fromstring(b64decode(image)).itertext()]


@pytest.fixture(scope="module")
def awkward_page():
    titles = pl.DataFrame({"item": range(80), "title": AWKWARD * 20, "genres": ["$a$", "_<b>"] * 40})
    people = tastes().with_columns(user=pl.format("person{}@example.com", "user"))
    return report.html(penchant.read(people, items=titles), "svd", title="<i>mine</i>", threads=1)


def test_users_text_stays_text(awkward_page):
    assert "<script" not in awkward_page
    assert "<i>" not in awkward_page
    assert "\x1b" not in awkward_page
    assert {*AWKWARD[:3], r"red\x1b[31m", "$a$", "_<b>"} <= set(drawn_text(awkward_page))


def test_no_user_is_named(awkward_page):
    assert "A heavy user, with 21 ratings" in awkward_page
    assert "example.com" not in awkward_page


def test_the_page_opens_offline_and_fits_a_phone(awkward_page, browser, tmp_path):  # noqa: F811
    (path := tmp_path / "report.html").write_text(awkward_page, "utf-8")
    page, asked = browser.new_page(viewport=PHONE, offline=True), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(path.as_uri())
    assert [url for url in asked if not url.startswith("data:")] == [path.as_uri()]
    assert page.inner_text("h1") == "<i>mine</i>"
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth > 0).length") == 17
    assert fits_the_screen(page)


def test_simulated_data_is_labelled_on_the_page_and_in_each_picture(awkward_page):
    page = report.html(penchant.simulate(3000))
    assert "Simulated data" in page
    assert drawn_text(page).count("simulated data") == page.count("<img") == 7
    assert "imulated" not in awkward_page + "".join(drawn_text(awkward_page))


def test_the_page_holds_no_mark_for_each_user_or_item():
    assert len(report.html(penchant.simulate(300_000, users=40_000, items=10_000))) < 400_000


@pytest.mark.parametrize(
    ("data", "model"),
    [
        (lambda: ratings("1,1,5"), "baseline"),
        (lambda: ratings("1,1,3,7 1,2,3,7 2,1,3,7 2,3,3,7"), "svd"),
        (lambda: purchases("1,a,1,1 2,b,1,2 3,a,2,3"), "popular"),
    ],
)
def test_the_least_data_makes_a_page(data, model):
    page = report.html(data(), model, threads=1)
    assert "The long tail of items" in headings(page)
    assert not re.search(r"\bnan\b|\bNone\b", re.sub('src="[^"]*"', "", page))


def test_purchases_without_times_get_their_own_plots():
    page = report.html(penchant.read(tastes().select("user", "item")), "ease", threads=1)
    assert {"How good the lists are", "Hits by place in the list", "A map of taste"} <= set(headings(page))
    assert "as implicit-als places them" in page
    assert "RMSE" not in page
    assert "Activity over time" not in page


def test_the_command_takes_a_model_file_and_borrows_its_titles(cli, tmp_path):
    data, items, model, page = (tmp_path / name for name in ("r.csv", "items.csv", "m", "r.html"))
    frame(NINE).write_csv(data)
    items.write_text("item,title\n10,Heat\n")
    cli("train", data, "--items", items, "-m", "baseline", "-o", model)
    cli("report", data, "--model", model, "-o", page)
    assert "<td>Heat" in page.read_text("utf-8")
    assert "<h1>r.csv</h1>" in page.read_text("utf-8")
    cli("report", "--model", model, "-o", page)
    assert "<h1>m</h1>" in page.read_text("utf-8")
    assert "<td>Heat" in page.read_text("utf-8")
    assert "DATA" in cli("report", "--model", "svd", "-o", page, fails=True).err
    assert "would destroy the model" in cli("report", data, "--model", model, "-o", model, fails=True).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-m", "sdv"], "Did you mean 'svd'?"),
        (["--set", "factors=2"], "--model svd"),
        (["--split", "random"], "--model"),
        (["-m", "svd", "--split", "latest"], "no times"),
        (["-o", "r.csv"], "would be lost"),
        (["-o", "nowhere/r.html"], "no folder"),
    ],
)
def test_a_mistake_gets_a_message(cli, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    frame(NINE).write_csv("r.csv")
    assert message in cli("report", "r.csv", "-o", "r.html", *options, fails=True).err
    assert [path.name for path in tmp_path.iterdir()] == ["r.csv"]


def test_a_notebook_gets_text_and_only_the_top_of_a_long_frame():
    rows = pl.DataFrame({"<b>": AWKWARD * 10, "year": 1999})
    page = as_html("<i>", {"rows": 12000, "<u>": ["a", "<s>"], "nothing": None, "the_rows": rows})
    tags = {element.tag for element in ElementTree.fromstring(page).iter()}
    assert not tags & {"i", "u", "s", "b", "script"}
    text = "|".join(ElementTree.fromstring(page).itertext())
    assert "<i>|rows|12,000|<u>|a, <s>|the rows (first 12 of 40)" in text
    assert "|1999|" in text
    assert "$5" not in text
