"""The MCP tools, called through a real server by the SDK's client."""

import json
import os
import re
import subprocess

import anyio
import pytest
from mcp import Client, StdioServerParameters

from ridgeline.clients.mcp.server import actor_of
from ridgeline.clients.mcp.tools import TOOLS, in_tool_terms
from ridgeline.daemon.outcome import Outcome
from ridgeline.daemon.server import launch
from ridgeline.layers.text.tokens import count_tokens
from support.cli import RIDGELINE
from support.daemons import eventually
from support.trees import git, repository, write

FILES = {
    "src/auth.py": "class Session:\n    def rotate(self):\n        return 'jeton renouvelé'\n",
    "src/views.py": "from auth import Session\n\n\ndef login():\n    Session().rotate()\n",
    "hr/pay.py": "def salary_of():\n    pass\n",
    "ridgeline.toml": "[tiers]\nprivate_sensitive = ['hr/**']\n",
}


@pytest.fixture
def root(tmp_path):
    return repository(tmp_path / "project", FILES)


def talk(root, calls, mode="auto"):
    """The tools, then each call's text and whether it is an error."""

    async def run():
        server = StdioServerParameters(command=RIDGELINE, args=["mcp"], cwd=root, env=dict(os.environ))
        async with Client(server, mode=mode) as client:
            tools = (await client.list_tools()).tools
            results = [await client.call_tool(name, arguments) for name, arguments in calls]
        assert all(result.structured_content is None and len(result.content) == 1 for result in results)
        return tools, [(result.content[0].text, result.is_error) for result in results]

    return anyio.run(run)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_each_tool_answers_in_both_handshakes(daemon, root, mode):
    daemon.ask("index", root)
    expected = [
        ("query", {"text": "rotate the session", "path": None}, "[1] src/auth.py:"),
        ("read", {"target": "src/auth.py#Session.rotate"}, "3         return 'jeton renouvelé'"),
        ("read", {"target": "src/views.py:4-4"}, "4 def login():"),
        ("read", {"target": "src/auth.py"}, "2-3 def rotate(self)"),
        ("read", {"targets": '["login", "Session.rotate"]', "why": "null"}, "Session().rotate()\n\nsrc/auth.py:2-3"),
        ("refs", {"name": "login, rotate", "context": "1", "all": "true", "root": root.as_uri()}, "== rotate"),
        ("read", {"target": "src"}, "views.py"),
        ("read", {"target": "login"}, "Session().rotate()"),
        ("refs", {"name": "Session.rotate"}, "src/views.py"),
        ("refs", {"name": "jeton ren", "literal": True, "path": "src/**"}, "src/auth.py"),
        ("remember", {"text": "Rotation is lazy", "cite": "src/auth.py#Session", "confirm": ""}, "remembered m"),
        ("remember", {"text": "Logins are rate limited", "share": True}, ".ridgeline/memories/"),
        ("read", {"target": "memory:"}, "Rotation is lazy"),
        ("query", {"text": "lazy rotation", "vault": "memory"}, "[1] memory:"),
        ("read", {"target": "auth.py#Session.rotat"}, "nearest match: "),
        ("refs", {"name": "Session.rotat"}, "nearest match: "),
        ("query", {"text": "zzqx"}, "refs (literal)"),
        ("refs", {"name": "login", "path": "nowhere/**"}, "call again without it"),
        ("handoff", {"constraints": "Keep the API", "nextActions": ["Rotate eagerly"]}, "wrote"),
        ("handoff", {"goal": "", "constraints": [], "claims": None}, "1. Rotate eagerly"),
    ]
    tools, results = talk(root, [call[:2] for call in expected], mode)
    for (_, _, wanted), (text, is_error) in zip(expected, results, strict=True):
        assert wanted in text and not is_error and len(text.encode()) <= 2048
    assert [tool.name for tool in tools] == ["query", "read", "refs", "remember", "handoff"]
    listed = [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools]
    assert count_tokens(json.dumps(listed)) <= 800
    for hints in (tool.annotations for tool in tools):  # `codex exec` cancels a call that may be destructive
        assert hints.read_only_hint or (hints.destructive_hint, hints.open_world_hint) == (False, False)


def test_bad_calls_get_one_line_and_only_a_worktree_may_be_named(root, tmp_path):
    git(root, "worktree", "add", "-q", tmp_path / "second")
    write(tmp_path / "second", {"fresh.py": "def only_in_second():\n    pass\n"})
    other = repository(tmp_path / "other", {"a.py": "def elsewhere():\n    pass\n"})
    refused = [
        ("query", {}, "text is required"),
        ("query", {"text": {"a": 7}}, "text must be a string"),
        ("query", {"text": "x", "round": 3}, "round"),
        ("query", {"text": "salary", "private": True, "terminal": True}, "no argument"),
        ("query", {"text": "elsewhere", "root": str(other)}, "not a worktree"),
        ("query", {"text": "elsewhere", "root": ".."}, "not a worktree"),
        ("read", {"target": "hr/pay.py"}, "PRIVATE_SENSITIVE"),
        ("read", {"target": "../other/a.py:1"}, "outside the project"),
        ("read", {"target": "warehouse"}, "no file or symbol"),
        ("refs", {}, "name is required"),
        ("remember", {"confirm": "m123456"}, "no memory"),
        ("handoff", {}, "there is no"),
    ]
    in_second = ("refs", {"name": "only_in_second", "root": str(tmp_path / "second" / "src")})
    _, results = talk(root, [*(call[:2] for call in refused), in_second, in_second, in_second])
    for (_, _, cause), (text, is_error) in zip(refused, results, strict=False):
        assert is_error and cause in text and "\n" not in text
        assert re.search(r"; next: (query|read|refs|remember|handoff) {", text)
    assert "fresh.py" in results[-1][0]


def test_stdout_holds_only_utf8_messages_and_closes_with_the_input(daemon, root, tmp_path):
    noisy = """
import os, sys
def banner(event, arguments):
    if event == "import" and arguments[0].endswith("server.launch") and "mcp" in sys.argv:
        print("a banner from Python")
        os.write(1, b"a banner from C\\n")
sys.addaudithook(banner)
"""
    site = write(tmp_path / "site", {"sitecustomize.py": noisy})
    environment = {**os.environ, "PYTHONPATH": str(site), "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    call = {"name": "read", "arguments": {"target": "src/auth.py:3"}}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([RIDGELINE, "mcp"], cwd=root, env=environment, **pipes) as server:
        for number, (method, params) in enumerate((("initialize", hello), ("tools/call", call))):
            server.stdin.write(
                json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode()
            )
            server.stdin.write(b'\n{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
            server.stdin.flush()
            reply = json.loads(server.stdout.readline().decode())
        assert "renouvelé" in reply["result"]["content"][0]["text"]
        eventually(lambda: launch.describe(daemon.home))
        rest, errors = server.communicate(timeout=30)  # it would hang if the daemon held a pipe
    assert (server.returncode, rest) == (0, b"") and b"from Python" in errors and b"from C" in errors
    assert launch.describe(daemon.home)


@pytest.mark.parametrize(
    ("tool", "sent", "meant"),
    [
        ("remember", {"text": "A", "key": "null", "cite": "None", "share": "false"}, {"text": "A", "share": False}),
        ("remember", {"text": "A", "key": "N/A", "cite": '["a.py", null]'}, {"text": "A", "cite": ["a.py"]}),
        (
            "handoff",
            {"constraints": "none", "next_actions": '["Go"]'},
            {"constraints": ["none"], "nextActions": ["Go"]},
        ),
        ("handoff", {"claims": ['{"text": "It works"}'], "traps": "[]"}, {"claims": [{"text": "It works"}]}),
        ("refs", {"name": "null", "path": "null"}, {"name": ["null"]}),
        ("refs", {"name": "null", "impact": 1}, {"impact": True}),
        ("refs", {"pattern": "[1]", "ignoreCase": "True"}, {"name": ["[1]"], "ignore_case": True}),
        (
            "refs",
            {"literal": "no such", "case_sensitive": 0},
            {"name": ["no such"], "literal": True, "ignore_case": True},
        ),
        ("read", {"file_path": "a.py", "offset": 10, "limit": "5"}, {"target": ["a.py:10-14"]}),
        ("read", {"path": "a.py", "startLine": 3, "end_line": 9, "why": "null"}, {"target": ["a.py:3-9"]}),
        ("read", {"target": "a.py", "lines": [3, 9]}, {"target": ["a.py:3-9"]}),
        ("read", {"symbols": "['f', 'g']", "path": "a.py"}, {"target": ["a.py#f", "a.py#g"]}),
        ("query", {"text": "tax", "max_results": 5}, {"text": "tax"}),
        ("query", {"query": 404, "path": ["a", "b"], "round": "null"}, {"text": "404", "path": ["a", "b"]}),
    ],
)
def test_arguments_are_taken_as_models_send_them(tool, sent, meant):
    assert TOOLS[tool].checked(sent) == meant


def test_advice_names_arguments_while_quoted_code_keeps_its_flags():
    reply = "3 run('refs --literal')\n9 of 12 left out (a.py 9); narrow with --path, or use --all"
    assert in_tool_terms(Outcome(reply)) == reply.replace("--path", "path").replace("use --all", "set all")
    assert in_tool_terms(Outcome("note: case counts without -i")) == "note: case counts without ignore_case"


@pytest.mark.parametrize(
    ("name", "actor"),
    [("claude-code", "claude"), ("gemini-cli-mcp-client", "gemini"), ("Zed Editor", "zededitor"), ("user", "agent")],
)
def test_an_agent_has_the_name_that_its_hooks_give_it(name, actor):
    assert actor_of(name) == actor


def test_the_first_reply_alone_brings_the_briefing(daemon, root):
    daemon.ask("memory", root, text="Never round prices", kind="constraint")
    _, replies = talk(root, [("read", {"target": "src/auth.py"})] * 2)
    assert ['- Rule: "Never round prices"' in text for text, _ in replies] == [True, False]
