"""Where the `ridgeline` command starts.

Importing click takes longer than a warm query does, so the plainest `query` lines are run without it. So is the MCP
server, which a client waits for only briefly.
"""

import gc
import os
import sys

from ..vaults.roots import find_root
from .invocation import Invocation
from .terminal import exit_code_of
from .transport import ServiceClient

_ASKING_COMMANDS = ("query", "read", "fold", "refs")
_QUICK_IMPORTS = {"OPENBLAS_NUM_THREADS": "1", "PYDANTIC_DISABLE_PLUGINS": "__all__"}
"""numpy would start a thread for each core, and pydantic would look into every installed package."""
_OBJECTS_PER_COLLECTION = 100_000


def main() -> None:
    """Runs the command line, and exits with its code."""
    if os.environ.get("RIDGELINE_DEBUG"):
        import logging

        logging.basicConfig(level=logging.DEBUG)
    gc.set_threshold(_OBJECTS_PER_COLLECTION)  # imports and the corpus make many objects, and almost no garbage
    code = _run(sys.argv[1:])
    gc.freeze()  # everything is closed, so a last collection would only delay the exit
    sys.exit(code)


def _run(arguments: list[str]) -> int:
    if arguments and arguments[0] in _ASKING_COMMANDS:  # any other may start a user's program, which would inherit them
        os.environ.update(_QUICK_IMPORTS)
    if plain := plain_query(arguments):
        return exit_code_of(lambda: _ask(*plain))
    if server := plain_server(arguments):
        return exit_code_of(lambda: _serve(*server))
    from .cli import run

    return run(arguments)


def plain_query(arguments: list[str]) -> tuple[str, str | None, bool, bool] | None:
    """The text, `--root`, `--json` and `--no-daemon` of a query that has no other option."""
    if arguments[:1] != ["query"]:
        return None
    words, root, as_json, no_daemon = [], None, False, False
    rest = iter(arguments[1:])
    for word in rest:
        if word == "--json":
            as_json = True
        elif word == "--no-daemon":
            no_daemon = True
        elif word == "--root":
            root = next(rest, None)
            if not root:
                return None
        elif word.startswith("-"):
            return None
        else:
            words.append(word)
    return (" ".join(words), root, as_json, no_daemon) if words else None


def plain_server(arguments: list[str]) -> tuple[str | None, bool] | None:
    """The `--root` of an `mcp` line that has no other option but `--no-daemon`, and whether to use the daemon."""
    daemon = "--no-daemon" not in arguments
    match [word for word in arguments if word != "--no-daemon"]:
        case ["mcp"]:
            return None, daemon
        case ["mcp", "--root", root]:
            return root, daemon
    return None


def _serve(root: str | None, daemon: bool) -> int:
    from .mcp.server import serve

    return serve(root, daemon=daemon)


def _ask(text: str, root: str | None, as_json: bool, no_daemon: bool) -> int:
    transport = ServiceClient(daemon=not no_daemon)
    try:
        return Invocation(find_root(root), as_json, transport).run("query", text=text)
    finally:
        transport.close()


if __name__ == "__main__":
    main()
