import polars as pl
from browsing import PHONE, browser, fits_the_screen, page, served  # noqa: F401

from penchant.contest.app import contest_application

MARKUP = "<img src=x onerror=alert(1)>{{7*7}}&amp;" + "W" * 20


def answer(tab, form):
    tab.click(f"#{form} button")
    return tab.locator(f"#{form} .message:is(.good, .bad)").inner_text()


def register(tab, name):
    tab.fill("#register-name", name)
    assert answer(tab, "register").startswith(f"{name} is registered")
    return tab.inner_text("#token")


def upload(tab, content):
    tab.set_input_files("#submit-file", {"name": "mine.csv", "mimeType": "text/csv", "buffer": content})
    return answer(tab, "submit")


def cells(tab, table):
    return [row.locator("td").all_inner_texts()[:3] for row in tab.locator(f"#{table} tbody tr").all()]


def test_from_registering_to_the_final_board(page, created, clock, scoring):  # noqa: F811
    with served(contest_application(created)) as address:
        page.goto(address)
        page.click("text=Get the data")
        with page.expect_download() as download:
            page.click("a:text-is('qualifying.csv')")
        guesses = pl.read_csv(download.value.path()).with_columns(prediction=3)

        page.click("nav >> text=Take part")
        third = register(page, "Third")
        assert "Quiz RMSE 1." in upload(page, guesses.write_csv().encode())
        register(page, MARKUP)
        assert upload(page, guesses.reverse().write_csv().encode()).startswith("mine.csv, line 2: expected user 1")
        assert "mine.csv is too large" in upload(page, b" " * (created.most_bytes + 1))
        assert "Quiz RMSE 0.6000" in upload(page, scoring(created, 0.6, 0.4))
        assert "The limit is 1 submission" in upload(page, scoring(created, 0.1))
        clock.wait(days=8)
        register(page, "Second")
        assert "Quiz RMSE 0.5000" in upload(page, scoring(created, 0.5, 0.45))
        page.click("summary")
        page.fill("#merge-other_token", third)
        page.fill("#merge-name", "United")
        assert answer(page, "merge") == "You are now one team: United"

        page.click("nav >> text=Leaderboard")
        assert cells(page, "board") == [["1", "United", "0.5000"], ["2", MARKUP, "0.6000"]]
        assert cells(page, "prizes") == [["1", MARKUP, "0.6000"]]
        assert page.inner_text("#headline").startswith(f"Last call: {MARKUP} reached 0.6000")
        assert page.locator(".chart circle").count() == 3
        assert "0.4000" not in page.content()

        page.set_viewport_size(PHONE)
        for path in ("/rules", "/enter", "/"):
            page.goto(address + path)
            assert fits_the_screen(page), path
        clock.wait(days=22)
        page.reload()
        assert cells(page, "results") == [["1", MARKUP, "0.4000"], ["2", "United", "0.4500"]]
        assert page.inner_text("#headline").startswith(f"{MARKUP} wins the grand prize")
        assert page.locator("main img").count() == 0
        assert fits_the_screen(page)
