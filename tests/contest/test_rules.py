import threading
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from penchant import PenchantError
from penchant.contest import contest as contest_module
from penchant.contest.headlines import headline
from penchant.contest.rules import Rules, parse_deadline, stamp

BELLKOR, ENSEMBLE = "BellKor's Pragmatic Chaos", "The Ensemble"


def tokens(contest, *names):
    return [contest.register(name)["token"] for name in names]


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


@pytest.fixture
def while_scoring(monkeypatch):
    """Has something happen once, after a submission has passed the first checks and before it is recorded."""
    read = contest_module.read_submission

    def arrange(event):
        def reading(*arguments):
            monkeypatch.setattr(contest_module, "read_submission", read)
            event()
            return read(*arguments)

        monkeypatch.setattr(contest_module, "read_submission", reading)

    return arrange


def test_the_finish_of_2009_replays(prize, clock, scoring):
    contest = prize(progress_days=365)
    ensemble, bellkor = tokens(contest, ENSEMBLE, BELLKOR)
    clock.set("2009-06-26 18:42:37")
    receipt = contest.submit(bellkor, scoring(contest, 0.8558, 0.8570))
    assert columns([receipt], "quiz", "improvement", "opens_last_call") == [(0.8558, 0.1005, True)]
    clock.set("2009-07-26 18:18:28")
    # The Ensemble is ahead on the test too, but only in the fifth decimal.
    contest.submit(bellkor, scoring(contest, 0.8554, 0.85674))
    clock.set("2009-07-26 18:38:22")
    assert not contest.submit(ensemble, scoring(contest, 0.8553, 0.85666))["opens_last_call"]

    clock.set("2009-07-26 18:42:36")
    board = contest.board()
    leaders = [(1, ENSEMBLE, 0.8553, 0.1010), (2, BELLKOR, 0.8554, 0.1009)]
    assert columns(board["board"], "rank", "team", "quiz", "improvement") == leaders
    assert (board["status"], board["closes"]) == ("last call", "2009-07-26T18:42:37Z")
    assert "winner" not in board

    clock.wait(seconds=1)
    board = contest.board()
    assert board["board"][0]["team"] == ENSEMBLE
    assert columns(board["results"], "team", "test", "test_improvement", "time") == [
        (BELLKOR, 0.8567, 0.1006, "2009-07-26T18:18:28Z"),
        (ENSEMBLE, 0.8567, 0.1006, "2009-07-26T18:38:22Z"),
    ]
    assert headline(board).startswith(f"{BELLKOR} wins the grand prize")
    assert "earlier submission won" in headline(board)


def test_targets_are_the_prizes():
    assert [Rules().target(mark, 10) for mark in (0.9514, 0.9525)] == [0.8563, 0.8572]
    assert Rules().target(0.8712, 1) == 0.8625
    assert Rules(decimals=1).target(0.9, 1) == 0.8


@pytest.mark.parametrize(
    ("quiz", "test", "calls", "grand"),
    [(0.8564, 0.85, False, False), (0.85634, 0.8573, True, False), (0.8563, 0.8572, True, True)],
)
def test_the_grand_prize_needs_the_quiz_and_the_test(prize, scoring, quiz, test, calls, grand):
    contest = prize()
    assert contest.submit(*tokens(contest, "a"), scoring(contest, quiz, test))["opens_last_call"] == calls
    contest.close()
    assert contest.board()["winner"]["grand_prize"] == grand


def test_a_team_is_judged_on_its_best_test_score(prize, scoring):
    contest = prize(per_day=2)
    a, b = tokens(contest, "a", "b")
    for token, quiz, test in ((a, 0.93, 0.90), (a, 0.91, 0.94), (b, 0.90, 0.92)):
        contest.submit(token, scoring(contest, quiz, test))
    contest.close()
    assert columns(contest.results(), "team", "test", "quiz", "entries") == [("a", 0.9, 0.93, 2), ("b", 0.92, 0.9, 1)]


def test_progress_prizes_need_one_percent_over_the_last_mark(prize, clock, scoring):
    contest = prize(progress_days=10)
    a, b = tokens(contest, "a", "b")
    for period in ([(a, 0.94), (b, 0.93)], [(a, 0.9208)], [], [(a, 0.9207)]):
        for token, quiz in period:
            contest.submit(token, scoring(contest, quiz))
        clock.wait(days=10)
    contest.submit(b, scoring(contest, 0.9))
    won = [(1, "b", 0.93), (4, "a", 0.9207)]
    assert columns(contest.board()["progress_prizes"], "period", "team", "quiz") == won
    assert contest.board()["next_progress_prize"] == {"target": 0.9115, "ends": "2006-11-21T00:00:00Z"}
    contest.close()
    clock.wait(days=100)
    assert columns(contest.board()["progress_prizes"], "period", "team", "quiz") == won


def test_prizes_and_merges_can_be_left_out(prize, clock, scoring):
    contest = prize(grand_prize=0, progress_prize=0, merges=False, decimals=2)
    a, b = tokens(contest, "a", "b")
    assert contest.submit(a, scoring(contest, 0.123))["quiz"] == 0.12
    clock.wait(days=400)
    assert columns([contest.board()], "status", "progress_prizes", "target") == [("open", [], None)]
    with pytest.raises(PenchantError, match="do not let teams merge"):
        contest.merge(a, b)


@pytest.mark.parametrize("per_day", [1, 3])
def test_the_limit_holds_for_any_24_hours(prize, clock, scoring, per_day):
    contest = prize(per_day=per_day)
    (token,), file = tokens(contest, "a"), scoring(contest, 0.9)
    clock.set("2007-01-01 23:00")
    for _ in range(per_day):
        contest.submit(token, file)
    clock.wait(days=1, seconds=-1)
    with pytest.raises(PenchantError, match="a may submit from 2007-01-02 23:00:00 UTC"):
        contest.submit(token, file)
    clock.wait(seconds=1)
    assert contest.submit(token, file)["quiz"] == 0.9


def test_simultaneous_uploads_cannot_beat_the_limit(prize, reopen, http, scoring, monkeypatch):
    contest = prize()
    (token,), file = tokens(contest, "a"), scoring(contest, 0.9)
    # Each server has its own connections and locks, as a process would, and all pass the early check before any writes.
    servers = [http(reopen(contest.private.parent)) for _ in range(4)]
    together, read = threading.Barrier(len(servers), timeout=60), contest_module.read_submission
    monkeypatch.setattr(contest_module, "read_submission", lambda *given: (together.wait(), read(*given))[1])

    def upload(server):
        return server.post("/v1/submissions", content=file, headers={"Authorization": f"Bearer {token}"})

    with ThreadPoolExecutor(len(servers)) as pool:
        answers = sorted(pool.map(upload, servers), key=lambda answer: answer.status_code)
    assert [answer.status_code for answer in answers] == [201, 429, 429, 429]
    assert not any("0.9" in answer.text for answer in answers[1:])
    assert len(contest.standings().entries) == 1


@pytest.mark.parametrize("submitter", [0, 1, 2])
def test_a_merge_cannot_beat_the_limit(prize, clock, scoring, submitter):
    contest = prize()
    held, file = tokens(contest, "a", "b", "c"), scoring(contest, 0.9)
    contest.submit(held[submitter], file)
    contest.merge(held[1], held[2])
    assert contest.merge(held[0], held[2], "abc") == {"team": "abc"}
    for token in held:
        with pytest.raises(PenchantError, match="limit is 1 submission"):
            contest.submit(token, file)
    with pytest.raises(PenchantError, match="same team"):
        contest.merge(held[0], held[1])
    clock.wait(days=1)
    contest.submit(held[2], scoring(contest, 0.95))
    assert columns(contest.board()["board"], "team", "quiz", "entries") == [("abc", 0.9, 2)]


@pytest.mark.parametrize(("name", "shown"), [(None, "a"), (" ", "a"), ("a", "a"), ("B", "b"), ("c", "c")])
def test_a_merged_team_takes_either_name_or_a_new_one(prize, scoring, name, shown):
    contest = prize()
    held = tokens(contest, "a", "b")
    for token in held:
        contest.submit(token, scoring(contest, 0.9))
    assert contest.merge(*held, name) == {"team": shown}
    assert columns(contest.board()["board"], "team", "entries") == [(shown, 2)]


@pytest.mark.parametrize("name", ["a", "b"])
def test_a_new_token_replaces_all_those_of_a_merged_team(prize, scoring, name):
    contest = prize()
    held = tokens(contest, "a", "b")
    contest.merge(*held)
    renewed = contest.renew_token(name)
    for token in held:
        with pytest.raises(PenchantError, match="No team has that token"):
            contest.check_turn(token)
    assert contest.submit(renewed, scoring(contest, 0.9))["team"] == "a"


def test_a_merge_during_an_upload_cannot_beat_the_limit(prize, scoring, while_scoring):
    contest = prize()
    (a, b), file = tokens(contest, "a", "b"), scoring(contest, 0.9)
    contest.submit(a, file)
    while_scoring(lambda: contest.merge(a, b))
    with pytest.raises(PenchantError, match="limit is 1 submission"):
        contest.submit(b, file)


def test_what_arrives_before_the_deadline_counts_and_nothing_after(prize, clock, scoring, while_scoring):
    contest = prize(deadline=clock() + 10)
    a, b = tokens(contest, "a", "b")
    while_scoring(lambda: (clock.wait(seconds=20), contest.board()))
    contest.submit(a, scoring(contest, 0.8))
    assert columns([contest.board()], "status", "closes") == [("closed", "2006-10-02T00:00:10Z")]
    for late in (lambda: contest.submit(b, scoring(contest, 0.7)), lambda: contest.register("c")):
        with pytest.raises(PenchantError, match="closed at 2006-10-02 00:00:10 UTC"):
            late()
    assert contest.board()["winner"]["team"] == "a"


def test_once_test_scores_are_out_nothing_reopens_the_contest(prize, clock, scoring):
    contest = prize(deadline=clock() + 100)
    (token,) = tokens(contest, "a")
    clock.wait(seconds=100)
    assert headline(contest.board()) == "The contest closed with no submissions."
    clock.wait(seconds=-50)
    for attempt in (lambda: contest.submit(token, scoring(contest, 0.9)), lambda: contest.change_rules(deadline=None)):
        with pytest.raises(PenchantError, match="closed"):
            attempt()


def test_prizes_are_fixed_by_the_first_submission(prize, clock, scoring):
    contest = prize()
    contest.change_rules(grand_prize=5)
    assert contest.submit(*tokens(contest, "a"), scoring(contest, 0.9))["opens_last_call"]
    with pytest.raises(PenchantError, match="--grand-prize cannot change"):
        contest.change_rules(grand_prize=20)
    with pytest.raises(PenchantError, match="has passed"):
        contest.change_rules(deadline=clock() - 1)
    contest.change_rules(deadline=parse_deadline("2006-10-05"))
    assert contest.board()["closes"] == "2006-10-05T23:59:59Z"


def test_deadlines_take_a_zone():
    assert stamp(parse_deadline("2030-05-31T17:00+02:00")) == "2030-05-31T15:00:00Z"
    assert stamp(parse_deadline("2030-05-31 17:00:00 UTC")) == "2030-05-31T17:00:00Z"
    with pytest.raises(PenchantError, match="--deadline takes"):
        parse_deadline("01/02/2030")


def test_a_roster_admits_each_invitation_once(prize, scoring):
    contest = prize(roster=["ann", "bo"])
    ann, bo = pl.read_csv(contest.private / "invitations.csv", infer_schema=False)["invitation"]
    token = contest.register("a", ann)["token"]
    renewed = contest.invite("bo")
    for code in (None, "guess", ann, bo):
        with pytest.raises(PenchantError, match="has a roster"):
            contest.register("b", code)
    contest.merge(token, contest.register("b", renewed)["token"])
    contest.submit(token, scoring(contest, 0.9))
    assert columns(contest.results(), "team", "members") == [("a", ["ann", "bo"])]


@pytest.mark.parametrize(
    "name", ["", " \t", "\u3164", "x" * 61, "\x1b[2J", "a\u202eb", "\ud800", "the  ENSEMBLE", "The Ensem\u200dble"]
)
def test_names_that_would_confuse_are_refused(prize, name):
    contest = prize()
    contest.register(ENSEMBLE)
    with pytest.raises(PenchantError, match="name"):
        contest.register(name)


def test_a_restart_loses_nothing_and_no_token_is_stored(prize, reopen, scoring):
    contest = prize()
    a, b, lost = tokens(contest, "a", "b", "c")
    contest.submit(a, scoring(contest, 0.85))
    contest.merge(b, a)
    renewed, board = contest.renew_token("C"), contest.board()
    stored = b"".join(path.read_bytes() for path in contest.private.iterdir())
    assert not any(token.encode() in stored for token in (a, b, lost, renewed))
    contest.__exit__()

    again = reopen(contest.private.parent)
    assert again.board() == board
    assert board["status"] == "last call"
    for token, refusal in ((b, "limit"), (lost, "No team has that token")):
        with pytest.raises(PenchantError, match=refusal):
            again.submit(token, scoring(again, 0.8))
    assert again.submit(renewed, scoring(again, 0.8))["rank"] == 1
