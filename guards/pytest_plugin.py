"""G2 for pytest. Switch it on with `-p ridgeline.guards.pytest_plugin`; nothing loads it by itself."""

import os
from collections.abc import Generator, Iterator
from pathlib import Path

import pytest

from ..vaults.errors import RidgelineError
from ..vaults.roots import checkout_of
from ..vaults.state import state_home
from .isolation import ProtectedFiles, watch_project

_WATCH = pytest.StashKey[ProtectedFiles]()
_BELOW_HOME = {
    "HOME": "",
    "USERPROFILE": "",
    "XDG_CONFIG_HOME": ".config",
    "XDG_CACHE_HOME": ".cache",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "RIDGELINE_HOME": ".local/share/ridgeline",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    """Declares the `ridgeline_protected` setting."""
    parser.addini("ridgeline_protected", "Files, folders or globs that no test may change.", type="linelist")


def pytest_configure(config: pytest.Config) -> None:
    """Takes the digests of the protected files, before any test is imported."""
    root = checkout_of(config.rootpath)
    more = [os.path.join(config.rootpath, os.path.expanduser(each)) for each in config.getini("ridgeline_protected")]
    try:
        config.stash[_WATCH] = watch_project(state_home(), root, more)
    except RidgelineError as error:
        raise pytest.UsageError(f"G2 cannot tell what is protected: {error}") from None


@pytest.fixture(scope="session", autouse=True)
def ridgeline_session_home(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Gives a temporary home to the fixtures that outlive one test."""
    yield from _redirect_home(tmp_path_factory.mktemp("session-home"))


@pytest.fixture(autouse=True)
def ridgeline_home(tmp_path: Path) -> Iterator[None]:
    """Makes `tmp_path` the test's home. It creates nothing, so the folder is as empty as a test expects."""
    yield from _redirect_home(tmp_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop(session: pytest.Session) -> Generator[None, object, object]:
    """Stops the run if importing the tests changed a protected file. Under xdist, the first test is blamed."""
    is_worker = hasattr(session.config, "workerinput")
    if not is_worker and (changes := session.config.stash[_WATCH].changes()):
        pytest.exit(f"G2: while the tests were collected, {changes}", pytest.ExitCode.TESTS_FAILED)
    return (yield)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Fails a test that changed a protected file.

    Changes the report rather than raising, so that neither `xfail` nor a skip can hide the write.
    """
    report = yield
    if call.when != "setup" and (changes := item.config.stash[_WATCH].changes()):
        if report.failed:
            report.sections.append(("G2", changes))
        else:
            report.outcome, report.longrepr = "failed", f"G2: {changes}"
            vars(report).pop("wasxfail", None)
    return report


def _redirect_home(home: Path) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        for name, below in _BELOW_HOME.items():
            patch.setenv(name, str(home / below))
        yield
