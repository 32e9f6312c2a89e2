"""What `status` says of the agents that are installed."""

import os
import time

import pytest

from ridgeline.clients.api import Ridgeline
from ridgeline.clients.commands.install import CLIENTS
from ridgeline.clients.mcp.server import actor_of
from ridgeline.vaults.contacts import HOOKS, SERVER, last_contacts, note_contact
from support.trees import commit, git


def hear(machine, actor, part, root=None):
    note_contact(str(machine.home / "state"), str(root or machine.root), actor, part)


def agent(machine):
    (only,) = machine.do("status")["agents"]
    return only


def details(machine):
    return machine.run("status", "--verbose").out


def test_only_installed_agents_are_listed(machine):
    broken = machine.put("~/.gemini/settings.json", "{broken")
    assert machine.do("status")["agents"] == []
    broken.unlink()
    for client in CLIENTS:
        machine.do("install", client)
    listed = machine.do("status")["agents"]
    assert tuple(each["name"] for each in listed) == CLIENTS
    assert all(each["server"]["remedy"] and not each["connected"] and "hooks" not in each for each in listed)
    with Ridgeline(machine.root) as project:
        assert tuple(each.name for each in project.status().agents) == CLIENTS


@pytest.mark.parametrize("scope", ["user", "project", "local"])
def test_the_scope_is_the_one_that_was_installed(machine, scope):
    for client in CLIENTS:
        machine.do("install", client, "--scope", scope)
    assert [each["scopes"] for each in machine.do("status")["agents"]] == [[scope]] * len(CLIENTS)


def test_an_agent_is_connected_once_its_server_and_its_hooks_were_heard(machine):
    machine.do("install", "codex", "--hooks")
    assert "agent codex (user): not connected\n  server   never heard from. Start `codex`" in details(machine)
    hear(machine, "codex", SERVER)
    hear(machine, "claude", HOOKS)
    assert "partly connected\n  server   last heard from just now\n  hooks    never" in details(machine)
    assert "trust them in /hooks" in agent(machine)["hooks"]["remedy"]
    hear(machine, "codex", HOOKS)
    for contact in machine.path("~/state/contacts").glob("hooks-*"):
        os.utime(contact, (0, time.time() - 7300))
    assert "hooks    last heard from 2 hours ago" in details(machine)
    assert agent(machine)["connected"]


@pytest.mark.parametrize(
    ("client", "own_name"),
    [("claude", "claude-code"), ("cursor", "cursor-vscode"), ("vscode", "Visual Studio Code - Insiders")],
)
def test_a_client_is_known_by_the_name_that_it_gives_itself(machine, client, own_name):
    for each in CLIENTS:
        machine.do("install", each)
    hear(machine, actor_of(own_name), SERVER)
    assert [each["name"] for each in machine.do("status")["agents"] if each["connected"]] == [client]


def test_a_contact_counts_in_a_worktree_but_not_in_another_project(machine):
    commit(machine.root)
    git(machine.root, "worktree", "add", "-q", machine.root.parent / "other")
    machine.do("install", "gemini")
    hear(machine, "gemini", SERVER, machine.home)
    assert "never heard from here (in another project just now). Start" in details(machine)
    hear(machine, "gemini", SERVER, machine.root.parent / "other")
    assert agent(machine)["connected"]


@pytest.mark.parametrize("client", ["claude", "gemini"])
def test_a_new_worktree_is_told_how_to_get_its_hooks_until_they_are_heard(machine, client):
    commit(machine.root)
    machine.do("install", client, "--scope", "local", "--resume")
    hear(machine, client, HOOKS, machine.root)
    git(machine.root, "worktree", "add", "-q", other := machine.root.parent / "other")
    machine.root = other
    assert f"run `ridgeline install {client} --scope local --resume` here" in agent(machine)["hooks"]["remedy"]
    hear(machine, client, HOOKS, other)
    assert not agent(machine)["hooks"]["remedy"]


def test_changed_hooks_must_be_heard_again(machine):
    machine.do("install", "codex", "--hooks")
    for part in (SERVER, HOOKS):
        hear(machine, "codex", part)
    machine.do("install", "codex", "--hooks")
    machine.do("install", "codex", "--ridges", "--dry-run")
    assert agent(machine)["connected"]
    machine.do("install", "codex", "--ridges")
    assert agent(machine)["server"]["last_heard"] and "last_heard" not in agent(machine)["hooks"]


@pytest.mark.parametrize(
    ("old", "new", "part", "remedy"),
    [
        ('/ridgeline"', '/moved/ridgeline"', "server", "is gone; run `ridgeline install gemini --scope user` again"),
        ("/ridgeline-hook", "/moved/ridgeline-hook", "hooks", "is gone"),
        ('/state"', '/elsewhere"', "server", "another state folder"),
        ('"hooks": {', '"hooksConfig": {"enabled": false}, "hooks": {', "hooks", "switches all hooks off"),
        ('"hooks": {', '"hooks" {', "server", "cannot be read"),
        ('"mcpServers"', '"parked"', "server", "lack Ridgeline's MCP server"),
    ],
)
def test_a_fault_in_the_settings_outweighs_an_earlier_contact(machine, old, new, part, remedy):
    machine.do("install", "gemini", "--hooks")
    for each in (SERVER, HOOKS):
        hear(machine, "gemini", each)
    settings = machine.path("~/.gemini/settings.json")
    settings.write_text(settings.read_text().replace(old, new))
    assert remedy in agent(machine)[part]["remedy"]
    assert not agent(machine)["connected"]


def test_a_contact_makes_no_state_folder_and_stays_inside_one(tmp_path):
    home = tmp_path / "state"
    note_contact(str(home), "/project", "codex", HOOKS)
    assert not home.exists()
    home.mkdir()
    note_contact(str(home), "/project", "../my-agent", HOOKS)
    assert list(last_contacts(str(home), ["/project"], HOOKS)) == ["myagent"]
