"""Reads the arguments of a tool call as models really send them: under other names, in other types, or as `null`.

How a path or a glob may be written is the same for all clients, so the service judges that.
"""

import ast
import json
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from ...vaults.errors import BadInputError
from .rpc import Json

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


def read_arguments(arguments: Json, schema: Json) -> Json:
    """The arguments that were really given, under their names in a tool's `schema` and with its types."""
    properties, required = schema["properties"], schema.get("required", [])
    given = _typed(arguments, properties, verbatim=required)
    if "name" in properties and not given.get("impact"):  # `refs` may be asked for the word null
        given = _typed(arguments, properties, verbatim=["name"])
    if missing := [name for name in required if name not in given]:
        raise BadInputError(f"{missing[0]} is required")
    return given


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
