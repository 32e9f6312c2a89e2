import gc
import itertools
import os
import shutil
from contextlib import suppress

import pytest

from ridgeline.clients.api import Ridgeline
from ridgeline.daemon.service import Service
from ridgeline.layers.indexing import workers
from support.daemons import Daemon
from support.trees import write

IN_MEMORY = "/dev/shm"
ROOM_NEEDED = 7 * 2**30  # below 5 GB, the hardware guard would refuse
_folder_numbers = itertools.count()


def pytest_configure():
    """Keeps the tests' folders in memory, where writing and deleting are many times quicker. TMPDIR overrides that."""
    if "TMPDIR" not in os.environ and os.access(IN_MEMORY, os.W_OK):
        can_run_programs = not os.statvfs(IN_MEMORY).f_flag & os.ST_NOEXEC
        if can_run_programs and shutil.disk_usage(IN_MEMORY).free > ROOM_NEEDED:
            os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", IN_MEMORY)
    gc.set_threshold(100_000)  # as the command does


def pytest_collection_finish():
    """Spares each later collection of garbage a walk through the modules and the tests, which all stay."""
    gc.freeze()


@pytest.fixture
def new_folder(request, tmp_path_factory):
    """Makes folders, which are deleted unless the test fails. pytest would list all others to find a free name."""
    made, failures = [], request.session.testsfailed

    def make(name):
        made.append(tmp_path_factory.mktemp(f"{name}{next(_folder_numbers)}", numbered=False))
        return made[-1]

    yield make
    if request.session.testsfailed == failures:
        for folder in made:
            shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def tmp_path(new_folder):
    return new_folder("test")


@pytest.fixture(autouse=True, scope="session")
def shared_parsers():
    """Starting a parser process is most of what a small project costs, so each passes from one pool to the next."""
    spare, start = [], workers._Worker

    def spare_or_new(*args, **options):
        while spare:
            with suppress(IndexError):  # another thread took it
                if (worker := spare.pop()).process.poll() is None:
                    return worker
        return start(*args, **options)

    def pass_on(pool, keep=0):
        with pool._lock:
            spare.extend(pool._idle[keep:])
            del pool._idle[keep:]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workers, "_Worker", spare_or_new)
        patch.setattr(workers.Workers, "rest", pass_on)
        yield
    for worker in spare:
        worker.stop()


@pytest.fixture(autouse=True)
def scratch_home(new_folder, monkeypatch):
    """No test can reach the real home folder, the real state or the user's git settings."""
    home = new_folder("home")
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
