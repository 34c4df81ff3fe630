"""Those that open a store run on SQLite and on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from penchant.errors import PenchantError
from penchant.serve import store as store_module
from penchant.serve import tables
from penchant.serve.lookout import Lookout, Standing
from penchant.serve.store import ReusedIdError, Store, digest
from penchant.web.database import Database

MIGRATIONS = Path(store_module.__file__).with_name("migrations")


@pytest.fixture
def opened(any_store):
    with ExitStack() as stores:
        yield lambda: stores.enter_context(closing(Store(any_store)))


def values(store, user, column):
    return store.events_of(user, 0)[column].to_list()


def test_the_migrations_make_the_declared_tables(opened):
    with opened().database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "penchant_feedback_version"})
        assert compare_metadata(context, tables.metadata) == []


def test_an_older_store_is_upgraded_and_a_newer_one_refused(any_store, opened, tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/first.py").write_text((MIGRATIONS / "0001_feedback.py").read_text())
    with closing(Database(any_store, tmp_path / "old", "feedback")) as old, old.writing() as connection:
        connection.execute(
            tables.feedback.insert(), {"stamp": 1, "user_id": "a", "item_id": "x", "rating": 4, "time": 1}
        )
    store = opened()
    assert (values(store, "a", "rating"), store.experiments()) == ([4], {})
    with pytest.raises(PenchantError, match="newer Penchant"):
        Database(any_store, tmp_path / "old", "feedback")


def test_a_retry_is_stored_once(opened):
    store = opened()
    assert [store.add_feedback("a", "x", count=1, key=key) for key in "112"] == [True, False, True]
    assert store.add_feedback("b", "x", count=1, key="1")
    with pytest.raises(ReusedIdError):
        store.add_feedback("a", "x", count=2, key="1")
    assert [store.add_feedback("c", "x", rating=rating) for rating in (5, 5, 3, 5)] == [True, False, True, True]
    assert [store.add_feedback("d", "x", count=1, when=when) for when in (10, 20, 10)] == [True, True, False]
    assert [store.add_conversion("test", "a", 9.5, key=key) for key in "112"] == [True, False, True]
    assert len(set(values(store, "a", "time"))) == 2


def test_an_order_with_two_lines_for_one_item_can_be_sent_again(opened):
    store = opened()
    assert [store.add_feedback("a", "x", count=count, when=10) for count in (1, 2, 1, 2)] == [True, True, False, False]


def test_the_same_purchase_much_later_is_no_retry(opened, monkeypatch):
    store = opened()
    store.add_feedback("a", "x", count=1)
    monkeypatch.setattr(store_module, "RETRY_SECONDS", 0)
    assert store.add_feedback("a", "x", count=1)


def test_writers_that_race_lose_and_repeat_nothing(opened):
    stores = [opened() for _ in range(3)]
    with ThreadPoolExecutor(6) as pool:
        new = list(pool.map(lambda n: stores[n % 3].add_feedback("a", "x", count=1, key=str(n // 3)), range(60)))
    assert sum(new) == len(values(stores[0], "a", "count")) == 20


def test_erasure_leaves_no_trace_and_retries_bring_nothing_back(opened):
    store, user = opened(), "someone@example.org"
    store.add_feedback(user, "x", rating=5, key="1")
    store.add_feedback(user, "y", rating=5, when=100)
    store.add_feedback("other", "x", rating=2)
    store.add_exposure("test", user, "control")
    store.add_conversion("test", user, 3)
    store.erase(user)
    assert not store.add_feedback(user, "x", rating=5, key="1")
    assert not store.add_feedback(user, "y", rating=5, when=100)
    assert not store.add_conversion("test", user, 3)
    store.add_exposure("test", user, "control")
    with store.database.reading() as connection:
        assert user not in str([connection.execute(table.select()).all() for table in tables.metadata.sorted_tables])
    if store.database.is_sqlite:
        file = Path(store.database.name)
        assert not any(user.encode() in part.read_bytes() for part in file.parent.glob(file.name + "*"))
        assert file.stat().st_mode & 0o077 == 0
    backlog = store.backlog(0)
    assert (backlog.events["user"].to_list(), backlog.erased) == (["other"], {digest(user)})


def test_a_lookout_sees_the_writes_of_others_at_once(opened):
    writer = opened()
    with closing(Lookout(opened())) as lookout:
        assert lookout.standing("a") == Standing()
        writer.add_feedback("a", "x", rating=1)
        fed = lookout.standing("a").fed
        writer.erase("a")
        assert lookout.standing("a").fed == 0 < fed < lookout.standing("a").erased


@pytest.mark.parametrize("any_store", ["postgresql"], indirect=True)
def test_a_lost_connection_is_made_again(opened):
    store = opened()
    with closing(Lookout(store)) as lookout:
        lookout.standing("a")
        with opened().database.reading() as connection:
            ours = "application_name = current_setting('application_name') AND pid <> pg_backend_pid()"
            connection.execute(sa.text(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {ours}"))
        store.add_feedback("a", "x", rating=1)
        assert lookout.standing("a").fed


def test_conversions_count_from_exposure_and_for_their_own_experiment(opened):
    store = opened()
    store.begin_experiment("one", {"control": 0.5, "holdout": 0.5})
    store.add_conversion("one", "early", 1)
    for user in ("early", "twice", "late", "twice"):
        store.add_exposure("one", user, user)
    for user, value in ("twice", 2), ("twice", 3), ("never shown", 4):
        store.add_conversion("one", user, value)
    store.begin_experiment("two", {"control": 0.5, "holdout": 0.5})
    store.add_conversion("two", "late", 5)
    assert sorted(store.outcomes("one").rows()) == [("early", False, None), ("late", False, None), ("twice", True, 5)]
    with pytest.raises(PenchantError, match="--experiment"):
        store.begin_experiment("one", {"control": 0.9, "holdout": 0.1})


def test_while_the_store_is_out_of_reach_no_user_is_served(client, monkeypatch):
    service = client.app.state.service
    service.close()

    def fail():
        raise sa.exc.OperationalError(None, None, OSError("gone"))

    with monkeypatch.context() as outage:
        outage.setattr(service.store.database.engine, "connect", fail)
        outage.setattr("penchant.serve.lookout._SECONDS_BETWEEN_ATTEMPTS", 0)
        assert [client.get(path).status_code for path in ("/health", "/v1/recommend?user=1")] == [503, 503]
        assert client.post("/v1/recommend", json={"history": [1]}).status_code == 200
    assert client.get("/v1/recommend?user=1").status_code == 200


def test_what_is_no_store_is_refused_by_name(tmp_path):
    (tmp_path / "ratings.csv").write_text("user,item\n" * 200)
    for location, says in [
        (tmp_path / "ratings.csv", "not a database"),
        (tmp_path / "absent.db", "no database"),
        ("mysql://name:secret@localhost/shop", "SQLite file or a postgresql"),
        (f"postgresql://name:secret@/shop?host={tmp_path}", "Cannot use the database"),
    ]:
        with pytest.raises(PenchantError, match=says) as refusal:
            Store(location, create=False)
        assert "secret" not in str(refusal.value)
    assert [file.name for file in tmp_path.iterdir()] == ["ratings.csv"]
