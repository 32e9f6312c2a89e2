"""Where the `ridgeline` command starts.

Importing click takes longer than a warm query does, so the plainest `query` lines are run without it. So is the MCP
server, which a client waits for only briefly.
"""

import os
import sys

from ..vaults.roots import find_root
from .invocation import Invocation
from .terminal import exit_code_of
from .transport import ServiceClient


def main() -> None:
    """Runs the command line, and exits with its code."""
    if os.environ.get("RIDGELINE_DEBUG"):
        import logging

        logging.basicConfig(level=logging.DEBUG)
    if plain := plain_query(sys.argv[1:]):
        sys.exit(exit_code_of(lambda: _ask(*plain)))
    if server := plain_server(sys.argv[1:]):
        sys.exit(exit_code_of(lambda: _serve(*server)))
    from .cli import run

    sys.exit(run(sys.argv[1:]))


def plain_query(arguments: list[str]) -> tuple[str, str | None, bool] | None:
    """The text, `--root` and `--json` of a query that has no other option."""
    if arguments[:1] != ["query"]:
        return None
    words, root, as_json = [], None, False
    rest = iter(arguments[1:])
    for word in rest:
        if word == "--json":
            as_json = True
        elif word == "--root":
            root = next(rest, None)
            if not root:
                return None
        elif word.startswith("-"):
            return None
        else:
            words.append(word)
    return (" ".join(words), root, as_json) if words else None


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


def _ask(text: str, root: str | None, as_json: bool) -> int:
    transport = ServiceClient(daemon=True)
    try:
        return Invocation(find_root(root), as_json, transport).run("query", text=text)
    finally:
        transport.close()


if __name__ == "__main__":
    main()
