import pytest

from penchant.web.tokens import new_token

EVENT = {"user": "new", "item": 2, "rating": 3}


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://localhost:9"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
        {"Host": "rebound.example", "Sec-Fetch-Site": "same-origin"},
        {"Host": "localhost.rebound.example"},
    ],
)
def test_another_site_can_neither_read_nor_write(client, headers):
    answers = [
        client.get("/v1/recommend?user=1", headers=headers),
        client.post("/v1/feedback", json=EVENT, headers=headers),
        client.delete("/v1/users/1", headers=headers),
        client.options("/v1/feedback", headers=headers | {"Access-Control-Request-Method": "POST"}),
    ]
    assert [answer.status_code for answer in answers] == [403] * 4
    assert not any("access-control-allow-origin" in answer.headers for answer in answers)
    assert client.get("/v1/recommend?user=new").json()["fallback"]


def test_its_own_page_and_links_to_it_are_let_in(client):
    for headers in ({"Origin": "http://localhost"}, {"Sec-Fetch-Site": "same-origin"}, {"Host": "[::1]:8000"}):
        assert client.post("/v1/feedback", json=EVENT, headers=headers).status_code == 200
    page = client.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert page.status_code == 200
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]


def test_a_form_cannot_pass_for_json(client):
    answer = client.post(
        "/v1/feedback", content='{"user":1,"item":2,"rating":3}', headers={"Content-Type": "text/plain"}
    )
    assert answer.status_code == 422
    assert "application/json" in answer.json()["detail"]


def test_a_token_guards_everything_but_health(worker):
    token = new_token()
    client = worker(token=token)
    for path in ("/", "/v1/recommend?user=1", "/metrics", "/experiments", "/openapi.json"):
        for wrong in ("", f"Bearer {token[:-1]}", "Basic !", token):
            assert client.get(path, headers={"Authorization": wrong}).status_code == 401
        assert client.get(path, headers={"Authorization": f"Bearer {token}", "Host": "shop.example"}).status_code == 200
        assert client.get(path, auth=("anyone", token)).status_code == 200
    assert client.get("/health").json() == {"status": "ok"}


def test_bodies_and_queries_have_limits(client):
    as_json = {"Content-Type": "application/json"}
    assert client.post("/v1/recommend", content=b" " * (2**20 + 1), headers=as_json).status_code == 413
    assert client.post("/v1/recommend", content=iter([b" " * 2**19] * 3), headers=as_json).status_code == 413
    assert client.post("/v1/recommend", content=b"[" * 100_000, headers=as_json).status_code in (400, 422)
    assert client.get("/v1/recommend?user=" + "1" * 20_000).status_code == 414


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--host", "0.0.0.0"], "needs a token"),
        (["--host", ""], "needs a token"),
        (["--host", "0.0.0.0", "--token", "short"], "at least 16"),
        (["--token", "two words"], "no spaces"),
    ],
)
def test_any_other_address_needs_a_token(cli, model_file, monkeypatch, options, says):
    monkeypatch.delenv("PENCHANT_TOKEN", raising=False)
    monkeypatch.setattr("penchant.serve.run.free_port", lambda *_: pytest.fail("it went on to listen"))
    assert says in cli("serve", model_file, *options, fails=True).err
