"""The MCP tools: what an agent is told of each, and the request that a call becomes.

Every word of a schema is paid for in each of the agent's turns, so the five together stay within 800 tokens.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ...daemon.outcome import Outcome
from ...vaults.errors import BadInputError

Ask = Callable[..., Outcome]
"""Takes a channel and the request's fields."""

INSTRUCTIONS = (
    "Ridgeline indexes this project. To find code or notes, call query before grep or opening files; "
    "to see them, call read on a symbol or a few lines instead of the whole file."
)

_TEXT: dict[str, Any] = {"type": "string"}
_TEXTS: dict[str, Any] = {"type": "array", "items": _TEXT}
_FLAG: dict[str, Any] = {"type": "boolean"}
_LISTED_MEMORIES = 20


class Tool(NamedTuple):
    """One MCP tool: its description, its arguments and the function that runs it."""

    description: str
    properties: dict[str, dict[str, Any]]
    """Beside `root`, which all take."""
    required: list[str]
    run: Callable[[Ask, dict[str, Any]], Outcome]
    next_call: str
    """What every error of this tool ends with, so that the agent tries again."""
    read_only: bool = True
    always_loaded: bool = False
    """Claude Code hides tools behind a search of its own, unless told not to."""

    def listing(self, name: str) -> dict[str, Any]:
        """The tool as `tools/list` gives it."""
        # Without these two hints MCP presumes the worst of a tool that writes, and `codex exec` cancels the call.
        hints = {"readOnlyHint": True} if self.read_only else {"destructiveHint": False, "openWorldHint": False}
        listed = {"name": name, "description": self.description, "inputSchema": self.schema(), "annotations": hints}
        if self.always_loaded:
            listed["_meta"] = {"anthropic/alwaysLoad": True}
        return listed

    def schema(self) -> dict[str, Any]:
        """The JSON Schema of the arguments."""
        required = {"required": self.required} if self.required else {}
        return {"type": "object", "properties": {"root": _TEXT} | self.properties, **required}

    def checked(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Checks the arguments' names and kinds, and tidies them. The service checks the values.

        Models send null or an empty string for what they omit, and a string for a flag or a list of one.
        """
        given = {name: value for name, value in arguments.items() if value not in (None, "")}
        known = self.schema()["properties"]
        if unknown := given.keys() - known.keys():
            raise BadInputError(f"there is no argument {min(unknown)[:50]!r}; there are: {', '.join(known)}")
        if missing := [name for name in self.required if name not in given]:
            raise BadInputError(f"{missing[0]} is required")
        for name, value in given.items():
            if known[name]["type"] == "string" and not isinstance(value, str):
                raise BadInputError(f"{name} must be a string")
            if known[name] == _FLAG and value in ("false", "False"):
                given[name] = False
            if known[name] == _TEXTS and isinstance(value, str):
                given[name] = [value]
        return given


def _query(ask: Ask, given: dict[str, Any]) -> Outcome:
    return ask("query", paths=_pop_as_list(given, "path"), vaults=_pop_as_list(given, "vault"), follow=True, **given)


def _read(ask: Ask, given: dict[str, Any]) -> Outcome:
    if given["target"] == "memory:":
        return ask("memory", action="listing", limit=_LISTED_MEMORIES)
    if given.pop("why", False):
        return ask("read", action="look", view="why", target=given["target"])
    return ask("read", action="look", **given)


def _refs(ask: Ask, given: dict[str, Any]) -> Outcome:
    if given.pop("impact", False):
        target = "#".join(given[part] for part in ("path", "name") if part in given)
        return ask("read", action="look", view="impact", target=target) if target else ask("refs", action="impact")
    if "name" not in given:
        raise BadInputError("name is required")
    is_name = not (given.get("literal") or given.get("regex"))  # exact text has no near miss
    return ask("refs", action="look" if is_name else "refs", paths=_pop_as_list(given, "path"), **given)


def _remember(ask: Ask, given: dict[str, Any]) -> Outcome:
    if "confirm" in given:
        return ask("memory", action="confirm", id=given["confirm"], receipts=given.get("cite", []))
    if "text" not in given:
        raise BadInputError("text is required")
    return ask("memory", action="remember", cites=given.pop("cite", []), **given)


def _handoff(ask: Ask, given: dict[str, Any]) -> Outcome:
    if any(given.values()):
        return ask("handoff", action="write", fields=given)
    return ask("handoff", action="resume")


def _pop_as_list(given: dict[str, Any], name: str) -> list[str]:
    return [given.pop(name)] if name in given else []


TOOLS = {
    "query": Tool(
        "Search this project's code, docs and memories before grep or opening files. Takes a question, symbol or "
        "error; gives the 3 best ranges. path: glob. round 2: next 3. vault: memory or history. "
        "root: your worktree.",
        {"text": _TEXT, "path": _TEXT, "round": {"type": "integer"}, "vault": _TEXT},
        ["text"],
        _query,
        next_call='query {"text": "what you look for"}',
        always_loaded=True,
    ),
    "read": Tool(
        "Use instead of reading a whole file. target is path#Symbol, path:10-40, a file or folder for its "
        "signatures (focus: words), or memory: to list all. why: its decisions and commits.",
        {"target": _TEXT, "focus": _TEXT, "why": _FLAG},
        ["target"],
        _read,
        next_call='query {"text": "what you look for"} gives a target for read, such as path:10-40',
    ),
    "refs": Tool(
        "Use instead of grep: every definition and use of a name or Class.method, or of exact text if literal. "
        "impact: callers and the tests to run (no name: of your edits).",
        {"name": _TEXT, "literal": _FLAG, "regex": _FLAG, "ignore_case": _FLAG, "path": _TEXT, "impact": _FLAG},
        [],
        _refs,
        next_call='refs {"name": "Class.method"}, or query {"text": "what you look for"}',
    ),
    "remember": Tool(
        "Store a lasting decision, constraint, gotcha or fact. cite: path#Symbol. The same key replaces an older one. "
        "share: via git. confirm, replaces: a memory's id.",
        {
            "text": _TEXT,
            "kind": _TEXT,
            "cite": _TEXTS,
            "key": _TEXT,
            "confirm": _TEXT,
            "replaces": _TEXT,
            "share": _FLAG,
        },
        [],
        _remember,
        next_call='remember {"text": "...", "cite": ["path#Symbol"]}; read {"target": "memory:"} lists the ids',
        read_only=False,
    ),
    "handoff": Tool(
        "Hand unfinished work to the next agent; with no arguments, get the checked handoff. A claim is "
        "{text, confidence, for, against}, with receipts like run:CMD, symbol:PATH#NAME.",
        {
            "goal": _TEXT,
            **dict.fromkeys(("constraints", "nextActions", "rejected", "traps"), _TEXTS),
            "claims": {"type": "array", "items": {"type": "object"}},
        },
        [],
        _handoff,
        next_call='handoff {"goal": "...", "constraints": ["..."], "nextActions": ["..."]} writes one',
        read_only=False,
    ),
}
