import os

import pytest

from ridgeline.clients.api import Ridgeline
from ridgeline.daemon.service import Service
from support.daemons import Daemon
from support.trees import write


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, monkeypatch):
    """No test can reach the real home folder, the real state or the user's git settings."""
    home = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(("RIDGELINE_", "XDG_", "GIT_", "CLAUDE", "CODEX_", "GEMINI_", "COPILOT_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("RIDGELINE_HOME", str(home / "state"))
    monkeypatch.setenv("RIDGELINE_NO_DAEMON", "1")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return home


@pytest.fixture
def open_project(tmp_path):
    """Writes `{path: content}` to a folder and opens it through the Python API."""
    opened = []

    def open_(files=None, name="project"):
        opened.append(Ridgeline(write(tmp_path / name, files or {})))
        return opened[-1]

    yield open_
    for project in opened:
        project.close()


@pytest.fixture
def service():
    running = Service()
    yield running
    running.close()


@pytest.fixture
def daemon(monkeypatch):
    monkeypatch.delenv("RIDGELINE_NO_DAEMON")
    running = Daemon()
    yield running
    running.stop()


@pytest.fixture
def resident():
    """The service as the daemon hosts it, with watchers, in the test's own process."""
    running = Service(resident=True)
    yield running
    running.close()
