"""JSON with comments and trailing commas, edited in place. Every byte outside the changed value stays."""

import functools
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from .document import Document, Keys, append, dotted, newline_of, syntax_remedy

_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?(?:\*/|\Z))", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{,]\s*,|(,)(?=\s*[\]}}])")
_GAP = re.compile(r"[\s,:]*")
_INDENT = re.compile(r"[\r\n]([ \t]*)\Z")
_DECODER = json.JSONDecoder()


class _Item(NamedTuple):
    """A member of an object or a list, with the offsets of its start, its value and its end."""

    key: str | int
    start: int
    value: int
    end: int


class JsonText(Document):
    """A JSON settings file."""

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
            advice = syntax_remedy(error.doc[error.pos : error.pos + 1])
            raise ValueError(f"is not valid JSON ({error.msg}: line {error.lineno}); {advice}") from None
        if not isinstance(data, dict):
            raise ValueError("does not hold a JSON object; put the settings between { and }")
        return data

    def _texts_with(self, keys: Keys, value: Any) -> Iterator[str]:
        if not _as_strict_json(self.text).strip():
            self.text = append(self.text if self.text.strip() else "", ["{}"])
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
    ending = newline_of(text) + outer_indent if needs_line_end else ""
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
    items: list[_Item] = []
    start = _past_gap(strict, opening + 1)
    while strict[start] not in "]}":
        key, value = len(items), start
        if strict[opening] == "{":
            key, after = _DECODER.raw_decode(strict, start)
            value = _past_gap(strict, after)
        items.append(_Item(key, start, value, _DECODER.raw_decode(strict, value)[1]))
        start = _past_gap(strict, items[-1].end)
    return items, start


def _past_gap(strict: str, offset: int) -> int:
    gap = _GAP.match(strict, offset)
    return gap.end() if gap else offset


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
    return json.dumps(value, ensure_ascii=False, indent=_indent_step(text)).replace("\n", newline_of(text) + indent)


def _dump_item(key: str | int, value: Any, indent: str | None, text: str) -> str:
    label = "" if isinstance(key, int) else f"{_dump(key, None, text)}: "
    item = label + _dump(value, indent, text)
    return item if indent is None else newline_of(text) + indent + item
