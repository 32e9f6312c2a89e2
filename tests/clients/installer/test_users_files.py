"""The user's settings survive an install, an upgrade and an uninstall, or the command refuses."""

import json
import os
import stat
import subprocess
import tomllib

import pytest

from ridgeline.clients.installer import files, plan
from ridgeline.clients.installer.agents import AGENTS
from ridgeline.vaults.errors import RefusedError
from support.cli import RIDGELINE
from support.installs import OTHER_HOOK, commands

GEMINI, CODEX, NOTES = "~/.gemini/settings.json", "~/.codex/config.toml", "~/.gemini/GEMINI.md"
COMMENTED = """// mine
{
\t"theme": "café", /* a } in a comment */
\t"mcpServers": {
\t\t"docs": {"url": "https://example.invalid/a//b"} // keep
\t},
\t"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "other-tool start"}]}]}
\t// last
}
"""


@pytest.mark.parametrize(
    ("client", "name"),
    [("claude", ".claude/settings.local.json"), ("codex", "~/.codex/hooks.json"), ("gemini", GEMINI)],
)
def test_another_tools_hook_and_unknown_keys_survive(machine, client, name):
    machine.put(name, {"unknown": {"a": [1.5, None]}, "hooks": {"SessionStart": [OTHER_HOOK], "Future": [OTHER_HOOK]}})
    before = machine.snapshot()
    for options in (["--hooks"], ["--hooks", "--enforce"]):
        machine.do("install", client, *options)
        settings = machine.load(name)
        assert settings["unknown"] == {"a": [1.5, None]}
        assert settings["hooks"]["SessionStart"][0] == settings["hooks"]["Future"][0] == OTHER_HOOK
        assert len(settings["hooks"]["SessionStart"]) == 2
    machine.do("uninstall", client)
    assert machine.snapshot() == before


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (GEMINI, COMMENTED),
        (GEMINI, b"\xef\xbb\xbf" + COMMENTED.replace("\n", "\r\n").encode()),
        (GEMINI, COMMENTED.encode("cp1252")),
        (GEMINI, '{"a":1,"mcpServers":{"b":{}}}'),
        (GEMINI, '{\n    "a": 1e400,\n    "b": NaN,\n}\n'),
        (GEMINI, '{\n  "mcpServers": {},\n  "hooks": {\n    "AfterAgent": []\n  }\n}\n'),
        (GEMINI, '{\n  "mcpServers": {\n    // none yet\n  }\n}'),
        (GEMINI, "{}"),
        (CODEX, '# mine\nmodel = "x"  # why\n\n[mcp_servers.docs]\ncommand = "docs"\n\n[tui]\na = 1\n# last'),
        (CODEX, 'text = """\r\n[mcp_servers.ridgeline]\r\n"""\r\n'),
        (CODEX, "[mcp_servers]\n"),
        (CODEX, 'mcp_servers.docs.command = "docs"\nlimit = nan\n'),
        (CODEX, ""),
        (NOTES, "# Mine\r\n\r\nNo final newline"),
        (NOTES, "Blank lines follow.\n\n\n"),
        (NOTES, b"caf\xe9\n"),
        (NOTES, ""),
    ],
)
def test_a_file_comes_back_byte_for_byte(machine, name, content):
    path = machine.put(name, content)
    client, before = "codex" if name == CODEX else "gemini", machine.snapshot()
    machine.do("install", client, "--hooks")
    installed = path.read_bytes()
    assert b"ridgeline" in installed
    rest = iter(installed)
    assert all(byte in rest for byte in before[path]), "an install only adds"
    assert installed.count(b"\r\n") in (0, installed.count(b"\n"))
    assert not machine.do("install", client, "--hooks")["changed"]
    machine.do("uninstall", client)
    assert machine.snapshot() == before


def test_an_inline_table_of_servers_is_edited_too(machine):
    path = machine.put(CODEX, 'mcp_servers = { docs = { command = "docs" } } # mine\n')
    machine.do("install", "codex")
    assert list(tomllib.loads(path.read_text())["mcp_servers"]) == ["docs", "ridgeline"]
    machine.do("uninstall", "codex")
    assert tomllib.loads(path.read_text()) == {"mcp_servers": {"docs": {"command": "docs"}}}
    assert "# mine" in path.read_text()


def test_what_the_user_adds_after_an_install_survives(machine):
    machine.do("install", "codex", "--hooks")
    later = '# about my project\n[projects."/p"]\ntrust_level = "trusted"\n'
    machine.put(
        CODEX, machine.path(CODEX).read_text() + "\n[mcp_servers.ridgeline.tools.query]\nx = [\n 1,\n]\n" + later
    )
    machine.put("~/.codex/AGENTS.md", "Above.\n" + machine.path("~/.codex/AGENTS.md").read_text() + "Below.\n")
    hooks = machine.load("~/.codex/hooks.json")
    own = {"type": "command", "command": "ridgeline-hook codex | tee my.log"}
    hooks["hooks"]["Stop"][0]["hooks"].append(own)
    machine.put("~/.codex/hooks.json", hooks)
    assert not machine.do("install", "codex", "--hooks")["changed"]
    machine.do("uninstall", "codex")
    assert machine.path(CODEX).read_text() == later
    assert machine.path("~/.codex/AGENTS.md").read_text() == "Above.\nBelow.\n"
    assert machine.load("~/.codex/hooks.json") == {"hooks": {"Stop": [{"hooks": [own]}]}}


def test_an_upgrade_mends_our_entries_where_they_stand(machine):
    old = {"hooks": [{"type": "command", "command": "/old/ridgeline-hook gemini --resume", "timeout": 2}]}
    server = {"command": "/old/ridgeline", "args": ["mcp"], "timeout": 9, "env": {"A": "b"}}
    machine.put(
        GEMINI, {"mcpServers": {"ridgeline": server}, "hooks": {"SessionStart": [old, OTHER_HOOK, old], "Gone": [old]}}
    )
    machine.put(NOTES, "A\n<!--Ridgeline:Start--> \nold words\n<!-- ridgeline:end -->\nB\n")
    assert machine.do("install", "gemini")["resume"]
    settings = machine.load(GEMINI)
    environment = {"A": "b", "RIDGELINE_HOME": os.environ["RIDGELINE_HOME"]}
    assert settings["mcpServers"]["ridgeline"] == server | {"command": RIDGELINE, "env": environment}
    ours, theirs = commands(settings)["SessionStart"]
    assert f"{RIDGELINE}-hook gemini --resume" in ours
    assert theirs == "other-tool start"
    assert settings["hooks"]["SessionStart"][0]["hooks"][0]["timeout"] == 5000
    assert "Gone" not in settings["hooks"]
    notes = machine.path(NOTES).read_text()
    assert notes.startswith("A\n<!-- ridgeline:start -->\n## ") and notes.endswith("-->\nB\n")
    assert "old words" not in notes


def test_an_upgrade_mends_a_toml_entry(machine, monkeypatch):
    text = '[mcp_servers.ridgeline] # ours\r\ncommand = "/old/ridgeline"\r\n'
    text += 'env.RIDGELINE_HOME = "/old"\r\n\r\n# next\r\n[tui]\r\n'
    path = machine.put(CODEX, text)
    monkeypatch.delenv("RIDGELINE_HOME")
    machine.do("install", "codex")
    entry = tomllib.loads(path.read_text())["mcp_servers"]["ridgeline"]
    assert (entry["command"], entry["args"], entry.get("env")) == (RIDGELINE, ["mcp"], None)
    assert b"# ours\r\n" in path.read_bytes() and b"# next\r\n" in path.read_bytes()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (GEMINI, '{\n  "a": 1\n  "b": 2\n}', "line 3"),
        (GEMINI, '{"a": 1} /* never closed', "not valid JSON"),
        (GEMINI, "{,}", "not valid JSON"),
        (GEMINI, "{“a”: 1}", "straight double"),
        (GEMINI, '{\u00a0"a": 1}', "U+00A0"),
        (GEMINI, "[]", "JSON object"),
        (GEMINI, '{"mcpServers": []}', "`mcpServers` is not a table"),
        (GEMINI, '{"hooks": {"AfterAgent": {}}}', "`hooks.AfterAgent` is not a list"),
        (GEMINI, '{"hooks": {}, "hooks": {}}', "given twice"),
        (GEMINI, '{"mcpServers": {"ridgeline": {"command": "maps"}}}', "another program"),
        (GEMINI, "{}".encode("utf-16"), "save it as UTF-8"),
        pytest.param(GEMINI, '{"a":' * 100_000, "nested too deeply", id="deep"),
        (CODEX, "[mcp_servers\n", "line 1"),
        (CODEX, 'a = 1\r\nb =\u00a0"x"\r\n', "U+00A0"),
        (CODEX, "a = 1\rb = 2\r", "line ends"),
        (CODEX, "mcp_servers = 3\n", "is not a table"),
        (NOTES, "<!-- ridgeline:start -->\nMy own words.\n", "not in pairs"),
        ("~/.gemini", "a file", "where a folder is needed"),
    ],
)
def test_a_file_that_cannot_be_edited_stops_the_whole_install(machine, name, content, cause):
    path = machine.put(name, content)
    message = machine.refuses("install", "codex" if name == CODEX else "gemini", "--hooks", code=2)
    assert str(path) in message and cause in message


def test_uninstall_minds_a_broken_file_only_if_we_are_in_it(machine):
    machine.put(".gemini/settings.json", "{broken")
    machine.put(GEMINI, {"mcpServers": {"ridgeline": {"command": "maps"}}})
    assert not machine.do("uninstall", "gemini")["changed"]
    machine.put(GEMINI, '{"mcpServers": {"ridgeline": ')
    assert "not valid JSON" in machine.refuses("uninstall", "gemini", code=2)


def test_comments_that_the_agent_cannot_read_are_kept_and_named(machine):
    path = machine.put(".claude/settings.local.json", COMMENTED)
    assert "may not read" in machine.run("install", "claude", "--hooks").err
    assert "// keep" in path.read_text()


def test_a_link_stays_a_link_and_the_mode_stays(machine):
    target = machine.put("~/dotfiles/gemini.json", {"a": 1})
    target.chmod(0o664)
    machine.path("~/.gemini").mkdir()
    machine.path(GEMINI).symlink_to("../dotfiles/gemini.json")
    machine.do("install", "gemini")
    assert machine.path(GEMINI).is_symlink()
    assert list(json.loads(target.read_text())) == ["a", "mcpServers"]
    assert stat.S_IMODE(target.stat().st_mode) == 0o664
    target.chmod(0o444)
    assert "read-only" in machine.refuses("uninstall", "gemini", code=1)
    target.unlink()
    assert "which is missing" in machine.refuses("install", "gemini", code=2)


def test_a_new_file_that_will_hold_logins_is_private(machine):
    machine.do("install", "claude")
    assert stat.S_IMODE(machine.path("~/.claude.json").stat().st_mode) == 0o600


def test_a_pipe_or_a_huge_file_is_refused_unread(machine):
    os.mkfifo(machine.path("~/.claude.json"))
    assert "not a regular file" in machine.run("install", "claude").err
    os.truncate(machine.put(GEMINI, ""), files.MAX_BYTES + 1)
    assert "over the limit" in machine.run("install", "gemini").err


@pytest.mark.parametrize("command", [["install", "gemini", "--hooks"], ["uninstall", "gemini"]])
def test_a_dry_run_shows_the_real_diff_and_writes_nothing(machine, tmp_path, command):
    padding = {f"key {number}": number for number in range(200)}
    machine.put(GEMINI, {"first": padding, "mcpServers": {"docs": {}}, "last": padding})
    machine.put(NOTES, "Mine\r\nwith no end")
    if command[0] == "uninstall":
        machine.do("install", "gemini", "--hooks")
    before, state = machine.snapshot(), sorted(machine.home.rglob("*"))
    diff = machine.run(*command, "--dry-run").out
    assert machine.do(*command, "--dry-run")["dry_run"]
    assert (machine.snapshot(), sorted(machine.home.rglob("*"))) == (before, state)
    machine.do(*command)
    strip = f"-p{len(machine.home.parts)}"
    undone = subprocess.run(["git", "apply", "-Rv", strip], cwd=machine.home, input=diff.encode(), capture_output=True)
    assert undone.returncode == 0 and b"offset" not in undone.stderr, undone.stderr
    assert machine.snapshot() == before


def test_a_diff_shows_no_secret_and_no_terminal_escape(machine):
    token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    path = machine.put(
        GEMINI, f'{{\n  "mcpServers": {{\n    "hub": {{"env": {{"KEY": "{token}"}}}} // \x1b[2J\n  }}\n}}'
    )
    diff = machine.run("install", "gemini", "--dry-run").out
    assert '"hub"' in diff and token not in diff and "\x1b" not in diff
    assert token not in machine.run("install", "gemini", "--json").out
    assert token in path.read_text()


def test_a_write_by_the_running_agent_is_not_lost(machine):
    def racing(writes):
        def make_plan():
            made = plan.plan_install(AGENTS["claude"], machine.root, None, None, ())
            if writes:
                machine.put("~/.claude.json", {"starts": writes.pop()})
            return made

        return make_plan

    with pytest.raises(RefusedError, match="keeps rewriting"):
        plan.carry_out(racing([1, 2, 3]))
    assert not machine.path(".claude").exists()
    plan.carry_out(racing([7]))
    assert machine.load("~/.claude.json")["starts"] == 7
    assert machine.load("~/.claude.json")["projects"]
