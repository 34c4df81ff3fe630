# ruff: noqa: F811
import httpx2
from browsing import PHONE, browser, fits_the_screen, page, served  # noqa: F401
from playwright.sync_api import expect

from penchant.serve.experiments.design import Design
from penchant.web.tokens import new_token

expect.set_options(timeout=30_000)


def test_by_keyboard_alone_ratings_change_the_list_and_explain_it(page, app_for, movies):
    with served(app_for()) as address:
        page.goto(address)
        titles = page.locator("#list .title")
        expect(titles).to_have_text(movies.recommend("stranger")["title"].to_list())
        page.keyboard.type("the drama 13")
        expect(page.locator("#found .title")).to_have_text(["Drama 13, The"])
        page.keyboard.press("Tab")
        for key in ("ArrowRight", "ArrowRight", "ArrowRight", "ArrowRight", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("#list-note")).to_have_text("From your 1 rating.")
        expect(titles).to_have_text(movies.recommend(history={13: 5})["title"].to_list())
        expect(page.locator("#list .because").first).to_have_text("because you rated Drama 13, The")
        page.keyboard.press("1")
        expect(titles).to_have_text(movies.recommend(history={13: 1})["title"].to_list())
        page.reload()
        expect(page.locator("#own .lit")).to_have_count(1)
        page.get_by_role("button", name="Start again").click()
        expect(page.locator("#list .because")).to_have_count(0)


def test_on_a_phone_every_page_fits_and_titles_stay_text(page, app_for, shop, catalogue, tmp_path):
    shop.save(tmp_path / "shop.penchant")
    page.set_viewport_size(PHONE)
    with served(app_for(model=tmp_path / "shop.penchant", experiment=Design.of("spring", [], 0.5, {}))) as address:
        page.goto(address)
        odd = catalogue.table["title"][76:].to_list()
        for item, title in enumerate(odd, 76):
            page.get_by_label("Search titles").fill(str(item))
            expect(page.locator("#found .title").first).to_have_text(title)
            page.locator("#found button").first.click()
        assert page.locator("#own .title").all_text_contents() == odd
        expect(page.locator("#list-note")).to_have_text("From your 4 picks.")
        expect(page.locator("#list .because").first).to_contain_text("because you chose")
        expect(page.locator("main script, main img")).to_have_count(0)
        assert fits_the_screen(page)
        httpx2.get(f"{address}/v1/recommend?user=1", timeout=60)
        for link, says in ("Experiments", "too few users"), ("API", "/v1/feedback"):
            page.get_by_role("link", name=link, exact=True).click()
            expect(page.locator("main")).to_contain_text(says)
            assert fits_the_screen(page)


def test_the_page_works_behind_a_token(browser, app_for):
    token = new_token()
    with served(app_for(token=token)) as address:
        tab = browser.new_page(http_credentials={"username": "anyone", "password": token})
        tab.goto(address)
        expect(tab.locator("#list li")).to_have_count(10)
        tab.close()


def test_a_page_from_another_origin_cannot_write_or_read(browser, app_for):
    attempts = """async (target) => {
        const body = JSON.stringify({user: "new", item: 1, rating: 5});
        const tries = [
            fetch(`${target}/v1/feedback`, {method: "POST", mode: "no-cors", body: new Blob([body])}),
            fetch(`${target}/v1/users/42`, {method: "DELETE"}),
            fetch(`${target}/v1/recommend?user=42`),
        ];
        return (await Promise.allSettled(tries)).map((each) => each.status);
    }"""

    async def blank_page(scope, _receive, send):
        if scope["type"] == "http":
            await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"text/html")]})
            await send({"type": "http.response.body", "body": b"<p>Another site"})

    with served(app_for()) as address, served(blank_page) as elsewhere:
        tab = browser.new_page()
        tab.goto(elsewhere)
        assert tab.evaluate(attempts, address) == ["rejected"] * 3
        tab.close()
        known = [not httpx2.get(f"{address}/v1/recommend?user={user}").json()["fallback"] for user in ("new", 42)]
        assert known == [False, True]
