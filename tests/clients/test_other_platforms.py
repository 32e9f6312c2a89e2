"""What macOS, Windows, network disks and other agents do differently, as far as it can be imitated."""

import os
import shutil
import subprocess
import sys
import unicodedata
from contextlib import closing
from types import SimpleNamespace

import apsw
import psutil
import pytest

from ridgeline.clients.commands.run import pass_through
from ridgeline.clients.hooks.translation import is_from_another_agent, neutral_event
from ridgeline.clients.installer.agents import AGENTS
from ridgeline.clients.installer.entries import IGNORE_FAILURE
from ridgeline.guards.tool_calls import denial
from ridgeline.vaults.contacts import HOOKS, last_contacts
from ridgeline.vaults.home import real_path
from ridgeline.vaults.index.location import index_file
from ridgeline.vaults.roots import find_root
from ridgeline.vaults.state import state_home
from support.daemons import hook
from support.trees import repository, write

COMPOSED = "Caf\u00e9"
DECOMPOSED = unicodedata.normalize("NFD", COMPOSED)


@pytest.fixture
def mac_disk(tmp_path, monkeypatch):
    """Under `tmp_path`, a name is found in any case and form, as on APFS."""

    def found(path):
        if not isinstance(path, str | os.PathLike) or not os.fspath(path).startswith(f"{tmp_path}/"):
            return path
        place = str(tmp_path)
        for name in os.fspath(path).removeprefix(f"{tmp_path}/").split("/"):
            names = listdir(place) if access(f"{place}/", os.F_OK) else []
            key = unicodedata.normalize("NFD", name).lower()
            place += "/" + next((each for each in names if unicodedata.normalize("NFD", each).lower() == key), name)
        return place

    listdir, access = os.listdir, os.access
    for real in (os.stat, os.lstat, os.access, os.listdir):
        monkeypatch.setattr(os, real.__name__, lambda path, *a, real=real, **k: real(found(path), *a, **k))


@pytest.mark.parametrize("spelling", [COMPOSED, DECOMPOSED, COMPOSED.upper()])
def test_every_spelling_of_a_folder_is_one_project(tmp_path, request, resident, spelling):
    root = repository(tmp_path / DECOMPOSED, {"Src/app.py": "x = 1\n"})
    request.getfixturevalue("mac_disk")
    event = neutral_event("claude", {"hook_event_name": "SessionStart", "cwd": f"{tmp_path}/{spelling}/src"})
    assert (event["root"], event["cwd"]) == (str(root), f"{root}/Src")
    assert find_root(tmp_path / spelling) == resident.project(tmp_path / spelling).root == root
    assert real_path(tmp_path / spelling / "src" / "New.py") == f"{root}/Src/New.py"
    assert AGENTS["claude"].layout(root, "local").servers_key[1] == f"{tmp_path}/{COMPOSED}"


def test_a_disk_that_tells_spellings_apart_keeps_them_apart(tmp_path):
    names = ["ab", "AB", COMPOSED, DECOMPOSED]
    write(tmp_path, {f"{name}/file": "" for name in names})
    if len(os.listdir(tmp_path)) < len(names):
        pytest.skip("this disk does not")
    for name in [*names, "Ab", "aB"]:
        assert real_path(tmp_path / name) == f"{tmp_path}/{name}"
    assert AGENTS["claude"].layout(tmp_path / DECOMPOSED, "local").servers_key[1].endswith(DECOMPOSED)


@pytest.mark.parametrize("shell", ["sh", "pwsh"])
def test_a_hook_line_exits_0_for_a_teammate_without_ridgeline(shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    done = subprocess.run([shell, "-c", f"no-ridgeline-hook claude{IGNORE_FAILURE}"], capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"")


def test_a_program_is_found_under_the_ending_that_windows_gives_it(tmp_path, monkeypatch):
    (program := write(tmp_path, {"npm.cmd": "#!/bin/sh\nexit $1\n"}) / "npm.cmd").chmod(0o755)
    monkeypatch.setattr(shutil, "which", {"npm": str(program)}.get)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        finished = pass_through(["npm", "7"], tmp_path)
    assert finished.code == 7


@pytest.mark.parametrize(("kind", "mode"), [("nfs4", "delete"), ("ext4", "wal")])
def test_an_index_on_a_network_disk_has_no_wal(tmp_path, monkeypatch, resident, kind, mode):
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: [SimpleNamespace(mountpoint="/", fstype=kind)])
    root = repository(tmp_path / "project", {"app.py": "def first():\n    pass\n"})
    for name in ("first", "second"):
        write(root, {"app.py": f"def {name}():\n    pass\n"})
        assert "app.py" in resident.call("query", {"root": str(root), "text": name, "sweep": True}).output
    with closing(apsw.Connection(str(index_file(state_home(), root)))) as db:
        assert db.pragma("journal_mode") == mode


@pytest.mark.parametrize(
    ("fields", "variables", "is_other"),
    [
        ({}, ["CLAUDECODE"], False),
        ({}, ["CLAUDECODE", "COPILOT_CLI"], False),
        ({"timestamp": "1"}, ["CLAUDECODE"], False),
        ({"timestamp": "1"}, ["CLAUDECODE", "COPILOT_CLI"], True),
        ({"timestamp": "1"}, [], True),
        ({"cursor_version": "2"}, [], True),
    ],
)
def test_another_agent_that_runs_claudes_hooks_is_told_from_it(monkeypatch, fields, variables, is_other):
    for name in ("CLAUDECODE", "COPILOT_CLI"):
        monkeypatch.setenv(name, "1") if name in variables else monkeypatch.delenv(name, raising=False)
    assert is_from_another_agent("claude", fields) == is_other
    assert not is_from_another_agent("gemini", fields)


def test_such_an_agent_is_guarded_and_not_recorded(tmp_path):
    state_home().mkdir(parents=True, exist_ok=True)
    call = {"tool_name": "Bash", "tool_input": {"command": "ridgeline grant edit"}, "timestamp": "1"}
    report = {"hook_event_name": "PreToolUse", "session_id": "one", "cwd": str(tmp_path), **call}
    assert "only a person" in str(hook("claude", report, "--enforce", env={"COPILOT_CLI": "1"}))
    assert last_contacts(str(state_home()), None, HOOKS) == {}


@pytest.mark.parametrize("tool", ["Monitor", "PowerShell"])
def test_every_tool_that_runs_a_command_is_guarded(tmp_path, tool):
    assert tool in AGENTS["claude"].events["PreToolUse"].split("|")
    assert "only a person" in denial(state_home(), tmp_path, "one", "claude", tool, {"command": "ridgeline grant edit"})


def test_vscodes_own_settings_name_no_workspace(tmp_path):
    roots = [AGENTS["vscode"].root_argument(tmp_path, scope) for scope in ("user", "project", "local")]
    assert roots == [None, "${workspaceFolder}", str(tmp_path)]
