import json
import pickle
from dataclasses import dataclass
from importlib import import_module

import pytest
import samples

import penchant
from penchant import PenchantError, setting
from penchant.evaluation.settings_file import read_settings


@dataclass(frozen=True, kw_only=True)
class Dial(penchant.Model):
    """Item means, spoilt by turning the dial away from 3."""

    name = "dial"

    dial: float = setting(9.0, "Best at 3.", low=0, search=(0, 10))
    epochs: int = setting(6, "Points on the curve.")
    reports: str = setting("validation_rmse", "What the curve holds.")

    def train(self, data, run):
        if self.dial > 100:
            raise run.diverged()
        for epoch in run.epochs(self.epochs):
            run.record(epoch, **{self.reports: abs(self.dial - 3) + 1 / (1 + epoch)})
        return penchant.ItemMean(penalty=100 + 200 * abs(self.dial - 3)).train(data, run)


class Counter:
    """An executor that notes its trials, and is interrupted after so many."""

    def __init__(self, limit=None):
        self.trials, self.limit = [], limit

    def __call__(self, function, tasks):
        for task in tasks:
            if len(self.trials) == self.limit:
                raise KeyboardInterrupt
            self.trials.append(task)
            yield function(task)


@pytest.fixture(scope="module")
def data():
    return penchant.read(samples.tastes())


@pytest.mark.parametrize("search", ["grid", "random", "optuna"])
def test_a_search_finds_the_best_setting_and_resumes(data, search, tmp_path):
    whole, rest = Counter(), Counter()
    options = {"search": search, "trials": 20, "batch": 4}
    tuned = penchant.tune(Dial(), data, executor=whole, **options)
    assert tuned.model.dial == pytest.approx(3, abs=0.6)
    assert tuned.score == penchant.evaluate(tuned.model, data, lists=False)["rmse"][0] < tuned.starting_score
    with pytest.raises(KeyboardInterrupt):
        penchant.tune(Dial(), data, journal=tmp_path / "j", executor=Counter(limit=7), **options)
    assert penchant.tune(Dial(), data, journal=tmp_path / "j", executor=rest, **options).trials.equals(tuned.trials)
    assert len(rest.trials) == len(whole.trials) - 7


def test_poor_curves_are_pruned_but_never_by_training_error(data):
    pruned, unpruned = (penchant.tune(Dial(), data, prune=prune) for prune in (True, False))
    assert pruned.model == unpruned.model
    assert (pruned.trials["state"] == "pruned").sum() >= 8
    assert set(unpruned.trials["state"]) == {"complete"}
    assert set(penchant.tune(Dial(reports="train_rmse"), data).trials["state"]) == {"complete"}


def test_large_data_is_screened_on_a_sample_of_users(data, monkeypatch):
    monkeypatch.setattr(import_module("penchant.evaluation.tune"), "_FEWEST_SCREENED_ROWS", 100)
    model, counter = Dial(reports="train_rmse"), Counter()
    assert penchant.tune(model, data, executor=counter).model == penchant.tune(model, data, prune=False).model
    sizes = [len(trial.job.fold.train) for trial in counter.trials]
    assert sizes.count(max(sizes)) <= 15
    assert min(sizes) < max(sizes) / 3
    assert pickle.loads(pickle.dumps(counter.trials[-1])).job.model == counter.trials[-1].job.model


def test_a_failed_trial_does_not_end_the_search(data):
    tuned = penchant.tune(Dial(), data, search="grid", space={"dial": [1000, 3]})
    assert tuned.trials.select("dial", "state").rows() == [(3, "complete"), (9, "complete"), (1000, "failed")]
    with pytest.raises(PenchantError, match=r"Every trial failed.*diverged"):
        penchant.tune(Dial(dial=500), data, space={"dial": [1000]})


def test_lists_are_tuned_for_the_highest_score(data):
    tuned = penchant.tune(penchant.ALS(epochs=3), data, metric="ndcg", search="grid", space={"factors": [1, 4]})
    assert tuned.trials["ndcg"].is_sorted(descending=True)
    assert tuned.score == penchant.evaluate(tuned.model, data)["ndcg"][0]


def test_a_journal_is_reused_only_for_the_same_task(data, tmp_path, caplog):
    again = Counter()
    penchant.tune(Dial(), data, trials=3, journal=tmp_path / "j")
    penchant.tune(Dial(), data, trials=3, journal=tmp_path / "j", split="random", executor=again)
    assert len(again.trials) == 4
    assert "starts afresh" in caplog.text
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(PenchantError, match="not a tuning journal"):
        penchant.tune(Dial(), data, journal=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        ("mean", {}, "no settings left"),
        ("als", {"space": {"factor": [1]}}, "'factors'"),
        ("als", {"space": {"factors": (9, 2)}}, "to a higher one"),
        ("als", {"space": {"factors": 8}}, "list of choices"),
        ("als", {"search": "grid", "trials": 3}, "smallest grid"),
        ("als", {"metric": "rsme"}, "'rmse'"),
        ("ease", {"metric": "rmse"}, "--metric ndcg"),
    ],
)
def test_mistakes(data, model, options, words):
    with pytest.raises(PenchantError, match=words):
        penchant.tune(model, data, **options)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("factors=3", "not JSON"),
        ("[1]", "expected a model"),
        ('{"model": "als", "settings": {"factors": 0}}', r"best\.json: factors must be"),
        ('{"model": "als", "version": 2}', "newer format"),
    ],
)
def test_bad_settings_files(tmp_path, text, words):
    (tmp_path / "best.json").write_text(text)
    with pytest.raises(PenchantError, match=words):
        read_settings(tmp_path / "best.json")


def test_the_command_writes_what_train_takes(cli, tmp_path):
    ratings, best, model = tmp_path / "ratings.csv", tmp_path / "best.json", tmp_path / "m.penchant"
    samples.tastes().write_csv(ratings)
    command = ("tune", ratings, "-m", "als", "--set", "epochs=3", "--try", "factors=2,4", "--try", "prior=1..20")
    first = cli(*command, "--trials", 3, "-o", best, "--format", "json")
    leader = json.loads(first.out)[0]
    assert read_settings(best) == penchant.ALS(epochs=3, factors=leader["factors"], prior=leader["prior"])
    second = cli(*command, "--trials", 3, "-o", best, "--format", "json")
    assert second.out == first.out
    assert "Resuming with 4 results" in second.err
    cli("train", ratings, "--settings", best, "-o", model)
    assert penchant.load(model).model == read_settings(best)
