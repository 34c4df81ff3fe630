import logging
from dataclasses import dataclass, field

import pytest
from samples import tastes

import penchant
from penchant.models.workers import Workers


@pytest.fixture(autouse=True)
def keep_everything(monkeypatch):
    monkeypatch.setenv("PENCHANT_CHECKPOINT_SECONDS", "0")


@dataclass
class Elsewhere(Workers):
    """Stands in for a cluster whose driver is killed after some tasks."""

    tasks_until_killed: int = -1
    done: list = field(default_factory=list)

    def __call__(self, work, tasks):
        for task in tasks:
            if len(self.done) == self.tasks_until_killed:
                raise KeyboardInterrupt
            self.done.append(task[0].name)
            yield work(task)


def test_members_that_a_cluster_finished_are_not_trained_again(tmp_path):
    model, whole, again = penchant.Blend(members=["baseline", "als"], blender="ridge"), Elsewhere(), Elsewhere()
    expected = model.fit(tastes(), executor=whole)
    with pytest.raises(KeyboardInterrupt):
        model.fit(tastes(), executor=Elsewhere(1), checkpoints=tmp_path)
    resumed = model.fit(tastes(), executor=again, checkpoints=tmp_path)
    assert again.done == whole.done[1:]
    assert resumed.predict(tastes()).equals(expected.predict(tastes()))


def test_the_same_rows_read_as_another_kind_start_afresh(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "penchant")
    monkeypatch.setattr("penchant.models.checkpoints.Checkpoints.clear", lambda _: None)
    model = penchant.model("implicit-als", factors=4, epochs=2, recency=0)
    for kind, resumes in (("ratings", False), ("implicit", False), ("implicit", True)):
        caplog.clear()
        model.fit(penchant.read(tastes(), kind=kind), checkpoints=tmp_path)
        assert ("Resuming" in caplog.text) == resumes
