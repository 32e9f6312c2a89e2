"""A settings file's text and its data, changed together. The text is kept wherever the data stays the same."""

import copy
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

Keys = tuple[str | int, ...]


class Document(ABC):
    """Raises ValueError, with the cause and the remedy, for a text that it cannot read or edit."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.data = self._parse(text)

    def get(self, keys: Keys) -> Any:
        """None if there is no such value."""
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
            keys, value = keys[:-1], [value] if isinstance(keys[-1], int) else {keys[-1]: value}
        kind, name = (list, "a list") if isinstance(keys[-1], int) else (dict, "a table of names and values")
        if not isinstance(parent, kind):
            raise ValueError(f"`{spell(keys[:-1])}` is not {name}; correct it or remove it")

        def change(container: Any) -> None:
            if keys[-1] == len(container):
                container.append(value)
            else:
                container[keys[-1]] = value

        self._accept(self._with(keys, value), keys, change)

    def remove(self, keys: Keys) -> None:
        self._accept(self._without(keys), keys, lambda container: container.pop(keys[-1]))

    def _accept(self, texts: Iterator[str], keys: Keys, change: Callable[[Any], object]) -> None:
        """Takes the first text that, when parsed again, differs by this change and by nothing else."""
        expected = container = copy.copy(self.data)
        for key in keys[:-1]:
            container[key] = container = copy.copy(container[key])  # pyright: ignore[reportArgumentType]
        change(container)
        for text in texts:
            try:
                data = self._parse(text)
            except ValueError:
                continue
            if self._same(data, expected, keys):
                self.text, self.data = text, data
                return
        raise ValueError(f"`{spell(keys)}` cannot be edited without changing other settings; edit it by hand")

    def _same(self, data: dict[str, Any], expected: dict[str, Any], keys: Keys) -> bool:
        return data == expected or _canonical(data) == _canonical(expected)  # NaN is not equal to itself

    @abstractmethod
    def _parse(self, text: str) -> dict[str, Any]: ...

    @abstractmethod
    def _with(self, keys: Keys, value: Any) -> Iterator[str]:
        """Ways to write the text with this value, best first. The value's container exists."""

    @abstractmethod
    def _without(self, keys: Keys) -> Iterator[str]: ...

    @abstractmethod
    def is_bare(self, keys: Keys) -> bool:
        """Whether this is a container with nothing in it, not even a comment."""


def spell(keys: Keys) -> str:
    return ".".join(map(str, keys))


def remedy(character: str) -> str:
    """For a parser that stopped at this character."""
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
