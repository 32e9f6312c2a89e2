"""The plugin's committed files, its hooks, and what `install` and `status` do beside it."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from support.installs import commands
from support.trees import commit, git

TOP = Path(__file__).resolve().parents[3]
PLUGIN = TOP / "clients" / "plugin"
WITH_PROGRAMS = f"{Path(sys.executable).parent}:/usr/bin:/bin"
SWITCHED_ON = {
    "claude": ("~/.claude/settings.json", {"enabledPlugins": {"ridgeline@ridgeline": True}}),
    "codex": ("~/.codex/config.toml", '[plugins."ridgeline@ridgeline"]\nenabled = true\n'),
}
clients = pytest.mark.parametrize("client", SWITCHED_ON)


@pytest.fixture(autouse=True)
def programs_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", WITH_PROGRAMS)


def add_plugin(machine, client):
    machine.put(f"~/.{client}/plugins/cache/ridgeline/ridgeline/1/file", "")
    return machine.put(*SWITCHED_ON[client])


def fire(client, folder, event="UserPromptSubmit", path=WITH_PROGRAMS):
    """What the plugin's own command line prints for the prompt `ridgeline off`, or for another event."""
    (command,) = commands(json.loads((PLUGIN / client / "hooks.json").read_bytes()))[event]
    report = {"hook_event_name": event, "session_id": "one", "cwd": str(folder), "prompt": "ridgeline off"}
    environment = os.environ | {"PATH": path, "CLAUDE_PROJECT_DIR": str(folder)}
    done = subprocess.run(
        ["/bin/sh", "-c", command], input=json.dumps(report), env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def held(report):
    return {part for file in report["files"] for part in file["holds"]} - {"keeps these out of git"}


def test_the_committed_files_equal_their_source():
    wanted = runpy.run_path(str(TOP / "scripts/generate/write_plugin.py"))["files"]()
    found = [path for folder in (PLUGIN, TOP / ".claude-plugin", TOP / ".agents/plugins") for path in folder.rglob("*")]
    committed = {path.relative_to(TOP).as_posix(): path.read_text("utf-8") for path in found if path.is_file()}
    assert committed == wanted, "run scripts/generate/write_plugin.py"


@clients
def test_a_missing_program_gets_one_line_at_the_start(machine, client):
    message = json.loads(fire(client, machine.root, "SessionStart", "/nowhere"))["systemMessage"]
    assert "uv tool install ." in message and "\n" not in message
    assert fire(client, machine.root, "PreToolUse", "/nowhere") == ""


def test_the_first_step_is_named_once(machine):
    (machine.home / "state").mkdir(exist_ok=True)
    assert "ridgeline install" in json.loads(fire("claude", machine.root, "SessionStart"))["systemMessage"]
    assert fire("claude", machine.root, "SessionStart") == ""


@pytest.mark.parametrize(("client", "scope"), [("claude", "local"), ("claude", "project"), ("codex", "user")])
def test_the_plugins_hook_gives_way_to_an_installed_one(machine, client, scope):
    assert "now off" in fire(client, machine.root)
    machine.do("install", client, "--enforce", "--scope", scope)
    assert fire(client, machine.root) == ""


def test_it_gives_way_in_a_worktree_but_not_to_a_program_that_is_gone(machine):
    commit(machine.root)
    git(machine.root, "worktree", "add", "-q", other := machine.root.parent / "other")
    machine.do("install", "claude", "--hooks")
    assert fire("claude", other) == ""
    settings = machine.path(".claude/settings.local.json")
    settings.write_text(settings.read_text().replace("/ridgeline-hook", "/gone/ridgeline-hook"))
    assert "now off" in fire("claude", other)


@clients
def test_install_leaves_tools_and_plain_hooks_to_the_plugin(machine, client):
    machine.do("install", client, "--hooks")
    add_plugin(machine, client)
    machine.do("install", client)
    report = machine.do("install", client, "--hooks")
    assert (report["plugin"], report["changed"], held(report)) == ("ridgeline@ridgeline", False, {"instructions"})
    assert [each["scopes"] for each in machine.do("status")["agents"]] == [["plugin"]]
    assert held(machine.do("install", client, "--enforce")) == {"instructions", "hooks"}
    assert "MCP server" in held(machine.do("install", client, "--scope", "project", "--dry-run"))
    assert "still gives tools" in machine.do("uninstall", client)["warnings"][0]


@clients
def test_a_plugin_that_cannot_give_tools_is_not_relied_on(machine, client, monkeypatch):
    def adds_tools():
        return "MCP server" in held(machine.do("install", client, "--dry-run"))

    machine.put(*SWITCHED_ON[client])
    assert adds_tools()
    settings = add_plugin(machine, client)
    assert not adds_tools()
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "/usr/bin:/bin")
        assert adds_tools()
    settings.write_text(settings.read_text().replace("true", "false"))
    assert adds_tools()
