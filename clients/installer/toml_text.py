"""TOML, edited in place.

A whole table is added and cut as text, because tomlkit takes the comments that follow a table to be part of it.
tomlkit does the rest: single values, and tables written inline.
"""

import re
import tomllib
from collections.abc import Iterator
from typing import Any

import tomlkit

from .document import Document, Keys, append, cut, newline_of, syntax_remedy

_TOKEN = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}' r"|'''.*?'{3,5}" r'|"(?:\\.|[^"\\])*"' r"|'[^']*'|#[^\n]*|[\[\]{}=\n]|\Z", re.DOTALL
)


class TomlText(Document):
    """A TOML settings file."""

    def is_bare(self, keys: Keys) -> bool:
        """Whether this is an empty table, or for no keys a blank file."""
        return self.get(keys) == {} and (bool(keys) or not self.text.strip())

    def _parse(self, text: str) -> dict[str, Any]:
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            place = re.search(r"line (\d+), column (\d+)", str(error))
            rest = re.split(r"\r?\n", text)[int(place[1]) - 1][int(place[2]) - 1 :] if place else ""
            raise ValueError(f"is not valid TOML: {error}; {syntax_remedy(rest[:1])}") from None

    def _same_data(self, data: dict[str, Any], expected: dict[str, Any], keys: Keys) -> bool:
        """A table with no header of its own goes with its last entry."""
        if expected.get(str(keys[0])) == {}:
            data = {str(keys[0]): {}} | data
        return super()._same_data(data, expected, keys)

    def _texts_with(self, keys: Keys, value: Any) -> Iterator[str]:
        if isinstance(value, dict) and self.get(keys) is None:
            header, table = keys, value
            while len(table) == 1 and isinstance(inner := next(iter(table.values())), dict):
                header, table = (*header, *table), inner
            lines = [f"{tomlkit.key(name).as_string()} = {_inline(each).as_string()}" for name, each in table.items()]
            yield append(self.text, [f"[{tomlkit.key(list(map(str, header))).as_string()}]", *lines])
        document, table = self._parsed_with_parent(keys)
        table[keys[-1]] = _inline(value)
        text = document.as_string()
        yield re.sub(r"\r?\n", "\r\n", text) if newline_of(self.text) == "\r\n" else text

    def _texts_without(self, keys: Keys) -> Iterator[str]:
        text = self.text
        for path, start, end in reversed(list(_statements(text))):
            if path[: len(keys)] == keys:
                text = cut(text, start, min(end, len(text)))
        yield text
        document, table = self._parsed_with_parent(keys)
        del table[keys[-1]]
        yield document.as_string()

    def _parsed_with_parent(self, keys: Keys) -> tuple[tomlkit.TOMLDocument, Any]:
        document = tomlkit.parse(self.text)
        table: Any = document
        for key in keys[:-1]:
            table = table[key]
        return document, table


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return tomlkit.item(value)
    table = tomlkit.inline_table()
    table.update({name: _inline(each) for name, each in value.items()})
    return table


def _statements(text: str) -> Iterator[tuple[Keys, int, int]]:
    """Each header and each `key = value`, with its full path and its whole lines."""
    header: Keys = ()
    start, depth, equals = 0, 0, None
    for token in _TOKEN.finditer(text):
        if token[0] in ("[", "{"):
            depth += 1
        elif token[0] in ("]", "}"):
            depth -= 1
        elif token[0] == "=" and equals is None:
            equals = token.start()
        if depth or token[0] not in ("\n", ""):
            continue
        if equals is not None:
            yield (*header, *_path(f"{text[start:equals]}= 0")), start, token.end()
        elif text[start : token.end()].lstrip().startswith("["):
            header = _path(text[start : token.end()])
            yield header, start, token.end()
        start, equals = token.end(), None


def _path(statement: str) -> Keys:
    keys: list[str] = []
    value = tomllib.loads(statement)
    while isinstance(value, dict) and value:
        ((key, value),) = value.items()
        keys.append(key)
    return tuple(keys)
