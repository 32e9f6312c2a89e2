"""`install` with no client: it finds the agents, asks once, and reads nothing before the answer."""

import io
import os
import shutil
import sys
from pathlib import Path

import pytest

from support.installs import commands
from support.stories import DATABASE, act_out
from support.transcripts import Claude
from support.trees import git


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """A PATH with git and our programs, and no agent."""
    (folder := tmp_path / "bin").mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", os.pathsep.join([str(folder), str(Path(sys.executable).parent)]))
    monkeypatch.setenv("RIDGELINE_NO_DAEMON", "1")
    return folder


@pytest.fixture
def past(machine):
    act_out(Claude(machine.home, machine.root, "c1").user("Add tax to the cart, please."), DATABASE)


def consents(machine):
    return list(machine.home.rglob("consent.json"))


def test_it_connects_each_agent_learns_and_uninstall_undoes_it(machine, past, programs, monkeypatch):
    (programs / "codex").touch(0o755)
    before = machine.snapshot()
    monkeypatch.setattr(sys, "stdin", io.StringIO("Y\r\n"))
    done = machine.run("install")
    question, answer = done.out.split("Go ahead? [y/N] ")
    assert ("settings.local.json" in question, "past conversations" in question, done.code) == (True, True, 0)
    assert "Ridgeline is in Claude Code, Codex." in answer
    assert "docker compose up -d db" in answer
    assert "SessionStart" in commands(machine.load("~/.codex/hooks.json"))
    assert consents(machine)
    assert "no longer read" in machine.run("uninstall").out
    assert not consents(machine)
    assert {path for path in machine.snapshot() if path.is_file()} == {path for path in before if path.is_file()}


@pytest.mark.parametrize(("typed", "code"), [("n\n", 1), ("\n", 1), ("", 2)])
def test_without_a_yes_nothing_is_changed_or_read(machine, past, monkeypatch, typed, code):
    before = machine.snapshot()
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
    assert machine.run("install").code == code
    assert "+++" in machine.run("install", "--dry-run").out
    assert (machine.snapshot(), consents(machine)) == (before, [])


def test_naming_a_client_gives_no_consent_and_its_options_are_kept_later(machine, past):
    machine.do("install", "claude", "--enforce", "--scope", "user")
    assert not consents(machine)
    report = machine.do("install", "--yes")
    assert [(each["scope"], each["enforce"], each["changed"]) for each in report["agents"]] == [("user", True, False)]
    assert (report["index"]["files"], len(report["learnt"]["lessons"])) == (1, 1)
    assert machine.run("uninstall", "claude", "--dry-run").code == 0 and consents(machine)


def test_an_agent_that_cannot_be_connected_does_not_hold_up_the_others(machine, past):
    machine.path("~/.cursor").mkdir()
    machine.put(".cursor/mcp.json", {})
    git(machine.root, "add", ".")
    done = machine.run("install", "--yes")
    assert (done.code, "Cursor is left out" in done.err, "is in Claude Code." in done.out) == (1, True, True)


def test_with_no_agent_it_says_how_to_name_one(machine):
    assert "ridgeline install CLIENT" in machine.refuses("install", "--yes", code=1)
