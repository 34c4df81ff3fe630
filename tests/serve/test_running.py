"""Files that are replaced while they are served, and servers as real processes."""

import os
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import httpx2
import psutil
import pytest

import penchant
from penchant.serve.demo import serve_demo
from penchant.serve.store import Store


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.03)


def listed(client):
    return [entry["item"] for entry in client.get("/v1/recommend?user=42").raise_for_status().json()["items"]]


def about(client):
    return client.get("/v1/model").json()


def test_a_replaced_model_is_picked_up_with_no_failed_request(client, movies, model_file):
    other = penchant.Baseline().fit(movies.data)
    old, new = (model.recommend(42)["item"].cast(str).to_list() for model in (movies, other))
    seen = [listed(client)]
    other.save(model_file)
    eventually(lambda: seen.append(listed(client)) or seen[-1] == new)
    assert all(answer == old != new for answer in seen[:-1])


def test_a_bad_file_is_refused_even_when_written_over_the_served_one(worker, movies, model_file):
    client = worker()
    before, whole = listed(client), model_file.read_bytes()
    model_file.write_bytes(whole[:2000])
    eventually(lambda: about(client)["refused"])
    assert str(model_file) in about(client)["refused"]
    assert listed(client) == listed(worker()) == before
    model_file.unlink()
    eventually(lambda: "No such file" in about(client)["refused"])
    assert listed(client) == before
    model_file.write_bytes(whole)
    eventually(lambda: about(client)["refused"] is None)


def test_only_what_is_in_stock_is_listed_and_the_file_may_change(worker, tmp_path):
    (stock := tmp_path / "stock.csv").write_text("item\n1\n2\n3\nunheard of\n")
    client = worker(in_stock=stock)
    for path, expected in [
        ("recommend?user=new", "123"),
        ("recommend?user=new&allow=3,4", "3"),
        ("similar?item=1", "23"),
    ]:
        assert sorted(entry["item"] for entry in client.get(f"/v1/{path}").json()["items"]) == list(expected)
    stock.write_text("item\n4\n")
    eventually(lambda: [entry["item"] for entry in client.get("/v1/recommend?user=new").json()["items"]] == ["4"])


def test_mistakes_at_the_start_are_named(cli, model_file, tmp_path):
    (tmp_path / "bad.penchant").write_text("user,item\n")
    assert f"{tmp_path / 'bad.penchant'} is not a Penchant model" in (
        cli("serve", tmp_path / "bad.penchant", "--port", 0, fails=True).err
    )
    assert "no model file" in cli("serve", tmp_path / "absent.penchant", fails=True).err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in cli("serve", model_file, "--port", taken.getsockname()[1], fails=True).err


def test_the_demo_opens_its_page_and_leaves_nothing_behind(movies, monkeypatch, tmp_path):
    opened = []

    def visit(address):
        try:
            opened.append(httpx2.get(address, timeout=60).text)
        finally:
            os.kill(os.getpid(), signal.SIGINT)

    (tmp_path / "penchant-serve-99999999-of-a-killed-server").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("webbrowser.open", visit)
    serve_demo(movies, port=0)
    assert "Search titles" in opened[0]
    assert not list(tmp_path.iterdir())


def test_kill_9_under_write_load_loses_nothing_acknowledged(command_line_server, model_file, store_file):
    acknowledged, enough = [], threading.Event()

    def write(address, writer):
        with httpx2.Client(base_url=address, timeout=60) as client, suppress(httpx2.TransportError):
            for number in count():
                user = f"{writer}-{number}"
                client.post("/v1/feedback", json={"user": user, "item": 1, "rating": 4}).raise_for_status()
                acknowledged.append(user)
                if len(acknowledged) >= 150:
                    enough.set()

    with command_line_server(model_file) as (process, address), ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write, address, writer) for writer in range(4)]
        enough.wait(120)
        process.kill()
        assert [writer.result() for writer in writers] == [None] * 4
    with closing(Store(store_file)) as store:
        assert len(acknowledged) >= 150
        assert set(acknowledged) <= set(store.backlog(0).events["user"])


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of mapped files")
def test_workers_share_one_mapped_model_and_their_metrics(command_line_server, model_file, tmp_path):
    def mapped(process):
        return {
            line.split()[4] for line in Path(f"/proc/{process.pid}/maps").read_text().splitlines() if "arm-" in line
        }

    with command_line_server(model_file, "--workers", 2) as (process, address):
        eventually(lambda: sum(bool(mapped(child)) for child in psutil.Process(process.pid).children()) == 2)
        assert len(set().union(*map(mapped, psutil.Process(process.pid).children()))) == 1
        for item in range(6):
            httpx2.post(f"{address}/v1/feedback", json={"user": "new", "item": item, "rating": 5}, timeout=60)
            unseen = httpx2.get(f"{address}/v1/recommend?user=new&n=100", timeout=60).json()["items"]
            assert len(unseen) == 79 - item
        assert 'penchant_events_total{kind="feedback"} 6.0' in httpx2.get(f"{address}/metrics", timeout=60).text
    assert process.returncode == 0
    assert not list(tmp_path.glob("penchant-serve-*"))
