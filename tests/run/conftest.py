import pytest


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home, so that nothing of the real user's is read or written."""
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in ("XDG_STATE_HOME", "BATCHSIM_TOKEN", "BATCHSIM_URL"):
        monkeypatch.delenv(name, raising=False)
    return home
