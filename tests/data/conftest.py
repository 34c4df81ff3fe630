import pytest


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def save(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    """Make small files take the path of large ones."""
    monkeypatch.setattr("penchant.data.readers.streams.BLOCK_BYTES", 256)
    monkeypatch.setattr("penchant.data.readers.prize.BLOCK_BYTES", 256)
    monkeypatch.setattr("penchant.data.prepared.LINES_IN_MEMORY", 50)
