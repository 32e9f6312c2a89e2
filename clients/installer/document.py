"""Edits the values in a settings file, keeping every other byte of its text."""

import codecs
import copy
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

Keys = tuple[str | int, ...]


class Document(ABC):
    """A settings file's text and its data, changed together. The text stays wherever the data does.

    Raises ValueError, with the cause and the remedy, for a text that it cannot read or edit.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.data = self._parse(text)

    def get(self, keys: Keys) -> Any:
        """The value that `keys` lead to, or None if there is none."""
        value: Any = self.data
        for key in keys:
            if isinstance(key, int):
                value = value[key] if isinstance(value, list) and key < len(value) else None
            else:
                value = value.get(key) if isinstance(value, dict) else None
        return value

    def put(self, keys: Keys, value: Any) -> None:
        """Sets a value, with the containers that lead to it. The index after a list's last item appends."""
        if self.get(keys) == value:
            return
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
        return data == expected or _canonical(data) == _canonical(expected)  # NaN is not equal to itself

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


def syntax_remedy(character: str) -> str:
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


def _canonical(data: dict[str, Any]) -> str:
    return json.dumps(data, sort_keys=True, default=str)


# Adds lines to the end of a text, and takes them out so that the text is again what it was.

_LINE_BREAK = re.compile(r"[\r\n]")
_LAST_NEWLINE = re.compile(r"(?:\r\n|\r|\n)\Z")
_LAST_BLANK_LINE = re.compile(r"(?:(?<=\n)\r?\n|(?<=\r)\r)\Z")


def newline_of(text: str) -> str:
    """The line end that `text` uses. Never a lone CR, which does not end a line for git."""
    found = _LINE_BREAK.search(text)
    return "\r\n" if found and found[0] == "\r" else "\n"


def append(text: str, lines: list[str]) -> str:
    """Adds lines after a blank line. A text with no final newline keeps that habit, so that `cut` can undo this."""
    newline = newline_of(text)
    block = newline.join(lines)
    if not text:
        return block + newline
    return text + newline + block + newline if text.endswith("\n") else text + newline * 2 + block


def cut(text: str, start: int, end: int) -> str:
    """Removes the whole lines from `start` to `end`, and the blank line before them."""
    before = _LAST_BLANK_LINE.sub("", text[:start])
    return before + text[end:] if text[end - 1] in "\r\n" else _LAST_NEWLINE.sub("", before)


def with_block(text: str, first: str, last: str, lines: list[str] | None) -> str:
    """`text` with `lines` between the two marker lines, or with no such block. Raises ValueError for a lone marker."""
    spans = _marked_blocks(text, first, last)
    for start, end in reversed(spans if lines is None else spans[1:]):
        text = cut(text, start, end)
    if lines is None:
        return text
    if not spans:
        return append(text, [first, *lines, last])
    start, end = spans[0]
    before_line_end = len(text[:end].rstrip("\r\n"))
    return text[:start] + newline_of(text).join([first, *lines, last]) + text[before_line_end:]


def _marked_blocks(text: str, first: str, last: str) -> list[tuple[int, int]]:
    marker = rf"(?<![^\r\n])[^\S\r\n]*(?:({_any_spacing(first)})|{_any_spacing(last)})[^\S\r\n]*(?:\r\n|\r|\n|\Z)"
    marks = list(re.finditer(marker, text, re.IGNORECASE))
    openings, closings = marks[::2], marks[1::2]
    if len(openings) != len(closings) or not all(mark[1] for mark in openings) or any(mark[1] for mark in closings):
        raise ValueError(f"the lines `{first}` and `{last}` are not in pairs; restore the missing one, or delete both")
    return [(opening.start(), closing.end()) for opening, closing in zip(openings, closings, strict=True)]


def _any_spacing(marker: str) -> str:
    return r"[^\S\r\n]*".join(map(re.escape, marker.split()))


class EditableText(NamedTuple):
    """A UTF-8 file's text, in a form that gives back every byte that an edit leaves alone."""

    text: str
    bom: bytes

    @classmethod
    def of(cls, data: bytes) -> "EditableText | None":
        """None if the bytes are UTF-16, or no text."""
        if b"\0" in data or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return None
        bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        return cls(data.removeprefix(bom).decode("utf-8", "surrogateescape"), bom)

    def encode(self) -> bytes:
        """The bytes to write."""
        return self.bom + self.text.encode("utf-8", "surrogateescape")
