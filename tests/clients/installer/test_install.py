"""What an install writes, and where."""

import json
import os
import re
import shutil
import subprocess
import sysconfig
import tomllib

import pytest

from ridgeline.clients.commands.install import CLIENTS
from ridgeline.clients.hooks.translation import neutral_event
from ridgeline.clients.installer.agents import AGENTS
from ridgeline.clients.installer.documents import JsonText
from ridgeline.clients.installer.entries import INSTRUCTIONS
from support.cli import RIDGELINE, ridgeline
from support.installs import commands
from support.trees import commit, git

HOOK_FILES = {
    "claude": ".claude/settings.local.json",
    "codex": "~/.codex/hooks.json",
    "gemini": "~/.gemini/settings.json",
}


def everything(client):
    return ["install", client, *(["--hooks"] if client in HOOK_FILES else [])]


def test_the_command_offers_every_agent():
    assert tuple(AGENTS) == CLIENTS


@pytest.mark.parametrize("scope", ["local", "user", "project"])
@pytest.mark.parametrize("client", CLIENTS)
def test_a_second_install_changes_nothing_and_uninstall_leaves_nothing(machine, client, scope):
    before = machine.snapshot()
    assert machine.do(*everything(client), "--scope", scope)["changed"]
    installed = {path: path.stat().st_ino for path in machine.snapshot()}
    again = machine.do(*everything(client), "--scope", scope)
    assert not again["changed"]
    assert {file["change"] for file in again["files"]} == {"unchanged"}
    assert {path: path.stat().st_ino for path in machine.snapshot()} == installed
    machine.do("uninstall", client)
    assert machine.snapshot() == before
    assert "Nothing to remove" in machine.run("uninstall", client).out


def test_each_agent_finds_the_server_under_its_own_key(machine, monkeypatch):
    monkeypatch.delenv("RIDGELINE_HOME")
    for client in CLIENTS:
        machine.do("install", client)
    found = {
        "claude": machine.load("~/.claude.json")["projects"][str(machine.root)]["mcpServers"],
        "codex": tomllib.loads(machine.path("~/.codex/config.toml").read_text())["mcp_servers"],
        "gemini": machine.load("~/.gemini/settings.json")["mcpServers"],
        "cursor": machine.load(".cursor/mcp.json")["mcpServers"],
        "vscode": machine.load(".vscode/mcp.json")["servers"],
    }
    for client, servers in found.items():
        entry = servers["ridgeline"]
        assert entry["command"] == RIDGELINE
        assert entry["args"] == (["mcp", "--root", str(machine.root)] if client in ("cursor", "vscode") else ["mcp"])
        assert "env" not in entry
    assert found["claude"]["ridgeline"]["alwaysLoad"] is True
    assert (found["gemini"]["ridgeline"]["timeout"], found["codex"]["ridgeline"]["startup_timeout_sec"]) == (60_000, 60)
    assert "RIDGELINE_HOME" in found["codex"]["ridgeline"]["env_vars"]
    for name in (".claude/rules/ridgeline.local.md", "~/.codex/AGENTS.md", "~/.gemini/GEMINI.md"):
        assert "`query`" in machine.path(name).read_text()
    assert not any(b"ridgeline-hook" in data for data in machine.snapshot().values() if data)


def test_agents_own_variables_move_their_files(machine, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.setenv(name, str(machine.home / name))
    written = [
        file["path"] for client in HOOK_FILES for file in machine.do("install", client, "--scope", "user")["files"]
    ]
    assert [os.path.relpath(path, machine.home) for path in written] == [
        "CLAUDE_CONFIG_DIR/.claude.json",
        "CLAUDE_CONFIG_DIR/rules/ridgeline.md",
        "CODEX_HOME/config.toml",
        "CODEX_HOME/AGENTS.md",
        "GEMINI_CLI_HOME/.gemini/settings.json",
        "GEMINI_CLI_HOME/.gemini/GEMINI.md",
    ]


def test_claude_code_keeps_reading_agents_md(machine):
    machine.put("AGENTS.md", "Rules.\n")
    for scope in ("local", "project"):
        machine.do("install", "claude", "--scope", scope)
    assert not list(machine.root.rglob("CLAUDE*.md"))


def test_codex_instructions_follow_the_override_file(machine):
    machine.do("install", "codex")
    override = machine.put("~/.codex/AGENTS.override.md", "Mine.\n")
    machine.do("install", "codex")
    assert "`query`" in override.read_text()
    assert not machine.path("~/.codex/AGENTS.md").exists()
    machine.do("uninstall", "codex")
    assert override.read_text() == "Mine.\n"


def test_claude_code_files_worktrees_and_subfolders_under_the_main_checkout(machine):
    main = machine.root
    commit(main)
    git(main, "worktree", "add", "-q", main.parent / "other")
    for root, arguments in (
        (main.parent / "other", []),
        (machine.put("web/a.js", "").parent, ["--root", str(main / "web")]),
    ):
        machine.root = root
        machine.do("install", "claude")
        ((key, project),) = machine.load("~/.claude.json")["projects"].items()
        assert (key, project["mcpServers"]["ridgeline"]["args"]) == (str(main), ["mcp", *arguments])


@pytest.mark.parametrize(
    ("client", "timeout", "events", "tools"),
    [
        (
            "claude",
            5,
            "SessionStart UserPromptSubmit PreToolUse PostToolUse PostToolUseFailure PreCompact Stop StopFailure "
            "SubagentStart SessionEnd",
            "Read Edit Write NotebookEdit Bash TodoWrite TaskCreate ExitPlanMode",
        ),
        (
            "codex",
            5,
            "SessionStart UserPromptSubmit PreToolUse PostToolUse PreCompact Stop SubagentStart SessionEnd",
            "Bash apply_patch update_plan",
        ),
        (
            "gemini",
            5000,
            "SessionStart BeforeAgent BeforeTool AfterTool AfterAgent PreCompress SessionEnd",
            "read_file replace write_file run_shell_command write_todos exit_plan_mode",
        ),
    ],
)
def test_hooks_cover_each_event_with_a_timeout_in_the_agents_unit(machine, client, timeout, events, tools):
    machine.do("install", client, "--hooks")
    hooks = machine.load(HOOK_FILES[client])["hooks"]
    assert list(hooks) == events.split()
    assert hooks.pop("SessionEnd")[0]["hooks"][0]["timeout"] == (3 if client == "codex" else timeout)
    assert {hook["timeout"] for (group,) in hooks.values() for hook in group["hooks"]} == {timeout}
    for event in events.split()[2:4]:
        matcher = hooks[event][0]["matcher"]
        assert all(re.fullmatch(matcher, tool) for tool in tools.split())
        assert not any(re.search(matcher, tool) for tool in ("mcp__other__query", "mcp_files_read_file", "Glob"))


@pytest.mark.parametrize("client", HOOK_FILES)
def test_the_hook_program_has_a_use_for_every_event_and_tool_that_is_wired(client):
    for event, matcher in AGENTS[client].events.items():
        for tool in re.findall(r"\b(?!mcp__)\w+", matcher or "none"):
            assert neutral_event(client, {"hook_event_name": event, "tool_name": tool, "trigger": tool, "cwd": "/"}), (
                event,
                tool,
            )


def test_claudes_hook_sees_our_own_tools_before_they_run(machine):
    machine.do("install", "claude", "--hooks")
    (group,) = machine.load(HOOK_FILES["claude"])["hooks"]["PreToolUse"]
    for tool in ("query", "read", "refs", "remember", "handoff"):
        assert f"mcp__ridgeline__{tool}" in group["matcher"].split("|")


def test_hook_options_are_set_kept_and_dropped(machine):
    def options(*args):
        machine.do("install", "claude", *args)
        (command,) = {each for listed in commands(machine.load(HOOK_FILES["claude"])).values() for each in listed}
        return re.findall(r" (--\w+)", command)

    assert options("--hooks") == []
    assert options("--ridges") == options() == ["--ridges"]
    assert options("--hooks", "--resume", "--enforce") == ["--resume", "--enforce"]
    assert options() == ["--resume", "--enforce"]
    assert machine.run("install", "claude", "--enforce").err.count("turns --resume off") == 1
    assert options() == ["--enforce"]
    assert not machine.do("install", "claude", "--no-hooks")["hooks"]
    assert not machine.path(HOOK_FILES["claude"]).exists()
    assert machine.load("~/.claude.json")["projects"]


@pytest.mark.parametrize("client", HOOK_FILES)
def test_the_hook_runs_from_any_folder_and_is_harmless_once_its_program_is_gone(machine, monkeypatch, tmp_path, client):
    programs = tmp_path / "it's my $bin (é)"
    programs.mkdir()
    for name in ("ridgeline", "ridgeline-hook"):
        (programs / name).write_text('#!/bin/sh\nread line; echo "$* $line $RIDGELINE_HOME"\n')
        (programs / name).chmod(0o755)
    monkeypatch.setattr(sysconfig, "get_path", lambda *_: str(programs))
    machine.do("install", client, "--resume")
    (command,) = commands(machine.load(HOOK_FILES[client]))["SessionStart"]

    def fire():
        done = subprocess.run(["/bin/sh", "-c", command], cwd="/", env={}, input="{}\n", capture_output=True, text=True)
        return done.returncode, done.stdout, done.stderr

    assert fire() == (0, f"{client} --resume {{}} {os.environ['RIDGELINE_HOME']}\n", "")
    (programs / "ridgeline-hook").write_text("#!/no/such/python\n")
    assert fire() == (0, "", "")
    shutil.rmtree(programs)
    assert fire() == (0, "", "")
    machine.do("uninstall", client)
    assert not machine.path(HOOK_FILES[client]).exists()


@pytest.mark.parametrize("client", CLIENTS)
def test_trust_is_told_and_never_granted(machine, client):
    report = machine.do(*everything(client))
    assert re.search("trust|switch ridgeline on", " ".join(report["next_steps"]))
    assert all(step in machine.run(*everything(client)).out for step in report["next_steps"])
    added = "".join(line for file in report["files"] for line in file["diff"].splitlines()[2:] if line.startswith("+"))
    added = added.replace(str(machine.root), "").replace(str(machine.home), "").replace(os.path.dirname(RIDGELINE), "")
    assert not re.search("(?i)trust|approv|allow|permission|enabled", added)


@pytest.mark.parametrize(
    ("client", "name", "content"),
    [
        ("claude", ".claude/settings.local.json", {"disableAllHooks": True}),
        ("codex", "~/.codex/config.toml", "[features]\nhooks = false\n"),
        ("gemini", "~/.gemini/settings.json", {"hooksConfig": {"enabled": False}}),
    ],
)
def test_a_setting_that_switches_hooks_off_is_named(machine, client, name, content):
    path = machine.put(name, content)
    assert not machine.do("install", client)["warnings"]
    (warning,) = machine.do("install", client, "--hooks")["warnings"]
    assert f"{path} switches all hooks off" in warning


def test_hooks_in_two_scopes_are_named(machine):
    machine.put(".claude/settings.json", "{broken")
    assert not machine.do("install", "claude", "--hooks", "--scope", "user")["warnings"]
    assert "has our hooks too" in machine.run("install", "claude", "--hooks").err
    quoted = {"type": "command", "command": "'/my tools/ridgeline-hook' claude"}
    machine.put("~/.claude/settings.json", {"hooks": {"Stop": [{"hooks": [quoted]}]}})
    assert "has our hooks too" in machine.run("install", "claude", "--hooks").err


def test_an_uninstall_names_the_other_projects_that_claude_code_has_us_in(machine):
    here, there = machine.root, machine.put("../there/a.py", "").parent.resolve()
    for machine.root in (there, here):
        machine.do("install", "claude")
    (warning,) = machine.do("uninstall", "claude")["warnings"]
    assert warning.startswith(f"{there} still has Ridgeline")
    machine.root = there
    assert not machine.do("uninstall", "claude")["warnings"]


@pytest.mark.parametrize(
    ("client", "name", "content"),
    [
        ("cursor", ".cursor/mcp.json", '{"mcpServers": {\n  "db": {"env": {"DB_KEY": "open sesame"}}\n}}'),
        ("codex", "~/.codex/config.toml", "[mcp_servers.db.env]\nDB_KEY = 'open sesame'\n"),
    ],
)
def test_a_diff_shows_our_variable_and_masks_those_of_other_servers(machine, client, name, content):
    machine.put(name, content)
    diff = machine.run("install", client, "--dry-run").out
    assert "DB_KEY" in diff and "sesame" not in diff and os.environ["RIDGELINE_HOME"] in diff


def test_requests_that_make_no_sense_are_refused(machine):
    assert "no hooks for Cursor" in machine.refuses("install", "cursor", "--hooks", code=2)
    assert "--resume needs hooks" in machine.refuses("install", "claude", "--resume", "--no-hooks", code=2)
    assert "'claude', 'codex'" in machine.refuses("install", "emacs", code=2)
    machine.root = machine.home
    assert "--scope user" in machine.refuses("install", "claude", code=1)


def test_the_real_command_installs_for_the_repository_it_is_run_in(machine):
    done = ridgeline("install", "vscode", "--json", cwd=machine.put("deep/a.py", "").parent)
    assert json.loads(done.stdout)["files"][-1]["path"] == str(machine.path(".vscode/mcp.json"))
    assert machine.load(".vscode/mcp.json")["servers"]["ridgeline"]["command"] == RIDGELINE


def test_opencode_gets_its_own_form_of_entry_and_keeps_its_other_instructions(machine):
    mine = '{\n  // mine\n  "instructions": ["style.md"],\n}\n'
    settings = machine.put("~/.config/opencode/opencode.jsonc", mine)
    machine.do("install", "opencode")
    found = JsonText(settings.read_text()).data
    entry = found["mcp"]["ridgeline"]
    assert (entry["type"], entry["command"]) == ("local", [RIDGELINE, "mcp"])
    assert entry["environment"] == {"RIDGELINE_HOME": os.environ["RIDGELINE_HOME"]}
    assert found["instructions"] == ["style.md", str(settings.with_name("ridgeline.md"))]
    assert not list(machine.home.rglob("AGENTS.md"))
    machine.do("uninstall", "opencode")
    assert list(settings.parent.iterdir()) == [settings]
    assert settings.read_text() == mine


def test_copilot_is_found_where_its_variable_says(machine, monkeypatch):
    monkeypatch.setenv("COPILOT_HOME", str(machine.home / "moved"))
    machine.do("install", "copilot")
    entry = machine.load("~/moved/mcp-config.json")["mcpServers"]["ridgeline"]
    assert (entry["command"], entry["args"], entry["tools"]) == (RIDGELINE, ["mcp"], ["*"])
    assert "ridgeline query" in machine.path("~/moved/copilot-instructions.md").read_text()


def test_print_gives_an_entry_to_paste_and_changes_nothing(machine):
    before = machine.snapshot()
    entry = json.loads(ridgeline("install", "--print", cwd=machine.root).stdout)["mcpServers"]["ridgeline"]
    assert (entry["command"], entry["args"]) == (RIDGELINE, ["mcp"])
    pinned = machine.do("install", "--print")
    assert pinned["mcpServers"]["ridgeline"]["args"] == ["mcp", "--root", str(machine.root)]
    assert "ridgeline query" in pinned["instructions"]
    assert tomllib.loads(machine.run("install", "codex", "--print").out)["mcp_servers"]["ridgeline"]["command"]
    assert "--dry-run" in machine.refuses("install", "claude", "--print", "--hooks", code=2)
    assert machine.snapshot() == before


def test_each_command_in_the_instructions_exists(machine):
    named = set(re.findall(r"`ridgeline ([a-z ]+)", "\n".join(INSTRUCTIONS)))
    assert {"query ", "read ", "refs ", "remember "} <= named
    for command in named:
        assert machine.run(*command.split(), "--help").code == 0


def test_what_an_earlier_release_installed_is_upgraded_in_place(machine):
    before = machine.snapshot()
    hook = {"type": "command", "command": "/old/ridgeline-hook codex --resume 2>/dev/null || true", "timeout": 5}
    machine.put("~/.codex/hooks.json", {"hooks": {"SessionStart": [{"hooks": [hook]}]}})
    machine.put("~/.codex/config.toml", '[mcp_servers.ridgeline]\ncommand = "/old/ridgeline"\nargs = ["mcp"]\n')
    machine.put("~/.codex/AGENTS.md", "<!-- ridgeline:start -->\nUse `query`.\n<!-- ridgeline:end -->\n")
    assert machine.do("install", "codex")["resume"]
    entry = tomllib.loads(machine.path("~/.codex/config.toml").read_text())["mcp_servers"]["ridgeline"]
    assert (entry["command"], entry["omit_tools_from"]) == (RIDGELINE, ["deferred"])
    assert "required" not in entry
    assert len(commands(machine.load("~/.codex/hooks.json"))["SessionStart"]) == 1
    assert "ridgeline refs" in machine.path("~/.codex/AGENTS.md").read_text()
    machine.do("uninstall", "codex")
    assert machine.snapshot() == before
