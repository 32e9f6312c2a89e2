"""The MCP server that `ridgeline mcp` runs over standard input and output.

Codex gives a server one second to list its tools, and importing the official SDK takes that long. So this speaks the
little of the protocol that a server of tools needs, and the tests hold it to the SDK's client.
"""

import os
import sys
import threading
from contextlib import closing
from typing import Any, BinaryIO

from ...daemon.outcome import Outcome
from ...vaults.contacts import SERVER, note_contact
from ...vaults.errors import RidgelineError
from ...vaults.home import VERSION, is_set, state_folder
from ..terminal import at_terminal, warn
from ..transport import ServiceClient
from .rpc import ErrorCode, Json, Peer, ProtocolError, Question, Request
from .tools import INSTRUCTIONS, TOOLS, Tool, in_tool_terms
from .workspace import Workspace

HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
"""In these the client names itself once, in `initialize`."""
ENVELOPE_VERSIONS = ("2026-07-28",)
"""In these it names itself in the `_meta` of each request."""
_BATCH_VERSION = "2025-03-26"
"""The only one in which messages may come in batches."""

_META = "io.modelcontextprotocol/"
_IDENTITY = {"name": "ridgeline", "version": VERSION}
_OFFER = {"capabilities": {"tools": {"listChanged": False}}, "instructions": INSTRUCTIONS}
_NOT_CACHED = {"cacheScope": "private", "ttlMs": 0}
_HOOKED_CLIENTS = ("claude", "codex", "gemini")
_PATIENCE_SECONDS = 2.0
"""With the daemon's start and the answer itself, a call during a first index takes under 5 s."""
_ROOTS_SECONDS = 2.0
_FINISH_SECONDS = 10.0


def serve(root: str | None, *, daemon: bool) -> int:
    """Serves one agent until its input ends, and returns the exit code."""
    if at_terminal():
        warn("this waits for an agent on stdin; `ridgeline install CLIENT` connects one, and Ctrl-D ends it")
    workspace = Workspace(root)
    peer = Peer(*_take_standard_streams())
    with closing(ServiceClient(daemon=daemon)) as transport:
        session = _Session(peer, workspace, transport)
        for request in peer.requests():
            session.receive(request)
        peer.finish(_FINISH_SECONDS)
    return 0


def _take_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Keeps the client's pipes for messages alone. From here on, whatever is printed goes to stderr."""
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    sys.stdout.flush()
    return incoming, outgoing


class _Session:
    """Answers one client's requests, and turns its tool calls into requests to the service."""

    def __init__(self, peer: Peer, workspace: Workspace, transport: ServiceClient) -> None:
        self._peer = peer
        self._workspace = workspace
        self._transport = transport
        self._conversation = f"mcp-{os.urandom(8).hex()}"
        self._actor = actor_of("")
        self._has_roots = False
        self._is_warm = False
        self._briefed: set[str] = set()
        self._roots_question: Question | None = None
        self._asking_for_roots = threading.Lock()

    def receive(self, request: Request) -> None:
        """Acts on one request or notification."""
        if request.id is None:
            if request.method == "notifications/cancelled":
                self._peer.cancel(request.params.get("requestId"))
            elif request.method == "notifications/initialized":
                self._warm_up_once(ask_for_roots=True)
        elif request.method == "tools/call":
            self._peer.answer_in_thread(request, self._result)
        else:
            self._peer.answer(request, self._result)
            if _has_envelope(request):
                self._warm_up_once(ask_for_roots=False)

    def _result(self, request: Request) -> Json:
        if _has_envelope(request):
            signature = {f"{_META}serverInfo": _IDENTITY}
            return {"resultType": "complete", **self._result_with_envelope(request), "_meta": signature}
        match request.method:
            case "initialize":
                wanted = request.params.get("protocolVersion")
                self._meet(request.params.get("clientInfo"))
                self._has_roots = _offers_roots(request.params.get("capabilities"))
                version = wanted if wanted in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[-1]
                self._peer.takes_batches = version == _BATCH_VERSION
                return {"protocolVersion": version, "serverInfo": _IDENTITY, **_OFFER}
            case "ping":
                return {}
            case "tools/list":
                return _tool_list()
            case "tools/call":
                tool, arguments = _called_tool(request)
                is_sure = self._ask_for_roots()
                return self._call(tool, arguments, self._workspace, is_sure=is_sure)
        raise _unknown_method(request)

    def _result_with_envelope(self, request: Request) -> Json:
        envelope = request.params["_meta"]
        wanted = envelope[f"{_META}protocolVersion"]
        if wanted not in ENVELOPE_VERSIONS:
            versions = {"supported": ENVELOPE_VERSIONS, "requested": wanted}
            raise ProtocolError(ErrorCode.UNSUPPORTED_VERSION, "this version of the protocol is unknown", versions)
        if not isinstance(capabilities := envelope.get(f"{_META}clientCapabilities"), dict):
            raise ProtocolError(ErrorCode.INVALID_PARAMS, f"_meta must have {_META}clientCapabilities")
        self._meet(envelope.get(f"{_META}clientInfo"))
        match request.method:
            case "server/discover":
                return {"supportedVersions": ENVELOPE_VERSIONS, **_OFFER, **_NOT_CACHED}
            case "tools/list":
                return _tool_list() | _NOT_CACHED
            case "tools/call":
                tool, arguments = _called_tool(request)
                responses = request.params.get("inputResponses")
                if isinstance(responses, dict):  # these roots hold for this request alone
                    listing = responses.get("roots")
                    is_sure = isinstance(listing, dict) and "roots" in listing
                    return self._call(tool, arguments, self._workspace.following(listing), is_sure=is_sure)
                # A client that fails to give its roots fails the call, so it is asked only if they can matter.
                if _offers_roots(capabilities) and self._workspace.depends_on_roots():
                    return {"resultType": "input_required", "inputRequests": {"roots": {"method": "roots/list"}}}
                return self._call(tool, arguments, self._workspace, is_sure=True)
        raise _unknown_method(request)

    def _meet(self, client: Any) -> None:
        """Takes the client's name, and notes for `status` that it is connected."""
        if isinstance(client, dict):
            self._actor = actor_of(str(client.get("name", "")))
        note_contact(state_folder(), str(self._workspace.project()), self._actor, SERVER)

    def _ask_for_roots(self) -> bool:
        """Asks where the client works now. Claude Code enters a worktree without notice, so each call asks anew.

        False if the answer is late. It then counts from the next call on, and is not waited for again.
        """
        with self._asking_for_roots:
            if not self._has_roots or not self._workspace.depends_on_roots():
                return True
            if earlier := self._roots_question:
                if not earlier.answered.is_set():
                    return False
                self._workspace = self._workspace.following(earlier.result)
            question = self._roots_question = self._peer.ask("roots/list")
            is_answered = question.answered.wait(_ROOTS_SECONDS)
            self._workspace = self._workspace.following(question.result)
            return is_answered

    def _warm_up_once(self, *, ask_for_roots: bool) -> None:
        """Starts the daemon and loads the index, if there is one, while the agent is still thinking."""

        def warm_up() -> None:
            if ask_for_roots:
                self._ask_for_roots()
            root = str(self._workspace.project())
            note_contact(state_folder(), root, self._actor, SERVER)
            self._transport.call("event", {"root": root, "kind": "wake"})

        if not self._is_warm:
            self._is_warm = True
            threading.Thread(target=warm_up, daemon=True).start()

    def _call(self, tool: Tool, arguments: Json, workspace: Workspace, *, is_sure: bool) -> Json:
        """Runs a tool. Unless it `is_sure` of the client's roots, the reply says which project it is about."""
        root = ""
        try:
            given = tool.checked(arguments)
            root = str(folder := workspace.folder_for(given.pop("root", "")))
            shared = {
                "root": root,
                "cwd": workspace.current_folder(folder),
                "format": "text",
                "actor": self._actor,
                "conversation": self._conversation,
                "patience": _PATIENCE_SECONDS,
            }
            outcome = tool.run(lambda channel, /, **fields: self._transport.call(channel, fields | shared), given)
            note_contact(state_folder(), root, self._actor, SERVER)
        except RidgelineError as error:
            from ...layers.text.display import one_line

            outcome = Outcome(code=error.exit_code, error=one_line(str(error)))
        text = in_tool_terms(outcome) + (f"; next: {tool.next_call}" if outcome.error else "")
        if root and not is_sure:
            text = f"note: the client did not give its roots in time, so this is about {root}\n{text}"
        if not outcome.error and (briefing := self._briefing_once(root).strip()):
            text = f"{text.rstrip()}\n\n{briefing}"
        return {"content": [{"type": "text", "text": text}], "isError": bool(outcome.error)}

    def _briefing_once(self, root: str) -> str:
        """The project's briefing, with the first reply from it, for an agent that has no hooks to give it."""
        if root in self._briefed or is_set("RIDGELINE_OFF"):
            return ""
        self._briefed.add(root)
        who = {"actor": self._actor, "conversation": self._conversation}
        return self._transport.call("event", {"action": "briefing", "root": root, "format": "text", **who}).output


def actor_of(client_name: str) -> str:
    """The name to record for a client, the same through MCP as through a hook.

    No client may pass for the person at the command line, who is `user`.
    """
    name = "".join(c for c in client_name.lower()[:40] if c.isalnum() or c in "-_.")
    for known in _HOOKED_CLIENTS:
        if known in name:
            return known
    return "agent" if name in ("", "user") else name


def _has_envelope(request: Request) -> bool:
    meta = request.params.get("_meta")
    return request.method != "initialize" and isinstance(meta, dict) and f"{_META}protocolVersion" in meta


def _offers_roots(capabilities: Any) -> bool:
    return isinstance(capabilities, dict) and capabilities.get("roots") is not None


def _tool_list() -> Json:
    return {"tools": [tool.listing(name) for name, tool in TOOLS.items()]}


def _called_tool(request: Request) -> tuple[Tool, Json]:
    name, arguments = str(request.params.get("name")), request.params.get("arguments") or {}
    if name not in TOOLS:
        raise ProtocolError(ErrorCode.INVALID_PARAMS, f"there is no tool {name[:50]!r}; there are: {', '.join(TOOLS)}")
    if not isinstance(arguments, dict):
        raise ProtocolError(ErrorCode.INVALID_PARAMS, "a tool's arguments must be an object")
    return TOOLS[name], arguments


def _unknown_method(request: Request) -> ProtocolError:
    return ProtocolError(ErrorCode.METHOD_NOT_FOUND, f"there is no method {request.method[:50]!r}")
