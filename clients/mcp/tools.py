"""The MCP tools: what an agent is told of each, and the request that a call becomes.

Every word of a schema is paid for in each of the agent's turns, so the five together stay within 800 tokens. Arguments
are read as models really send them: under other names, in other types, or as `null`. How a path or a glob may be
written is the same for all clients, so the service judges that.
"""

import ast
import json
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any, NamedTuple

from ...daemon.outcome import Outcome
from ...vaults.errors import BadInputError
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

_SEVERAL = ("target", "name", "path", "vault")
"""Each takes a list too. Its schema says string, since some clients refuse a schema that offers a choice of types."""
_NO_VALUE = frozenset({"", "null", "none", "nil", "undefined", "n/a"})
_YES, _NO = ("true", "yes", "1"), ("false", "no", "0")
_OTHER_NAMES = {
    "query": ("text", "name"),
    "question": ("text",),
    "content": ("text",),
    "pattern": ("name", "text"),
    "symbol": ("name", "target"),
    "name": ("target",),
    "file": ("path",),
    "filepath": ("path",),
    "glob": ("path",),
}
"""What other tools call an argument, with what it may be called here."""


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
        """The arguments that were really given, with the schema's names and types. The service checks their values."""
        properties = self.schema()["properties"]
        given = _typed(arguments, properties, verbatim=self.required)
        if "name" in properties and not given.get("impact"):  # `refs` may be asked for the word null
            given = _typed(arguments, properties, verbatim=["name"])
        if missing := [name for name in self.required if name not in given]:
            raise BadInputError(f"{missing[0]} is required")
        return given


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


def _typed(arguments: Json, properties: Json, verbatim: Collection[str]) -> Json:
    """The arguments that have a value. One in `verbatim` is text to look for, which may well be `null`."""
    given = {}
    for written, value in _in_our_form(arguments, properties).items():
        name = _name_of(written, properties)
        if not _is_given(name, value, verbatim):
            continue
        if name is None:
            raise BadInputError(f"there is no argument {written[:50]!r}; there are: {', '.join(properties)}")
        kind = properties[name]["type"]
        if kind == "array" or name in _SEVERAL:
            items = [value] if name in verbatim and value == "[]" else _items(value, properties[name])
            if items := [each for each in items if _is_given(name, each, verbatim)]:
                given[name] = items
        elif kind == "boolean":
            given[name] = _flag(name, value)
        elif kind == "string":
            given[name] = _text(name, value)
        else:
            given[name] = value
    return given


def _in_our_form(arguments: Json, known: Collection[str]) -> Json:
    """The arguments, with those that other tools or our command line shape differently put as this tool has them."""
    rest = dict(arguments)

    def take(*names: str) -> Any:
        key = next((key for key in rest if _plain(key) in names and not _is_no_value(rest[key])), None)
        return None if key is None else rest.pop(key)

    if "target" in known and (path := take("target", "path", "file", "filepath")) is not None:
        symbol, start = take("symbol", "name"), take("startline", "start", "offset", "line", "range")
        end, count = take("endline", "end"), take("limit")
        if isinstance(start, list) and len(start) == 2:
            start, end = start
        start = 1 if start in (0, "0") or (start is None and (end or count)) else start
        if str(start).isdecimal() and str(count).isdecimal():
            end = int(str(start)) + int(count) - 1
        lines = "" if start is None else f":{start}" if not str(start).isdecimal() else f":{start}-{end or ''}"
        names = _items(symbol, {}) if symbol else []
        paths = _items(path, {})
        rest["target"] = [f"{each}#{name}" for each in paths for name in names] or [
            f"{each}{lines}" if lines else each for each in paths
        ]
    if "round" in known:
        take("limit", "maxresult", "topk")  # there are three pointers at most
    if "regex" in known:
        for flag in ("literal", "regex"):
            text = rest.get(flag)
            if isinstance(text, str) and not _is_no_value(text) and text.strip().lower() not in (*_YES, *_NO):
                rest |= {} if any(_name_of(key, known) == "name" for key in rest) else {"name": text, flag: True}
        if (is_sensitive := take("casesensitive")) is not None:
            rest["ignore_case"] = not _flag("case_sensitive", is_sensitive)
    return rest


def _name_of(written: str, known: Collection[str]) -> str | None:
    """An argument's name, whatever its letter case, underscores and number."""
    by_plain = {_plain(name): name for name in known}
    spellings = (_plain(written), *_OTHER_NAMES.get(_plain(written), ()))
    return next((by_plain[each] for each in spellings if each in by_plain), None)


def _plain(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "").removesuffix("s")


def _is_no_value(value: Any) -> bool:
    return value is None or value == [] or (isinstance(value, str) and value.strip().lower() in _NO_VALUE)


def _is_given(name: str | None, value: Any, verbatim: Collection[str]) -> bool:
    """Whether it is a value, as a word for nothing can be. A handoff says that it has no constraints with `none`."""
    text = value if isinstance(value, str) else ""
    is_meant = name in verbatim or (name == "constraints" and text.strip().lower() in ("none", "n/a"))
    return bool(text and is_meant) or not _is_no_value(value)


def _items(value: Any, schema: Json) -> list[Any]:
    """A list, a list as JSON text, or one item. Text such as `[1]` is taken for itself: it may be a pattern."""
    items = _from_json_text(value, list)
    if not isinstance(items, list) or (items is not value and any(type(each) in (int, float) for each in items)):
        items = [value]
    if schema.get("items") == {"type": "object"}:
        return [_from_json_text(each, dict) for each in items]
    return [str(each) if type(each) in (int, float) else each for each in items]


def _from_json_text(value: Any, kind: type) -> Any:
    """The list or the object that a string spells, if it is of that `kind`. Else the value itself."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return parsed if isinstance(parsed := json.loads(value, strict=False), kind) else value
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):  # in Python's quotes
            if kind is list and isinstance(parsed := ast.literal_eval(value.strip()), list):
                return parsed if all(isinstance(each, str) for each in parsed) else value
    return value


def _flag(name: str, value: Any) -> bool:
    if (word := str(value).strip().lower()) not in (*_YES, *_NO):
        raise BadInputError(f"{name} must be true or false")
    return word in _YES


def _text(name: str, value: Any) -> str:
    match value:
        case str(text) | [str(text)]:
            return text
        case int() | float() if not isinstance(value, bool):
            return str(value)
    raise BadInputError(f"{name} must be a string")
