import pytest

import penchant
from penchant.errors import SettingError


@pytest.fixture(scope="module")
def data():
    return penchant.simulate(ratings=3000, users=100, items=80, seed=0)


def test_share_and_folds_name_their_splits(data):
    assert penchant.evaluate("baseline", data, share=0.5, lists=False)["rows"][0] == round(len(data) / 2)
    assert penchant.evaluate("baseline", data, folds=2, lists=False)["rows"][0] == len(data)


@pytest.mark.parametrize("options", [{"split": "latest", "share": 0.2}, {"split": "random", "folds": 3}])
def test_an_option_that_the_split_would_ignore_is_refused(data, options):
    with pytest.raises(SettingError, match=r"share|folds"):
        penchant.evaluate("baseline", data, **options)


def test_swapped_arguments_and_classes_get_a_message(data):
    for first, second in ((data, "svd"), (data.to_frame(), "svd"), (penchant.SVD, data)):
        with pytest.raises(SettingError, match="models first"):
            penchant.evaluate(first, second)


def test_files_of_models_and_settings_may_have_any_name(cli, data, tmp_path):
    train, test = penchant.split.random(data)
    train.to_frame().write_csv(tmp_path / "train.csv")
    test.to_frame().write_csv(tmp_path / "test.csv")
    penchant.Baseline().fit(train).save(tmp_path / "model")
    penchant.tune("baseline", train, trials=1).save(tmp_path / "best")
    files = ("-m", tmp_path / "model", "-m", tmp_path / "best", "--test", tmp_path / "test.csv")
    assert cli("evaluate", tmp_path / "train.csv", *files, "--format", "csv").out.count("\nbaseline") == 2
