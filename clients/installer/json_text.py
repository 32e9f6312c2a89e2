"""JSON with comments and trailing commas, edited in place. Every byte outside the changed value stays."""

import functools
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from .blocks import append, newline_of
from .document import Document, Keys, remedy, spell

_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?(?:\*/|\Z))", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{,]\s*,|(,)(?=\s*[\]}}])")
_GAP = re.compile(r"[\s,:]*")
_INDENT = re.compile(r"[\r\n]([ \t]*)\Z")
_DECODER = json.JSONDecoder()


class _Item(NamedTuple):
    key: str | int
    start: int
    value: int
    end: int


class JsonText(Document):
    def is_strict(self) -> bool:
        """Whether a parser that knows neither comments nor trailing commas reads it."""
        return _plain(self.text) == self.text

    def is_bare(self, keys: Keys) -> bool:
        if self.get(keys) not in ({}, []):
            return False
        if not keys:
            return not self.text.strip("{} \t\r\n")
        opening, _, closing = self._container(keys)
        return not self.text[opening + 1 : closing].strip()

    def _parse(self, text: str) -> dict[str, Any]:
        plain = _plain(text)
        try:
            data = json.loads(plain) if plain.strip() else {}
        except json.JSONDecodeError as error:
            advice = remedy(error.doc[error.pos : error.pos + 1])
            raise ValueError(f"is not valid JSON ({error.msg}: line {error.lineno}); {advice}") from None
        if not isinstance(data, dict):
            raise ValueError("does not hold a JSON object; put the settings between { and }")
        return data

    def _with(self, keys: Keys, value: Any) -> Iterator[str]:
        if not _plain(self.text).strip():
            self.text = append(self.text if self.text.strip() else "", ["{}"])
        text, newline = self.text, newline_of(self.text)
        opening, items, closing = self._container(keys[:-1])
        step = _step(text)
        if old := _find(items, keys):
            yield text[: old.value] + _written(value, _indent(text, old.start), step, newline) + text[old.end :]
            return
        label = "" if isinstance(keys[-1], int) else f"{_written(keys[-1], None, step, newline)}: "
        if items:
            indent = _indent(text, items[0].start)
        else:
            line = text[max(text.rfind("\n", 0, opening), text.rfind("\r", 0, opening)) + 1 : opening]
            outer = line[: len(line) - len(line.lstrip())]
            indent = None if line.lstrip().startswith("{") else outer + step
        item = label + _written(value, indent, step, newline)
        place = len(text[:closing].rstrip())
        if indent is None and items:
            place = _comma_after(text, items[-1], closing) + 1 or items[-1].end
        item = (" " if items else "") + item if indent is None else newline + indent + item
        if not items:
            ending = (
                "" if indent is None or re.search(r"[\r\n]", text[place:closing]) else newline + indent[: -len(step)]
            )
            yield text[:place] + item + ending + text[place:]
            yield text[:closing] + item + text[closing:]
        elif _comma_after(text, items[-1], closing) >= 0:
            yield f"{text[:place]}{item},{text[place:]}"
        else:
            yield f"{text[: items[-1].end]},{text[items[-1].end : place]}{item}{text[place:]}"

    def _without(self, keys: Keys) -> Iterator[str]:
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
        plain = _plain(self.text)
        opening = plain.index("{")
        for depth in range(len(keys)):
            item = _find(_items(plain, opening)[0], keys[: depth + 1])
            assert item
            opening = item.value
        return opening, *_items(plain, opening)


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    def blank(found: re.Match[str]) -> str:
        unclosed = found[0].startswith("/*") and not found[0][2:].endswith("*/")
        return re.sub(r"[^\r\n]", " ", found[0]) if found[1] and not unclosed else found[0]

    return pattern.sub(blank, text)


@functools.lru_cache(maxsize=2)
def _plain(text: str) -> str:
    """Strict JSON with every character at its old offset."""
    with suppress(ValueError):
        json.loads(text)  # far quicker than the search, and the one large file has no comments
        return text
    return _blanked(_TRAILING_COMMA, _blanked(_COMMENT, text))


def _items(plain: str, opening: int) -> tuple[list[_Item], int]:
    items: list[_Item] = []
    start = _past_gap(plain, opening + 1)
    while plain[start] not in "]}":
        key, value = len(items), start
        if plain[opening] == "{":
            key, after = _DECODER.raw_decode(plain, start)
            value = _past_gap(plain, after)
        items.append(_Item(key, start, value, _DECODER.raw_decode(plain, value)[1]))
        start = _past_gap(plain, items[-1].end)
    return items, start


def _past_gap(plain: str, offset: int) -> int:
    gap = _GAP.match(plain, offset)
    return gap.end() if gap else offset


def _find(items: list[_Item], keys: Keys) -> _Item | None:
    found = [item for item in items if item.key == keys[-1]]
    if len(found) > 1:
        raise ValueError(f"`{spell(keys)}` is given twice; merge the two")
    return found[0] if found else None


def _comma_after(text: str, item: _Item, closing: int) -> int:
    rest = _blanked(_COMMENT, text[item.end : closing])
    return item.end + rest.index(",") if rest.lstrip().startswith(",") else -1


def _indent(text: str, offset: int) -> str | None:
    """None unless the item at `offset` begins its line."""
    found = _INDENT.search(text, max(0, offset - 200), offset)
    return found[1] if found else None


def _step(text: str) -> str:
    found = re.search(r'[\r\n]([ \t]+)"', text)
    return found[1] if found else "  "


def _written(value: Any, indent: str | None, step: str, newline: str) -> str:
    if indent is None:
        return json.dumps(value, ensure_ascii=False)
    return json.dumps(value, ensure_ascii=False, indent=step).replace("\n", newline + indent)
