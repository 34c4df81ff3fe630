import numpy as np
import pytest
from sklearn import metrics as reference

from penchant import PenchantError
from penchant.evaluation import metrics
from penchant.evaluation.tally import Tally


def tally(values):
    result = Tally()
    result.add(np.arange(len(values)), values)
    return result


@pytest.mark.parametrize(("n", "wanted"), [(2, (0.5, 0.5, 0.3869)), (4, (0.5, 1, 0.6509))])
def test_worked_example(n, wanted):
    found = metrics.of_list(["x", "a", "y", "b"], {"a", "b"}, n)
    assert (found["precision"], found["recall"], found["ndcg"]) == pytest.approx(wanted, abs=5e-5)
    assert (found["mrr"], found["hit_rate"]) == (0.5, 1)


def test_a_short_list_is_judged_against_a_full_one():
    found = metrics.of_list(["a"], ["a", "b", "c"], 10)
    assert (found["precision"], found["map"]) == pytest.approx((0.1, 1 / 3))
    assert found["ndcg"] == pytest.approx(1 / (1 + 1 / np.log2(3) + 0.5))
    assert set(metrics.of_list([], ["a"]).values()) == {0}


def test_the_fifth_place_counts_half():
    found = metrics.of_list([1, 2, 3, 4, 5], {5: 2})
    assert (found["half_life_sum"], found["half_life"]) == (1, 0.5)


@pytest.mark.parametrize(("items", "relevant"), [("aa", "a"), ("ab", "")])
def test_lists_that_cannot_be_scored(items, relevant):
    with pytest.raises(PenchantError):
        metrics.of_list(items, relevant)


def test_agreement_with_scikit_learn():
    rng = np.random.default_rng(0)
    scores, relevant = rng.random((40, 30)), rng.random((40, 30)) < rng.random((40, 1))
    relevant[:, 0] = True
    hits = np.take_along_axis(relevant, np.argsort(-scores), 1)
    top, whole = (metrics.ranking(hits, relevant.sum(axis=1), n) for n in (10, 30))
    listed = scores >= np.sort(scores)[:, [-10]]
    assert top["ndcg"].mean() == pytest.approx(reference.ndcg_score(relevant, scores, k=10))
    assert top["precision"].mean() == pytest.approx(reference.precision_score(relevant, listed, average="samples"))
    assert top["recall"].mean() == pytest.approx(reference.recall_score(relevant, listed, average="samples"))
    assert whole["map"].mean() == pytest.approx(reference.average_precision_score(relevant, scores, average="samples"))
    assert metrics.rmse(*scores[:2]) == pytest.approx(reference.root_mean_squared_error(*scores[:2]))
    assert metrics.mae(*scores[:2]) == pytest.approx(reference.mean_absolute_error(*scores[:2]))


def test_an_interval_is_as_wide_as_theory_says():
    values = np.random.default_rng(0).normal(3, 2, 400)
    low, high = tally(values).interval()
    assert low < values.mean() < high
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.08)
    assert tally([1.0]).interval() is None


def test_the_paired_test_sees_a_small_steady_gain_and_is_not_fooled_by_noise():
    rng = np.random.default_rng(0)
    users = rng.normal(0, 5, 60)
    assert tally(users).p_value(tally(users + rng.normal(0.1, 0.1, 60))) < 0.01
    assert tally(users).p_value(tally(users)) == 1
    alarms = [tally(users).p_value(tally(users + rng.normal(0, 1, 60))) < 0.05 for _ in range(200)]
    assert 0.01 < np.mean(alarms) < 0.1
