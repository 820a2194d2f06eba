import pytest


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("gradwalk._io.csv.FIRST_READ", 64)
    monkeypatch.setattr("gradwalk._io.csv.BLOCK_BYTES", 40)
