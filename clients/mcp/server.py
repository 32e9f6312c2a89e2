"""The MCP server that `ridgeline mcp` runs over standard input and output."""

import os
import threading
from contextlib import closing
from pathlib import Path
from typing import Any

import anyio
import anyio.to_thread
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from ...daemon.outcome import Outcome
from ...layers.text.escapes import one_line
from ...vaults.errors import BadInputError, RefusedError, RidgelineError
from ...vaults.roots import find_root, same_place_in_worktrees, top_level
from ...vaults.version import VERSION
from ..agents import actor_of
from ..transport import ServiceClient
from .tools import INSTRUCTIONS, TOOLS

_PATIENCE_SECONDS = 2.0
"""With the daemon's start and the answer itself, a call during a first index takes under 5 s."""


class _Connection:
    """Turns one agent's tool calls into requests to the service."""

    def __init__(self, root: Path, transport: ServiceClient) -> None:
        self._root = root
        self._transport = transport
        self._conversation = f"mcp-{os.urandom(8).hex()}"

    def warm_up(self) -> None:
        """Starts the daemon and loads the index, if there is one, while the agent is still thinking."""
        self._transport.call("event", {"root": str(self._root), "kind": "wake"})

    def call(self, name: str, arguments: dict[str, Any], actor: str) -> Outcome:
        """Runs one tool. A refusal is returned as an outcome, never raised."""
        try:
            if name not in TOOLS:
                raise BadInputError(f"there is no tool {name[:50]!r}; there are: {', '.join(TOOLS)}")
            given = TOOLS[name].checked(arguments)
            shared = {
                "root": str(self._worktree(given.pop("root", ""))),
                "format": "text",
                "actor": actor,
                "conversation": self._conversation,
                "patience": _PATIENCE_SECONDS,
            }
            return TOOLS[name].run(lambda channel, /, **fields: self._transport.call(channel, fields | shared), given)
        except RidgelineError as error:
            return Outcome(code=error.exit_code, error=one_line(str(error)))

    def _worktree(self, named: str) -> Path:
        """The worktree that a call names. A model chooses this, so it must not open other folders."""
        if not named:
            return self._root
        if "\0" not in named:
            folder = Path(os.path.realpath(self._root / os.path.expanduser(named)))
            top = top_level(folder)
            for place in (self._root, *same_place_in_worktrees(self._root)):
                if folder == place or (top and folder.is_dir() and top == top_level(place)):
                    return place
        raise RefusedError(f"{named[:200]} is not a worktree of this repository; leave root out to use {self._root}")


def serve(root: str | None, *, daemon: bool) -> None:
    """Serves one agent until its input ends."""
    project = os.environ.get("CLAUDE_PROJECT_DIR")
    if not root and project and os.path.isdir(project):
        root = str(top_level(find_root(project)) or project)
    with closing(ServiceClient(daemon=daemon)) as transport:
        anyio.run(_run, _Connection(find_root(root), transport))


async def _run(connection: _Connection) -> None:
    async def list_tools(_context: ServerRequestContext, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_describe_tool(name) for name in TOOLS])

    async def call_tool(context: ServerRequestContext, params: types.CallToolRequestParams) -> types.CallToolResult:
        client = context.session.client_params
        actor = actor_of(client.client_info.name if client else "")
        outcome = await anyio.to_thread.run_sync(
            connection.call, params.name, params.arguments or {}, actor, abandon_on_cancel=True
        )
        text = types.TextContent(type="text", text=outcome.error or outcome.output)
        return types.CallToolResult(content=[text], is_error=bool(outcome.error))

    server = Server(
        "ridgeline", version=VERSION, instructions=INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
    )
    async with stdio_server() as streams:  # from here on, whatever is printed goes to stderr
        threading.Thread(target=connection.warm_up, daemon=True).start()
        await server.run(*streams, server.create_initialization_options())


def _describe_tool(name: str) -> types.Tool:
    tool = TOOLS[name]
    extras: dict[str, Any] = {"annotations": types.ToolAnnotations(read_only_hint=True)} if tool.read_only else {}
    if name == "query":  # Claude Code hides tools behind a search of its own, unless told not to
        extras["_meta"] = {"anthropic/alwaysLoad": True}
    return types.Tool(name=name, description=tool.description, input_schema=tool.schema(), **extras)
