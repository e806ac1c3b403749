import pytest

from archives.replica import mirrored


@pytest.fixture(autouse=True)
def mirror(monkeypatch, tmp_path):
    """Set before any test here can open an entry."""
    with mirrored(monkeypatch, tmp_path / "cache") as server:
        yield server
