"""Where the `ridgeline` command starts.

Importing click takes longer than a warm query does, so the plainest `query` lines are run without it.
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


def _ask(text: str, root: str | None, as_json: bool) -> int:
    transport = ServiceClient(daemon=True)
    try:
        return Invocation(find_root(root), as_json, transport).run("query", text=text)
    finally:
        transport.close()


if __name__ == "__main__":
    main()
