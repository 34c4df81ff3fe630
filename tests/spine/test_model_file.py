import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from samples import ratings, tastes

import penchant
from penchant import registry, storage
from penchant.errors import DamagedFileError, SettingError
from penchant.kernels.vectors import best_by_products, dot_pairs
from penchant.records import Record, floats


@cache
def fitted():
    return penchant.ALS(factors=4).fit(ratings())


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.penchant"
    fitted().save(path)
    return path


@given(share=st.floats(0, 1, exclude_max=True))
def test_a_truncated_file_is_refused(saved, share):
    content, cut = saved.read_bytes(), saved.with_name("cut.penchant")
    cut.write_bytes(content[: int(share * len(content))])
    with pytest.raises(DamagedFileError, match=r"cut\.penchant"):
        penchant.load(cut)


@dataclass(frozen=True)
class Holder(Record):
    content: dict


def any_arrays():
    types = st.sampled_from(["?", "f2", "f4", "f8", "u1", "u2", "u4", "i4", "i8"])
    return arrays(types, array_shapes(min_dims=1, min_side=0, max_side=17)).map(np.transpose)


@given(content=st.dictionaries(st.text("abc", min_size=1), any_arrays() | st.text() | st.integers(), max_size=6))
def test_any_arrays_come_back_exact_and_aligned_and_safetensors_reads_them_too(saved, content):
    path = saved.with_name("holder")
    storage.save(Holder(content), path, holds="test")
    ours, theirs = storage.load(path, Holder, holds="test").content, load_file(path)
    for name, value in content.items():
        np.testing.assert_array_equal(ours[name], value, strict=True)
        if isinstance(value, np.ndarray):
            np.testing.assert_array_equal(theirs[f"root.content.{name}"], value, strict=True)
            assert ours[name].flags.aligned


def test_what_is_written_to_loaded_arrays_outlasts_releasing_and_saving(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_CHUNK_BYTES", 1 << 13)
    learned, rows = np.zeros(10_000, np.float32), np.zeros(50_000, np.uint8)
    storage.save(Holder({"before": learned, "rows": rows, "after": learned[:3]}), tmp_path / "a", holds="test")
    loaded = storage.load(tmp_path / "a", Holder, holds="test")
    loaded.content["before"][:] = loaded.content["after"][:] = 1
    storage.save(loaded, tmp_path / "a", holds="test")
    for holder in (loaded, storage.load(tmp_path / "a", Holder, holds="test")):
        assert [holder.content[name].mean() for name in ("before", "rows", "after")] == [1, 0, 1]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_saving_mapped_rows_leaves_them_out_of_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_CHUNK_BYTES", 1 << 21)
    storage.save(Holder({"rows": np.ones(1 << 24, np.uint8)}), tmp_path / "a", holds="test")
    loaded = storage.load(tmp_path / "a", Holder, holds="test")

    def resident():
        return sum(each.rss for each in psutil.Process().memory_maps() if each.path == str(tmp_path / "a"))

    assert loaded.content["rows"].all()
    assert resident() >= 1 << 24
    storage.save(loaded, tmp_path / "b", holds="test")
    assert resident() < 1 << 23


def test_an_altered_byte_is_refused_or_harmless(saved):
    content, rng = saved.read_bytes(), np.random.default_rng(0)
    expected, refused = fitted().recommend(), 0
    for trial in range(300):
        altered, path = bytearray(content), saved.with_name(f"altered-{trial}.penchant")
        altered[rng.integers(len(content))] ^= 1 << rng.integers(8)
        path.write_bytes(altered)
        try:
            assert penchant.load(path).recommend().equals(expected)
        except DamagedFileError:
            refused += 1
    assert refused > 290


@pytest.mark.parametrize(
    "spoil",
    [
        lambda scorer: replace(scorer, item_vectors=scorer.item_vectors[:-1]),
        lambda scorer: replace(
            scorer, user_vectors=scorer.user_vectors[:, :5], item_vectors=scorer.item_vectors[:, :5]
        ),
        lambda scorer: replace(scorer, user_biases=scorer.user_biases * np.nan),
        lambda scorer: replace(scorer, item_biases=scorer.item_biases.astype(float)),
        lambda scorer: replace(scorer, data=replace(scorer.data, item_codes=scorer.data.item_codes + 1)),
        lambda scorer: replace(scorer, data=replace(scorer.data, starts=scorer.data.starts[[0, 2, 1, 3]])),
    ],
)
def test_arrays_that_do_not_fit_are_refused_even_with_right_checksums(spoil, tmp_path):
    replace(fitted(), scorer=spoil(fitted().scorer)).save(tmp_path / "m.penchant")
    with pytest.raises(DamagedFileError, match="is damaged"):
        penchant.load(tmp_path / "m.penchant")


def test_a_newer_format_asks_for_an_upgrade(saved, tmp_path):
    with safe_open(saved, "numpy") as file:
        envelope = json.loads(file.metadata()["penchant"]) | {"version": storage.FORMAT_VERSION + 1}
    save_file(load_file(saved), tmp_path / "new.penchant", metadata={"penchant": json.dumps(envelope)})
    with pytest.raises(DamagedFileError, match="Upgrade Penchant"):
        penchant.load(tmp_path / "new.penchant")


def test_other_files_get_plain_errors(cli, tmp_path):
    (tmp_path / "ratings.csv").write_text("user,item,rating\n1,2,3\n")
    assert "not a Penchant model" in cli("recommend", tmp_path / "ratings.csv", "--user", 1, fails=True).err
    assert "No such file" in cli("recommend", tmp_path / "absent", "--user", 1, fails=True).err


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
def test_a_kill_during_save_leaves_the_previous_file_whole(saved, tmp_path):
    target = tmp_path / "m.penchant"
    target.write_bytes(saved.read_bytes())
    script = """
import os, signal, sys, penchant, penchant.storage
def die_halfway(file, arrays, metadata):
    file.write(b"half a file")
    file.flush()
    os.kill(os.getpid(), signal.SIGKILL)
penchant.storage._write = die_halfway
penchant.load(sys.argv[1]).save(sys.argv[1])
"""
    assert subprocess.run([sys.executable, "-c", script, target]).returncode == -signal.SIGKILL
    assert target.read_bytes() == saved.read_bytes()


def test_a_loaded_model_can_replace_its_own_file_and_keeps_its_permissions(tmp_path):
    path = tmp_path / "m.penchant"
    fitted().save(path)
    path.chmod(0o640)
    loaded = penchant.load(path)
    loaded.save(path)
    assert loaded.recommend().equals(penchant.load(path).recommend())
    assert path.stat().st_mode & 0o777 == 0o640
    assert list(tmp_path.iterdir()) == [path]


def test_fitted_and_loaded_models_share_compiled_code(saved):
    for model in (fitted(), penchant.load(saved)):
        model.recommend(1)
        model.predict(1, 40)
    assert len(best_by_products.signatures) == len(dot_pairs.signatures) == 1


@dataclass(frozen=True, kw_only=True)
class BestScorer(penchant.Scorer):
    best: np.ndarray = floats("items")

    def predict_known(self, pairs):
        return self.best[pairs.items]


@dataclass(frozen=True, kw_only=True)
class Best(penchant.Model):
    """Each item's highest rating."""

    name = "best"

    def train(self, data, run):
        best = np.zeros(len(data.items), np.float32)
        np.maximum.at(best, data.item_codes, data.values.floats())
        return BestScorer(data=data, best=best)


def test_a_users_own_model_loads_only_once_registered(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    model = Best().fit(tastes())
    model.save(tmp_path / "m.penchant")
    with pytest.raises(SettingError, match="No model named 'best'"):
        penchant.load(tmp_path / "m.penchant")
    penchant.register(Best)
    assert penchant.load(tmp_path / "m.penchant").recommend(1, explain=True).equals(model.recommend(1, explain=True))
