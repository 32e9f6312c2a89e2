"""Edits the text of a user's file, keeping every other byte: values in JSON and TOML, and marked blocks of lines.

Each edit of a value is parsed again and compared with the intended data before it is taken.
"""

import copy
import functools
import json
import re
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

Keys = tuple[str | int, ...]

_LINE_BREAK = re.compile(r"[\r\n]")
_LAST_NEWLINE = re.compile(r"(?:\r\n|\r|\n)\Z")
_LAST_BLANK_LINE = re.compile(r"(?:(?<=\n)\r?\n|(?<=\r)\r)\Z")
_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?(?:\*/|\Z))", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{,]\s*,|(,)(?=\s*[\]}}])")
_GAP = re.compile(r"[\s,:]*")
_INDENT = re.compile(r"[\r\n]([ \t]*)\Z")
_DECODER = json.JSONDecoder()
_TOML_TOKEN = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}' r"|'''.*?'{3,5}" r'|"(?:\\.|[^"\\])*"' r"|'[^']*'|#[^\n]*|[\[\]{}=\n]|\Z", re.DOTALL
)


def document_for(path: Path, text: str) -> "Document":
    """The text of the settings file at `path`, parsed. Raises ValueError if it is not valid."""
    return _TomlText(text) if path.suffix == ".toml" else JsonText(text)


class Document(ABC):
    """A settings file's text and its data, changed together. The text stays wherever the data does.

    Raises ValueError, with the cause and the remedy, for a text that it cannot read or edit.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.data = self._parse(text)
        self.edited: list[Keys] = []
        """Where a value was put or removed."""

    def get(self, keys: Keys) -> Any:
        """The value that `keys` lead to, or None if there is none."""
        value: Any = self.data
        for key in keys:
            if isinstance(key, int):
                value = value[key] if isinstance(value, list) and key < len(value) else None
            else:
                value = value.get(key) if isinstance(value, dict) else None
        return value

    def list_at(self, keys: Keys) -> list[Any]:
        """The list that `keys` lead to. Empty if there is none."""
        return value if isinstance(value := self.get(keys), list) else []

    def table_at(self, keys: Keys) -> dict[str, Any]:
        """The table that `keys` lead to. Empty if there is none."""
        return value if isinstance(value := self.get(keys), dict) else {}

    def put(self, keys: Keys, value: Any) -> None:
        """Sets a value, with the containers that lead to it. The index after a list's last item appends."""
        if self.get(keys) == value:
            return
        self.edited.append(keys)
        while (parent := self.get(keys[:-1])) is None:
            value = [value] if isinstance(keys[-1], int) else {keys[-1]: value}
            keys = keys[:-1]
        kind, name = (list, "a list") if isinstance(keys[-1], int) else (dict, "a table of names and values")
        if not isinstance(parent, kind):
            raise ValueError(f"`{dotted(keys[:-1])}` is not {name}; correct it or remove it")

        def change(container: Any) -> None:
            if keys[-1] == len(container):
                container.append(value)
            else:
                container[keys[-1]] = value

        self._take_first_exact(self._texts_with(keys, value), keys, change)

    def remove(self, keys: Keys) -> None:
        """Removes a value that exists."""
        self.edited.append(keys)
        self._take_first_exact(self._texts_without(keys), keys, lambda container: container.pop(keys[-1]))

    def _take_first_exact(self, texts: Iterator[str], keys: Keys, change: Callable[[Any], object]) -> None:
        """Takes the first text that, when parsed again, differs by this change and by nothing else."""
        expected = copy.copy(self.data)
        container: Any = expected
        for key in keys[:-1]:
            container[key] = copy.copy(container[key])
            container = container[key]
        change(container)
        for text in texts:
            try:
                data = self._parse(text)
            except ValueError:
                continue
            if self._same_data(data, expected, keys):
                self.text, self.data = text, data
                return
        raise ValueError(f"`{dotted(keys)}` cannot be edited without changing other settings; edit it by hand")

    def _same_data(self, data: dict[str, Any], expected: dict[str, Any], keys: Keys) -> bool:
        canonical = functools.partial(json.dumps, sort_keys=True, default=str)  # NaN is not equal to itself
        return data == expected or canonical(data) == canonical(expected)

    @abstractmethod
    def _parse(self, text: str) -> dict[str, Any]: ...

    @abstractmethod
    def _texts_with(self, keys: Keys, value: Any) -> Iterator[str]:
        """Ways to write the text with this value, best first. The value's container exists."""

    @abstractmethod
    def _texts_without(self, keys: Keys) -> Iterator[str]: ...

    @abstractmethod
    def is_bare(self, keys: Keys) -> bool:
        """Whether this is a container with nothing in it, not even a comment."""


def dotted(keys: Keys) -> str:
    """A path of keys as it is shown to the user."""
    return ".".join(map(str, keys))


def _syntax_remedy(character: str) -> str:
    """What to tell the user when a parser stopped at this character."""
    if character in set("“”‘’'"):
        return 'replace the quotes there with straight double ones (")'
    if character == "`":
        return "remove the Markdown fence lines"
    if character == "\r":
        return "save it with LF or CRLF line ends"
    if not character.isprintable() and character != "\n":
        return f"remove the invisible character U+{ord(character):04X} there"
    return "correct it, then run this again"


class _Item(NamedTuple):
    """A member of an object or a list, with the offsets of its start, its value and its end."""

    key: str | int
    start: int
    value: int
    end: int


class JsonText(Document):
    """JSON, which may have comments and trailing commas."""

    def is_strict(self) -> bool:
        """Whether a parser that knows neither comments nor trailing commas reads it."""
        return _as_strict_json(self.text) == self.text

    def is_bare(self, keys: Keys) -> bool:
        """Whether this is a container with nothing in it, not even a comment."""
        if self.get(keys) not in ({}, []):
            return False
        if not keys:
            return not self.text.strip("{} \t\r\n")
        opening, _, closing = self._container(keys)
        return not self.text[opening + 1 : closing].strip()

    def _parse(self, text: str) -> dict[str, Any]:
        strict = _as_strict_json(text)
        try:
            data = json.loads(strict) if strict.strip() else {}
        except json.JSONDecodeError as error:
            advice = _syntax_remedy(error.doc[error.pos : error.pos + 1])
            raise ValueError(f"is not valid JSON ({error.msg}: line {error.lineno}); {advice}") from None
        if not isinstance(data, dict):
            raise ValueError("does not hold a JSON object; put the settings between { and }")
        return data

    def _texts_with(self, keys: Keys, value: Any) -> Iterator[str]:
        if not _as_strict_json(self.text).strip():
            self.text = _append(self.text if self.text.strip() else "", ["{}"])
        text = self.text
        opening, items, closing = self._container(keys[:-1])
        if old := _find(items, keys):
            yield text[: old.value] + _dump(value, _indent(text, old.start), text) + text[old.end :]
        elif items:
            yield _with_last_item(text, items, closing, keys[-1], value)
        else:
            yield from _with_only_item(text, opening, closing, keys[-1], value)

    def _texts_without(self, keys: Keys) -> Iterator[str]:
        text = self.text
        opening, items, closing = self._container(keys[:-1])
        item = _find(items, keys)
        assert item
        number = items.index(item)
        head, tail = text[: item.start], text[item.end :]
        if (comma := _comma_after(text, item, closing)) >= 0:
            tail = text[item.end : comma] + text[comma + 1 :]
        elif number:
            comma = _comma_after(text, items[number - 1], closing)
            head = text[:comma] + text[comma + 1 : item.start]
        if len(head.rstrip()) == opening + 1 and tail.lstrip()[0] in "]}":
            tail = tail.lstrip()
        yield head.rstrip() + tail
        yield head + tail  # what follows would have joined a // comment

    def _container(self, keys: Keys) -> tuple[int, list[_Item], int]:
        """Where the container at `keys` opens, its items, and where it closes."""
        strict = _as_strict_json(self.text)
        opening = strict.index("{")
        for depth in range(len(keys)):
            item = _find(_items(strict, opening)[0], keys[: depth + 1])
            assert item
            opening = item.value
        return opening, *_items(strict, opening)


def _with_last_item(text: str, items: list[_Item], closing: int, key: str | int, value: Any) -> str:
    """Adds an item after the others, following their layout and their use of a trailing comma."""
    last, indent = items[-1], _indent(text, items[0].start)
    comma = _comma_after(text, last, closing)
    item = _dump_item(key, value, indent, text)
    place = len(text[:closing].rstrip())
    if indent is None:
        item = f" {item}"
        place = last.end if comma < 0 else comma + 1
    if comma >= 0:
        return f"{text[:place]}{item},{text[place:]}"
    return f"{text[: last.end]},{text[last.end : place]}{item}{text[place:]}"


def _with_only_item(text: str, opening: int, closing: int, key: str | int, value: Any) -> Iterator[str]:
    """Ways to put an item into an empty container, best first."""
    line_start = max(text.rfind("\n", 0, opening), text.rfind("\r", 0, opening)) + 1
    line = text[line_start:opening]
    outer_indent = line.removesuffix(line.lstrip())
    indent = None if line.lstrip().startswith("{") else outer_indent + _indent_step(text)
    item = _dump_item(key, value, indent, text)
    place = len(text[:closing].rstrip())
    needs_line_end = indent is not None and not re.search(r"[\r\n]", text[place:closing])
    ending = _newline_of(text) + outer_indent if needs_line_end else ""
    yield text[:place] + item + ending + text[place:]
    yield text[:closing] + item + text[closing:]


def _blank_out(pattern: re.Pattern[str], text: str) -> str:
    def blank(found: re.Match[str]) -> str:
        unclosed = found[0].startswith("/*") and not found[0][2:].endswith("*/")
        return re.sub(r"[^\r\n]", " ", found[0]) if found[1] and not unclosed else found[0]

    return pattern.sub(blank, text)


@functools.lru_cache(maxsize=2)
def _as_strict_json(text: str) -> str:
    """Strict JSON with every character at its old offset."""
    with suppress(ValueError):
        json.loads(text)  # far quicker than the search, and the one large file has no comments
        return text
    return _blank_out(_TRAILING_COMMA, _blank_out(_COMMENT, text))


def _items(strict: str, opening: int) -> tuple[list[_Item], int]:
    """The items of the container that opens there, and where it closes."""

    def past_gap(offset: int) -> int:
        return next(_GAP.finditer(strict, offset)).end()

    items: list[_Item] = []
    start = past_gap(opening + 1)
    while strict[start] not in "]}":
        key, value = len(items), start
        if strict[opening] == "{":
            key, after = _DECODER.raw_decode(strict, start)
            value = past_gap(after)
        items.append(_Item(key, start, value, _DECODER.raw_decode(strict, value)[1]))
        start = past_gap(items[-1].end)
    return items, start


def _find(items: list[_Item], keys: Keys) -> _Item | None:
    found = [item for item in items if item.key == keys[-1]]
    if len(found) > 1:
        raise ValueError(f"`{dotted(keys)}` is given twice; merge the two")
    return found[0] if found else None


def _comma_after(text: str, item: _Item, closing: int) -> int:
    """The offset of the comma that follows `item`, or -1."""
    rest = _blank_out(_COMMENT, text[item.end : closing])
    return item.end + rest.index(",") if rest.lstrip().startswith(",") else -1


def _indent(text: str, offset: int) -> str | None:
    """The indent of the item at `offset`, or None unless it begins its line."""
    found = _INDENT.search(text, max(0, offset - 200), offset)
    return found[1] if found else None


def _indent_step(text: str) -> str:
    found = re.search(r'[\r\n]([ \t]+)"', text)
    return found[1] if found else "  "


def _dump(value: Any, indent: str | None, text: str) -> str:
    """`value` in the style of `text`: at this indent, or on one line if that is None."""
    if indent is None:
        return json.dumps(value, ensure_ascii=False)
    return json.dumps(value, ensure_ascii=False, indent=_indent_step(text)).replace("\n", _newline_of(text) + indent)


def _dump_item(key: str | int, value: Any, indent: str | None, text: str) -> str:
    label = "" if isinstance(key, int) else f"{_dump(key, None, text)}: "
    item = label + _dump(value, indent, text)
    return item if indent is None else _newline_of(text) + indent + item


class _TomlText(Document):
    """TOML. A whole table is added and cut as text, because tomlkit takes the comments after a table to be part of it.

    tomlkit does the rest: single values, and tables written inline. It is slow to load, and reading does not need it.
    """

    def is_bare(self, keys: Keys) -> bool:
        """Whether this is an empty table, or for no keys a blank file."""
        return self.get(keys) == {} and (bool(keys) or not self.text.strip())

    def _parse(self, text: str) -> dict[str, Any]:
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            place = re.search(r"line (\d+), column (\d+)", str(error))
            rest = re.split(r"\r?\n", text)[int(place[1]) - 1][int(place[2]) - 1 :] if place else ""
            raise ValueError(f"is not valid TOML: {error}; {_syntax_remedy(rest[:1])}") from None

    def _same_data(self, data: dict[str, Any], expected: dict[str, Any], keys: Keys) -> bool:
        """A table with no header of its own goes with its last entry."""
        if expected.get(str(keys[0])) == {}:
            data = {str(keys[0]): {}} | data
        return super()._same_data(data, expected, keys)

    def _texts_with(self, keys: Keys, value: Any) -> Iterator[str]:
        import tomlkit

        def inline(value: Any) -> Any:
            if not isinstance(value, dict):
                return tomlkit.item(value)
            table = tomlkit.inline_table()
            table.update({name: inline(each) for name, each in value.items()})
            return table

        if isinstance(value, dict) and self.get(keys) is None:
            header, table = keys, value
            while len(table) == 1 and isinstance(inner := next(iter(table.values())), dict):
                header, table = (*header, *table), inner
            lines = [f"{tomlkit.key(name).as_string()} = {inline(each).as_string()}" for name, each in table.items()]
            yield _append(self.text, [f"[{tomlkit.key(list(map(str, header))).as_string()}]", *lines])
        document = tomlkit.parse(self.text)
        _parent(document, keys)[keys[-1]] = inline(value)
        text = document.as_string()
        yield re.sub(r"\r?\n", "\r\n", text) if _newline_of(self.text) == "\r\n" else text

    def _texts_without(self, keys: Keys) -> Iterator[str]:
        import tomlkit

        text = self.text
        for path, start, end in reversed(list(_statements(text))):
            if path[: len(keys)] == keys:
                text = _cut(text, start, min(end, len(text)))
        yield text
        document = tomlkit.parse(self.text)
        del _parent(document, keys)[keys[-1]]
        yield document.as_string()


def _parent(document: Any, keys: Keys) -> Any:
    return functools.reduce(lambda table, key: table[key], keys[:-1], document)


def _statements(text: str) -> Iterator[tuple[Keys, int, int]]:
    """Each header and each `key = value`, with its full path and its whole lines."""
    header: Keys = ()
    start, depth, equals = 0, 0, None
    for token in _TOML_TOKEN.finditer(text):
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


def with_block(text: str, first: str, last: str, lines: list[str] | None) -> str:
    """`text` with `lines` between the two marker lines, or with no such block. Raises ValueError for a lone marker."""
    spans = _marked_blocks(text, first, last)
    for start, end in reversed(spans if lines is None else spans[1:]):
        text = _cut(text, start, end)
    if lines is None:
        return text
    if not spans:
        return _append(text, [first, *lines, last])
    start, end = spans[0]
    before_line_end = len(text[:end].rstrip("\r\n"))
    return text[:start] + _newline_of(text).join([first, *lines, last]) + text[before_line_end:]


def _marked_blocks(text: str, first: str, last: str) -> list[tuple[int, int]]:
    marker = rf"(?<![^\r\n])[^\S\r\n]*(?:({_any_spacing(first)})|{_any_spacing(last)})[^\S\r\n]*(?:\r\n|\r|\n|\Z)"
    marks = list(re.finditer(marker, text, re.IGNORECASE))
    openings, closings = marks[::2], marks[1::2]
    if len(openings) != len(closings) or not all(mark[1] for mark in openings) or any(mark[1] for mark in closings):
        raise ValueError(f"the lines `{first}` and `{last}` are not in pairs; restore the missing one, or delete both")
    return [(opening.start(), closing.end()) for opening, closing in zip(openings, closings, strict=True)]


def _any_spacing(marker: str) -> str:
    return r"[^\S\r\n]*".join(map(re.escape, marker.split()))


def _newline_of(text: str) -> str:
    """The line end that `text` uses. Never a lone CR, which does not end a line for git."""
    found = _LINE_BREAK.search(text)
    return "\r\n" if found and found[0] == "\r" else "\n"


def _append(text: str, lines: list[str]) -> str:
    """Adds lines after a blank line. A text with no final newline keeps that habit, so that `_cut` can undo this."""
    newline = _newline_of(text)
    block = newline.join(lines)
    if not text:
        return block + newline
    return text + newline + block + newline if text.endswith("\n") else text + newline * 2 + block


def _cut(text: str, start: int, end: int) -> str:
    """Removes the whole lines from `start` to `end`, and the blank line before them."""
    before = _LAST_BLANK_LINE.sub("", text[:start])
    return before + text[end:] if text[end - 1] in "\r\n" else _LAST_NEWLINE.sub("", before)
