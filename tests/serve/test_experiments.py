import json
from collections import Counter

import numpy as np
import polars as pl
import pytest
from samples import held_out

import penchant
from penchant.serve.experiments.analysis import analyse, comparisons
from penchant.serve.experiments.design import Design
from penchant.serve.experiments.planning import plan
from penchant.serve.experiments.sequential import Sample, margin, ratio_p_value

HALVES = {"control": 0.5, "holdout": 0.5}


def outcomes(arms, converted, value=None):
    return pl.DataFrame({"arm": arms, "converted": converted}).with_columns(value=pl.lit(value, pl.Float64))


def looks(rng, draw, shares, users, every):
    """The two arms' samples at each look, as users arrive one by one. Looks begin when the analysis allows them."""
    in_first = rng.random(users) < shares[0]
    values = np.where(in_first, draw[0](users), draw[1](users))
    sums = [
        [np.cumsum(arm * values**power)[every - 1 :: every].tolist() for power in (0, 1, 2)]
        for arm in (in_first, ~in_first)
    ]
    moved = np.cumsum(values != 0)[every - 1 :: every]
    for look, arms in enumerate(zip(*(zip(*arm, strict=True) for arm in sums), strict=True)):
        if min(arms[0][0], arms[1][0]) >= 100 and moved[look] >= 20:
            yield [Sample(n, total / n, squares / n - (total / n) ** 2) for n, total, squares in arms]


def converts(rng, rate, spends=False):
    return lambda users: (rng.random(users) < rate) * (rng.lognormal(3, 1, users) if spends else 1.0)


@pytest.mark.parametrize(
    ("rate", "shares", "spends"), [(0.2, (0.5, 0.5), False), (0.02, (0.1, 0.9), False), (0.05, (0.1, 0.9), True)]
)
def test_identical_arms_seldom_raise_an_alarm_however_often_one_looks(rate, shares, spends):
    rng, runs, alarms, naive_alarms = np.random.default_rng(0), 200, 0, 0
    for _ in range(runs):
        seen = list(looks(rng, [converts(rng, rate, spends)] * 2, shares, 20_000, 50))
        alarms += any(abs(a.mean - b.mean) > margin(a, b, 0.05) for a, b in seen)
        naive_alarms += any(
            (a.mean - b.mean) ** 2 > 3.84 * (a.variance / a.users + b.variance / b.users) for a, b in seen
        )
    assert alarms / runs <= 0.05
    assert naive_alarms / runs > 0.25


def test_a_planted_lift_is_covered_at_every_look_and_found_by_the_planned_size():
    rng, runs, covered, found = np.random.default_rng(1), 200, 0, 0
    users = plan(0.1, 0.3)["users"]
    for _ in range(runs):
        seen = list(looks(rng, [converts(rng, 0.1), converts(rng, 0.13)], (0.5, 0.5), users, 50))
        covered += all(abs(b.mean - a.mean - 0.03) <= margin(a, b, 0.05) for a, b in seen)
        found += (lambda a, b: b.mean - a.mean > margin(a, b, 0.05))(*seen[-1])
    assert covered / runs >= 0.95
    assert 0.72 <= found / runs <= 0.88


def test_the_interval_is_the_published_one():
    one, other = Sample(1000, 0.1, 0.09), Sample(1000, 0.1, 0.09)
    variance, tau2 = 0.18 / 1000, 0.1**2 * 0.09
    published = np.sqrt(variance * (variance + tau2) / tau2 * (np.log((variance + tau2) / variance) + 2 * np.log(20)))
    assert margin(one, other, 0.05) == pytest.approx(published)
    converted = np.arange(2000) % 10 == 0
    lift = analyse(outcomes(["control"] * 1000 + ["holdout"] * 1000, converted), HALVES).lifts.row(0, named=True)
    assert (lift["low"], lift["high"], lift["verdict"]) == (
        pytest.approx(-published),
        pytest.approx(published),
        "undecided",
    )


def test_suggesting_what_people_buy_anyway_scores_well_offline_and_shows_no_lift():
    rng, users, items = np.random.default_rng(2), 6000, 40
    habit = np.arange(users)[:, None] % 4 == np.arange(items) % 4
    user, item = np.nonzero(rng.random(habit.shape) < np.where(habit, 0.6, 0.01))
    train, test = held_out(pl.DataFrame({"user": user, "item": item}))
    model = penchant.model("ease").fit(train)
    lists = model.recommend(list(range(users)), n=3)
    popular = model.recommend("stranger", n=3)["item"].implode()
    assert len(lists.join(test, on=["user", "item"])) > 3 * test["item"].is_in(popular).sum()

    design = Design.of("habit", ["novel"], 1 / 3, {})
    arms = np.array([design.arm_of(str(each)) for each in range(users)])
    # People buy by habit whether reminded or not. Only a suggestion from outside their habits can add a purchase.
    first = lists.filter(pl.col("rank") == 1)["item"].to_numpy()
    shown = np.where(arms == "novel", (first + 1) % items, first)
    persuaded = (arms != "holdout") & ~habit[np.arange(users), shown] & (rng.random(users) < 0.15)
    lifts = analyse(outcomes(arms, (rng.random(users) < 0.3) | persuaded), design.shares).lifts
    verdicts = {(arm, against): verdict for arm, against, verdict in lifts["arm", "against", "verdict"].rows()}
    assert (verdicts["control", "holdout"], verdicts["novel", "holdout"]) == ("undecided", "higher")


def test_the_ratio_alarm_is_quiet_on_a_fair_split_and_hears_lost_users():
    rng = np.random.default_rng(3)
    for _ in range(30):
        held = np.cumsum(rng.random(20_000) < 0.1)
        assert min(ratio_p_value([n - held[n - 1], held[n - 1]], [0.9, 0.1]) for n in range(1, 20_000, 100)) > 0.001
    findings = analyse(outcomes(["control"] * 5000 + ["holdout"] * 4400, np.arange(9400) % 5 == 0), HALVES)
    assert findings.ratio_alarm
    assert findings.lifts["verdict"].to_list() == ["unreliable"]


def test_assignment_is_stable_in_proportion_and_unrelated_between_experiments():
    one, two = (Design.of(name, ["new"], 0.1, {}) for name in ("one", "two"))
    assert one.shares == {"control": 0.45, "new": 0.45, "holdout": 0.1}
    # SHA-256 of "one:0" to "one:4", as fractions. Changing these would move users in experiments that are running.
    assert [one.arm_of(str(user)) for user in range(5)] == ["holdout", "new", "control", "new", "holdout"]
    together = Counter((one.arm_of(str(user)), two.arm_of(str(user))) for user in range(20_000))
    for (first, second), count in together.items():
        assert count / 20_000 == pytest.approx(one.shares[first] * two.shares[second], abs=0.01)
    assert comparisons(list(one.shares)) == [("control", "holdout"), ("new", "holdout"), ("new", "control")]


def test_a_live_experiment_from_lists_to_results(worker, any_store, cli, movies, tmp_path):
    other = penchant.Baseline().fit(movies.data)
    other.save(tmp_path / "new.penchant")
    design = Design.of("spring", ["new"], 0.2, {})
    clients = [worker(store=any_store, arms={"new": tmp_path / "new.penchant"}, experiment=design) for _ in range(2)]
    exposed, converted = Counter(), Counter()
    for user in range(24):
        first, second = (client.get(f"/v1/recommend?user={user}").json() for client in clients)
        model = {"control": movies, "new": other}.get(first["arm"])
        assert first == second
        assert [int(each["item"]) for each in first["items"]] == (
            model.recommend(user)["item"].to_list() if model else []
        )
        exposed[first["arm"]] += 1
        for order in range(user % 3):
            clients[0].post("/v1/conversions", json={"user": user, "value": 10, "id": order}).raise_for_status()
        converted[first["arm"]] += user % 3 > 0
    printed = json.loads(cli("experiment", "analyse", any_store, "--format", "json").out)
    assert printed == clients[1].get("/v1/experiments").json()["spring"]
    assert {arm["arm"]: (arm["users"], arm["converted"]) for arm in printed["arms"]} == {
        arm: (exposed[arm], converted[arm]) for arm in design.shares
    }
    assert {lift["verdict"] for lift in printed["lifts"]} == {"too few users"}


def test_logs_from_elsewhere_give_one_result_in_any_layout(cli, tmp_path):
    user = np.arange(2000)
    log = pl.DataFrame({"user": user, "arm": np.where(user % 2, "B", "A"), "converted": user % 20 < 2 + 6 * (user % 2)})
    exposures = log.select("user", "arm", event=pl.lit("exposure"), time=5)
    bought = log.filter("converted").select("user", arm=pl.lit(None, pl.String), event=pl.lit("conversion"), time=6)
    too_early = exposures.with_columns(event=pl.lit("conversion"), time=4)
    layouts = {
        "plain": (log, []),
        "visits": (pl.concat([log, log, log.with_columns(converted=False)]).rename({"arm": "Test Group"}), []),
        "cases": (pl.concat([log, log, log.with_columns(pl.col("arm").str.to_lowercase())]), []),
        "named": (log.rename({"converted": "paid"}), ["--converted-column", "paid"]),
        "events": (pl.concat([too_early, exposures, bought, bought]), []),
    }
    results = set()
    for name, (table, options) in layouts.items():
        table.write_csv(tmp_path / f"{name}.csv", separator=";")
        results.add(cli("experiment", "analyse", tmp_path / f"{name}.csv", *options, "--format", "json").out)
    (lift,) = json.loads(results.pop())["lifts"]
    assert not results
    assert (lift["arm"], lift["difference"], lift["verdict"]) == ("B", pytest.approx(0.3), "higher")
    assert "alarm" in cli("experiment", "analyse", tmp_path / "plain.csv", "--share", "A=0.9").err


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("experiment analyse {log}", "line 3"),
        ("experiment analyse {log} --arm-column team", "no column 'team'"),
        ("experiment plan --rate 5 --lift 0.1", "between 0 and 1"),
        ("experiment plan --rate 0.5 --lift 0", "--lift"),
        ("serve {model} --experiment alone", "second arm"),
        ("serve {model} --holdout 1", "add up to 1"),
        ("serve {model} --arm holdout={model}", "is taken"),
        ("serve {model} --arm {model}", "--arm new="),
        ("serve {model} --arm new={model} --share nwe=0.1", "'new'"),
    ],
)
def test_mistakes_are_named(cli, tmp_path, model_file, arguments, says):
    (tmp_path / "log.csv").write_text("user,arm,converted\n1,a,0\n2,b,maybe\n")
    words = [word.format(log=tmp_path / "log.csv", model=model_file) for word in arguments.split()]
    assert says in cli(*words, fails=True).err
