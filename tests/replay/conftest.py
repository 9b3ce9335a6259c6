import pytest

from softsensor.demo.plant import HOUR, Column


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("STATE_DIRECTORY", raising=False)
    return tmp_path


@pytest.fixture(scope="session")
def plant():
    """Two days with 47 labs."""
    return Column(lab_every=HOUR, lab_delay=HOUR / 2).record(2880)
