import pytest


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A `PONDER_HOME` with no server named, so that commands use the embedded stack."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PONDER_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PONDER_LEASE_SECONDS", "4")
    return tmp_path / "home"
