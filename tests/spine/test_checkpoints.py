from samples import tastes

import penchant


def test_a_snapshot_that_cannot_be_written_does_not_end_the_fit(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("PENCHANT_CHECKPOINT_SECONDS", "0")
    (tmp_path / "taken").write_text("a file, and no folder")
    model = penchant.ALS(factors=4, epochs=3)
    fitted = model.fit(tastes(), checkpoints=tmp_path / "taken")
    assert fitted.recommend(1).equals(model.fit(tastes()).recommend(1))
    assert caplog.text.count("could not be kept") == 1
