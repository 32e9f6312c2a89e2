"""The MCP server on the wire: its handshakes, its errors, what it imports, and the roots that it follows."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

import anyio
import pytest
from mcp import Client, StdioServerParameters, types
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from ridgeline.clients.mcp.server import ENVELOPE_VERSIONS, HANDSHAKE_VERSIONS
from ridgeline.vaults.contacts import SERVER, last_contacts
from ridgeline.vaults.home import state_folder
from support.cli import RIDGELINE
from support.daemons import eventually, is_gone
from support.trees import git, repository, write

WHERE = {"name": "read", "arguments": {"target": "where.txt:1"}}


@pytest.fixture
def main(tmp_path):
    return repository(tmp_path / "main", {"where.txt": "main\n", "web/where.txt": "web of main\n"})


@pytest.fixture
def worktree(main):
    folder = main / ".claude" / "worktrees" / "é 100%"
    git(main, "worktree", "add", "-q", "-b", "side", folder)
    return write(folder, {"where.txt": "worktree\n", "web/where.txt": "web of worktree\n"})


@pytest.fixture
def other(tmp_path):
    return repository(tmp_path / "other", {"where.txt": "other\n"})


class Wire:
    def __init__(self, process):
        self.process = process

    def send(self, **message):
        self.send_line(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def send_line(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, method, **params):
        self.send(id=1, method=method, params=params)
        return self.receive()

    def initialize(self, version="2025-11-25", **capabilities):
        client = {"name": "codex-mcp-client", "version": "1"}
        return self.ask("initialize", protocolVersion=version, capabilities=capabilities, clientInfo=client)["result"]

    def where(self):
        return place_in(self.ask("tools/call", **WHERE)["result"]["content"][0]["text"])


def place_in(text):
    return text.splitlines()[-1].removeprefix("1 ")


@contextmanager
def wire(cwd, *options):
    with subprocess.Popen([RIDGELINE, "mcp", *options], cwd=cwd, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        yield Wire(run)
        assert (run.communicate(timeout=30)[0], run.returncode) == (b"", 0)


def places_seen(cwd, options, mode, roots_for_each_call, **arguments):
    """Where the server reads while the SDK's client changes its roots without notice."""
    current = []

    async def list_roots(_context):
        return types.ListRootsResult(roots=[types.Root(uri=folder.as_uri()) for folder in current])

    async def run():
        server = StdioServerParameters(command=RIDGELINE, args=["mcp", *options], cwd=cwd, env=dict(os.environ))
        places = []
        async with Client(server, mode=mode, list_roots_callback=list_roots) as client:
            for roots in roots_for_each_call:
                current[:] = roots
                result = await client.call_tool("read", WHERE["arguments"] | arguments)
                places.append(place_in(result.content[0].text))
        return places

    return anyio.run(run)


def test_a_server_that_starts_in_its_plugins_folder_serves_the_clients(main, tmp_path, monkeypatch):
    (plugin := tmp_path / "plugin").mkdir()
    monkeypatch.setenv("PLUGIN_ROOT", str(plugin))
    monkeypatch.chdir(main)
    assert places_seen(plugin, [], "legacy", [[]]) == ["main"]


def test_it_speaks_every_version_that_the_sdk_does(main):
    assert (HANDSHAKE_VERSIONS, ENVELOPE_VERSIONS) == (HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS)
    with wire(main) as server:
        for version in HANDSHAKE_VERSIONS:
            assert types.InitializeResult.model_validate(server.initialize(version)).protocol_version == version
        assert server.initialize("2099-01-01")["protocolVersion"] == HANDSHAKE_VERSIONS[-1]
        error = server.ask("tools/list", _meta={types.PROTOCOL_VERSION_META_KEY: "2099-01-01"})["error"]
        assert (error["code"], error["data"]["supported"]) == (types.UNSUPPORTED_PROTOCOL_VERSION, ["2026-07-28"])


def test_an_id_may_be_used_again_as_soon_as_it_is_answered(main):
    with wire(main) as server:
        for _ in range(300):
            assert server.ask("tools/call", name="shell")["error"]["code"] == types.INVALID_PARAMS


def test_a_bad_message_gets_a_protocol_error_and_the_next_is_served(main):
    bad_lines = {
        b"\xff{": types.PARSE_ERROR,
        b"[" * 100_000: types.PARSE_ERROR,
        b"[]": types.INVALID_REQUEST,
        b'{"id": 1, "method": 7}': types.INVALID_REQUEST,
        b'{"id": [1], "method": "ping"}': types.INVALID_REQUEST,
        b'{"id": 1, "method": "ping", "params": [1]}': types.INVALID_REQUEST,
        b'"' + b"x" * 17_000_000: types.INVALID_REQUEST,
        b'{"id": 1, "method": "resources/list"}': types.METHOD_NOT_FOUND,
        b'{"id": 1, "method": "tools/call", "params": {"name": "shell"}}': types.INVALID_PARAMS,
        b'{"id": 1, "method": "tools/call", "params": {"name": "read", "arguments": 3}}': types.INVALID_PARAMS,
    }
    with wire(main) as server:
        server.initialize()
        for line, code in bad_lines.items():
            server.send_line(line)
            assert server.receive()["error"]["code"] == code
        server.send(method="notifications/unheard_of")
        server.send(id="never asked", result={})
        assert server.ask("ping") == {"jsonrpc": "2.0", "id": 1, "result": {}}
        assert server.where() == "main"


def test_the_tools_are_listed_with_the_standard_library_alone(main):
    lines = '{"id": 1, "method": "initialize", "params": {}}\n{"id": 2, "method": "tools/list"}\n'
    command = [sys.executable, "-X", "importtime", RIDGELINE, "mcp", "--root", main]
    done = subprocess.run(command, input=lines, capture_output=True, text=True, check=True)
    imported = [line.rpartition("|")[2].strip() for line in done.stderr.splitlines()]
    ours_and_later = imported[imported.index("ridgeline.clients") :]
    assert {name.partition(".")[0] for name in ours_and_later} - sys.stdlib_module_names == {"ridgeline"}
    assert len(json.loads(done.stdout.splitlines()[1])["result"]["tools"]) == 5


def test_a_call_is_answered_though_the_input_has_ended(main):
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": WHERE})
    done = subprocess.run([RIDGELINE, "mcp"], cwd=main, input=line, capture_output=True, text=True, check=True)
    assert place_in(json.loads(done.stdout)["result"]["content"][0]["text"]) == "main"


def test_a_waiting_call_holds_up_nothing_and_once_cancelled_gets_no_answer(main):
    with wire(main) as server:
        server.initialize(roots={})
        question = server.ask("tools/call", **WHERE)
        assert question["method"] == "roots/list"
        server.send(method="notifications/cancelled", params={"requestId": 1})
        server.send(id=2, method="ping")
        assert server.receive()["id"] == 2
        server.send(id=question["id"], error={"code": types.METHOD_NOT_FOUND, "message": "no roots after all"})
        server.send(id=3, method="tools/call", params=WHERE)
        server.send(id=server.receive()["id"], result={"roots": [{"uri": "https://example.com/"}, 7]})
        assert server.receive()["id"] == 3


def test_a_client_that_never_gives_its_roots_is_asked_once(main):
    with wire(main) as server:
        server.initialize(roots={})
        assert server.ask("tools/call", **WHERE)["method"] == "roots/list"
        assert server.receive()["id"] == 1
        assert server.where() == "main"


def test_it_outlives_the_daemon_and_is_noted_as_heard_from(daemon, main):
    with wire(main) as server:
        server.initialize()
        server.send(method="notifications/initialized")
        assert server.where() == "main"
        first = daemon.process()
        first.kill()
        eventually(lambda: is_gone(first))
        assert server.where() == "main" and daemon.process() != first
    assert list(last_contacts(state_folder(), [str(main)], SERVER)) == ["codex"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_it_follows_the_roots_into_a_worktree_and_out_again(main, worktree, other, mode):
    moves = [[main], [worktree, main], [main / "web"], [other, main], [other], [main / "gone"]]
    assert places_seen(main, [], mode, moves) == ["main", "worktree", "main", "main", "other", "main"]


def test_a_given_root_moves_only_with_a_client_that_began_in_its_checkout(main, worktree, other):
    moves = [[main], [worktree], [other]]
    assert places_seen(main, ["--root", "web"], "legacy", moves) == ["web of main", "web of worktree", "web of main"]
    assert places_seen(main, ["--root", str(worktree)], "legacy", moves) == ["worktree"] * 3


def test_a_call_may_name_another_of_the_clients_roots(main, other):
    named, refused = places_seen(main, [], "legacy", [[main, other], [main]], root=str(other))
    assert named == "other" and "not a worktree" in refused


def test_a_root_that_the_client_did_not_expand_gives_way_to_its_roots_or_folder(main, other):
    assert places_seen(main, ["--root", "${workspaceFolder}"], "legacy", [[], [other]]) == ["main", "other"]


def test_a_batch_is_answered_as_one_in_the_version_that_has_them(main):
    batch = [{"id": 1, "method": "tools/call", "params": WHERE}, {"method": "note"}, {"id": 2, "method": "ping"}, 7]
    with wire(main) as server:
        server.initialize("2025-03-26")
        server.send_line(json.dumps(batch).encode())
        assert {each.get("id", "none") for each in server.receive()} == {1, 2, "none"}
        server.initialize("2025-06-18")
        server.send_line(json.dumps(batch).encode())
        assert server.receive().keys() == {"jsonrpc", "error"}


def test_a_stateless_request_owes_nothing_to_an_earlier_one(main, other):
    def call(server, capabilities, **more):
        meta = {types.PROTOCOL_VERSION_META_KEY: "2026-07-28", types.CLIENT_CAPABILITIES_META_KEY: capabilities}
        return server.ask("tools/call", **WHERE, _meta=meta, **more)

    def place(reply):
        return place_in(reply["result"]["content"][0]["text"])

    with wire(main) as server:
        assert (
            place(call(server, {"roots": {}}, inputResponses={"roots": {"roots": [{"uri": other.as_uri()}]}}))
            == "other"
        )
        assert place(call(server, {})) == "main"
        assert call(server, None)["error"]["code"] == types.INVALID_PARAMS
    with wire(main, "--root", str(main)) as server:
        assert place(call(server, {"roots": {}})) == "main"


def test_late_roots_are_noted_and_count_from_the_next_call(main, other):
    with wire(main) as server:
        server.initialize(roots={})
        question = server.ask("tools/call", **WHERE)
        assert server.receive()["result"]["content"][0]["text"].startswith("note: the client did not give its roots")
        server.send(id=question["id"], result={"roots": [{"uri": other.as_uri()}]})
        server.send(id=server.ask("tools/call", **WHERE)["id"], error={"code": -1, "message": "busy"})
        assert place_in(server.receive()["result"]["content"][0]["text"]) == "other"
