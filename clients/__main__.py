"""Where the `ridgeline` command starts.

Importing click takes longer than a warm query does, so the usual lines of the asking commands are run without it. So
is the MCP server, which a client waits for only briefly.
"""

import gc
import os
import re
import sys
from types import SimpleNamespace
from typing import Any, cast

from ..vaults.home import is_set
from .terminal import Invocation, exit_code_of
from .transport import ServiceClient

_FLAGS = {"--json": "as_json", "--no-daemon": "no_daemon", "--root": "root"}
_ASKING_COMMANDS = {
    "query": {"--path": "paths"},
    "read": {},
    "fold": {},
    "refs": {
        "--path": "paths",
        "--literal": "literal",
        "--regex": "regex",
        "--all": "all",
        "-i": "ignore_case",
        "--ignore-case": "ignore_case",
        "-C": "context",
        "--context": "context",
    },
}
"""For each, the options that are read here, by the names that click gives them."""
_SWITCHES = ("as_json", "no_daemon", "all", "ignore_case")
_REPEATED = ("paths", "literal", "regex")
_OBJECTS_PER_COLLECTION = 100_000


def main() -> None:
    """Runs the command line, and exits with its code."""
    if is_set("RIDGELINE_DEBUG"):
        import logging

        logging.basicConfig(level=logging.DEBUG)
    gc.set_threshold(_OBJECTS_PER_COLLECTION)  # imports and the corpus make many objects, and almost no garbage
    code = _run(sys.argv[1:])
    gc.freeze()  # everything is closed, so a last collection would only delay the exit
    sys.exit(code)


def _run(arguments: list[str]) -> int:
    if arguments and arguments[0] in _ASKING_COMMANDS:  # any other may start a user's program, which would inherit it
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # numpy would start a thread for each core
        # pydantic would look for plugins in every installed package. With PYDANTIC_DISABLE_PLUGINS it still imports
        # the means to, a thirtieth of a cold query. If it renames this module, only that time is lost.
        sys.modules["pydantic.plugin._loader"] = cast(Any, SimpleNamespace(get_plugins=tuple))
        gc.set_threshold(10 * _OBJECTS_PER_COLLECTION)  # one collection would cost a tenth of a cold query
    if plain := plain_line(arguments):
        code = exit_code_of(lambda: _run_plain(arguments[0], *plain))
        if arguments[0] in _ASKING_COMMANDS:
            os._exit(code)  # all is closed and flushed, and freeing each object would add a twentieth to a cold query
        return code
    from .cli import run

    return run(arguments)


def plain_line(arguments: list[str]) -> tuple[list[str], dict[str, Any]] | None:
    """The words and options of `mcp` or an asking command. None if it has anything unusual, which is left to click."""
    if not arguments or arguments[0] not in (*_ASKING_COMMANDS, "mcp"):
        return None
    known, words, options = _FLAGS | _ASKING_COMMANDS.get(arguments[0], {}), [], {}
    rest = iter(arguments[1:])
    for word in rest:
        name = known.get(word)
        if not word.startswith("-"):
            words.append(word)
        elif name in _SWITCHES:
            options[name] = True
        elif name and (value := next(rest, None)) and (name != "context" or re.fullmatch("[0-9]{1,2}", value)):
            options[name] = [*options.get(name, ()), value] if name in _REPEATED else value
        else:
            return None
    if arguments[0] == "mcp":
        return None if words else (words, options)
    kinds_of_text = [each for each in (words, options.get("literal"), options.get("regex")) if each]
    is_complete = len(kinds_of_text) == 1 and all(words) and (arguments[0] != "fold" or len(words) == 1)
    return (words, options) if is_complete else None


def _run_plain(command: str, words: list[str], options: dict[str, Any]) -> int:
    root, as_json = options.pop("root", None), options.pop("as_json", False)
    daemon = not options.pop("no_daemon", False)
    if command == "mcp":
        from .mcp.server import serve

        return serve(root, daemon=daemon)
    with Invocation(root, as_json, ServiceClient(daemon=daemon, once=True)) as invocation:
        return invocation.find(command, words, **options)


if __name__ == "__main__":
    main()
