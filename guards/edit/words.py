"""Identifiers that hold a banned word. Comments and strings may say what they like."""

import re
from collections.abc import Sequence

from ...layers.text.terms import word_parts, words
from .source import Occurrence, ParsedSource, line_of

_NAME_TYPES = re.compile(r".*identifier(?:_pattern)?|name|constant|variable_name|(?:instance|class|global)_variable")


def added_words(old: ParsedSource, new: ParsedSource, banned: Sequence[str]) -> list[Occurrence]:
    """Finds the new identifiers that hold a banned word.

    Each has the identifier as its owner. `neuron` bans `NeuronPool` and `fire_neurons`, but not `neuronal`.
    """
    phrases = {entry: re.escape(" ".join(parts)) for entry in banned if (parts := _parts(entry))}
    patterns = {entry: re.compile(rf"\b{_with_plural(phrase)}\b") for entry, phrase in phrases.items()}
    found = []
    for name, line in _identifiers(new).items():
        spelled = " ".join(_parts(name))
        entry = next((entry for entry, pattern in patterns.items() if pattern.search(spelled)), None)
        if entry is not None:
            found.append(Occurrence(line, name, entry))
    old_names = _identifiers(old) if found else {}
    return [occurrence for occurrence in found if occurrence.owner not in old_names]


def may_hold(text: str, banned: Sequence[str]) -> bool:
    """Whether a text has the letters of a banned word anywhere. Most files do not, and need no parsing."""
    letters = (text if text.isascii() else " ".join(words(text))).casefold()
    return any(all(part.removesuffix("y") in letters for part in _parts(entry)) for entry in banned)


def _identifiers(source: ParsedSource) -> dict[str, int]:
    """Maps each identifier to the first line that has it."""
    nodes = [
        node for node in source.nodes(*filter(_NAME_TYPES.fullmatch, source.by_type)) if not node.named_child_count
    ]
    if source.language == "bash":
        nodes += [name for node in source.nodes("function_definition") if (name := node.child_by_field_name("name"))]
    return {source.text_of(node): line_of(node) for node in sorted(nodes, key=line_of, reverse=True)}


def _parts(name: str) -> list[str]:
    return [part.casefold() for word in words(name) for part in word_parts(word)]


def _with_plural(phrase: str) -> str:
    return f"{phrase[:-1]}(?:ys?|ies)" if phrase.endswith("y") else f"{phrase}(?:e?s)?"
