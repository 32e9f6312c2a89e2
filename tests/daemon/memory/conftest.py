import pytest

from ridgeline.daemon import health
from ridgeline.daemon.actions import night
from support.remembering import FILES, Checkout, Clock
from support.trees import git, repository


@pytest.fixture(autouse=True)
def short_nights(monkeypatch):
    """The canary and the anchor take most of a small night's time, and have tests of their own."""
    monkeypatch.setattr(health, "_silent_gates", list)
    monkeypatch.setattr(night, "anchor", lambda *_: None)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def main(service, tmp_path, clock):
    return Checkout(service, repository(tmp_path / "api", FILES), clock)


@pytest.fixture
def feature(service, main, tmp_path, clock):
    git(main.root, "worktree", "add", "-q", "-b", "feature", tmp_path / "feature")
    return Checkout(service, tmp_path / "feature", clock)


@pytest.fixture
def other(service, tmp_path, clock):
    """An unrelated repository of the same name."""
    return Checkout(service, repository(tmp_path / "elsewhere" / "api", FILES), clock)
