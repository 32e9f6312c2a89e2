"""The MCP tools: what an agent is told of each, and the request that a call becomes.

Every word of a schema is paid for in each of the agent's turns, so the five together stay within 800 tokens.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from ...daemon.outcome import Outcome
from ...vaults.errors import BadInputError
from .arguments import read_arguments
from .rpc import Json

Ask = Callable[..., Outcome]
"""Takes a channel and the request's fields."""

INSTRUCTIONS = (
    "Ridgeline indexes this project. Where its hooks are installed, pointers to the likely code come with the prompt: "
    "start from them. read takes several symbols at once. query is for when you know no name. grep is fine."
)

_TEXT: Json = {"type": "string"}
_TEXTS: Json = {"type": "array", "items": _TEXT}
_FLAG: Json = {"type": "boolean"}
_NUMBER: Json = {"type": "integer"}
_LISTED_MEMORIES = 20
_ADVICE = re.compile(r"^(?:note: |\d+ of \d+ (?:unsure )?left out |and [\d,]+ more; ).*", re.MULTILINE)
# A reply may be at its cap, so only the advice of a reply without pointers or references gets longer.
_REWORDINGS = {
    "refs --literal": "refs (literal)",
    "narrow with --path": "narrow with path",
    "use --all": "set all",
    "counts without -i": "counts without ignore_case",
    "no indexed file matches --path": "no indexed file matches path; call again without it",
    "raise --limit": 'query {"vault": "memory", "text": "..."} searches them',
}


class Tool(NamedTuple):
    """One MCP tool: its description, its arguments and the function that runs it."""

    description: str
    properties: dict[str, Json]
    """Beside `root`, which all take."""
    required: list[str]
    run: Callable[[Ask, Json], Outcome]
    next_call: str
    """What every error of this tool ends with, so that the agent tries again."""
    read_only: bool = True
    always_loaded: bool = False
    """Claude Code hides tools behind a search of its own, unless told not to."""

    def listing(self, name: str) -> Json:
        """The tool as `tools/list` gives it."""
        # Without these two hints MCP presumes the worst of a tool that writes, and `codex exec` cancels the call.
        hints = {"readOnlyHint": True} if self.read_only else {"destructiveHint": False, "openWorldHint": False}
        listed = {"name": name, "description": self.description, "inputSchema": self.schema(), "annotations": hints}
        if self.always_loaded:
            listed["_meta"] = {"anthropic/alwaysLoad": True}
        return listed

    def schema(self) -> Json:
        """The JSON Schema of the arguments."""
        required = {"required": self.required} if self.required else {}
        return {"type": "object", "properties": {"root": _TEXT} | self.properties, **required}

    def checked(self, arguments: Json) -> Json:
        """The arguments of a call, as the schema has them. The service checks their values."""
        return read_arguments(arguments, self.schema())


def in_tool_terms(outcome: Outcome) -> str:
    """A reply or an error, with the tools' arguments in its advice in place of flags. Quoted code stays as it is."""

    def reworded(advice: str) -> str:
        for flags, arguments in _REWORDINGS.items():
            advice = advice.replace(flags, arguments)
        return advice

    if outcome.error:
        return reworded(outcome.error).replace("; fold ", "; read ").replace("--literal", "literal")
    return _ADVICE.sub(lambda line: reworded(line[0]), outcome.output)


def _query(ask: Ask, given: Json) -> Outcome:
    return ask("query", paths=given.pop("path", []), vaults=given.pop("vault", []), follow=True, **given)


def _read(ask: Ask, given: Json) -> Outcome:
    if given["target"] == ["memory:"]:
        return ask("memory", action="listing", limit=_LISTED_MEMORIES)
    return ask(
        "read", action="look", view="why" if given.pop("why", False) else "code", targets=given.pop("target"), **given
    )


def _refs(ask: Ask, given: Json) -> Outcome:
    names, paths = given.get("name", []), given.pop("path", [])
    if "base" in given and not names + paths:
        return ask("refs", action="impact", base=given["base"])
    given.pop("base", None)
    if given.pop("impact", False):
        is_within = len(paths) == 1 and not re.search(r"[*?,]", paths[0])
        targets = [f"{paths[0]}#{name}" if is_within and "#" not in name else name for name in names] or paths
        return ask("read", action="look", view="impact", targets=targets) if targets else ask("refs", action="impact")
    if not names:
        raise BadInputError("name is required")
    return ask("refs", action="look", paths=paths, ceiling=True, **given)


def _remember(ask: Ask, given: Json) -> Outcome:
    if "confirm" in given:
        return ask("memory", action="confirm", id=given["confirm"], receipts=given.get("cite", []))
    if "text" not in given:
        raise BadInputError("text is required")
    return ask("memory", action="remember", cites=given.pop("cite", []), **given)


def _handoff(ask: Ask, given: Json) -> Outcome:
    return ask("handoff", action="write", fields=given) if given else ask("handoff", action="resume")


TOOLS = {
    "query": Tool(
        "Pointers come with the prompt. Use when you know no name; grep is fine. Gives 3 ranges of "
        "code, docs or memories. path: glob. round 2: next 3. vault: memory or history. root: your worktree.",
        {"text": _TEXT, "path": _TEXT, "round": _NUMBER, "vault": _TEXT},
        ["text"],
        _query,
        next_call='query {"text": "what you look for"}',
    ),
    "read": Tool(
        "Several symbols or ranges at once (join by commas): path#Name, Name, path:10-40. A file or folder gives its "
        "outline (focus: words); memory: lists all. why: decisions and commits.",
        {"target": _TEXT, "focus": _TEXT, "why": _FLAG},
        ["target"],
        _read,
        next_call='query {"text": "what you look for"} gives a target for read, such as path:10-40',
        always_loaded=True,
    ),
    "refs": Tool(
        "Uses of names (join by commas), each with its function. context: lines around. "
        "impact: callers and tests to run (no name: of your edits since base).",
        {
            **dict.fromkeys(("name", "path", "base"), _TEXT),
            **dict.fromkeys(("literal", "regex", "ignore_case", "all", "impact"), _FLAG),
            "context": _NUMBER,
        },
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
