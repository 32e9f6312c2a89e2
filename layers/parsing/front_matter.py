"""Reads the block of fields at the top of a note.

This is no YAML parser, on purpose: `tier:` and `trust: dream` protect people, who type them by hand, so a slip that
a parser would reject must still protect. Where a note can be read in two ways, the more guarded reading wins.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..text.decoding import split_lines
from ..tiers import Tier, note_tier

_QUOTES = "\"'`“”‘’«»"
_PADDING = " \t\u00a0\u3000\u200b\ufeff"
_RULE = r"(?:-{3,}+|\+{3,}+|[—–][-—–]*+)"
_OPENING = re.compile(rf"{_RULE}\s*+(?:ya?ml|toml|#.*)?", re.IGNORECASE)
_CLOSING = re.compile(rf"(?:{_RULE}|\.\.\.)\s*+(?:#.*)?")
_FIELD = re.compile(rf"[-*:{{\s]*+[{_QUOTES}]?(\w[\w .-]{{0,60}}+)[{_QUOTES}*]*+\s*+[:=：](.*)")
_INLINE_PROTECTION = re.compile(
    rf"\b(tier|trust)[{_QUOTES}]?\s*+[:=：]\s*+[{_QUOTES}]?([\w-]++(?: \w++(?! ?[:=])){{0,2}})", re.IGNORECASE
)
_QUOTED = re.compile(rf"([{_QUOTES}])([^{_QUOTES}]*+)[{_QUOTES}]\s*+[,;}}]?\s*+(?:#.*)?")
_COMMENT = re.compile(r"(?:^|\s)#")
_BLOCK_SCALAR = re.compile(r"[|>][-+]?")
_DREAM = re.compile(r"(?<![^\W_])(?:dreams?|r[eê]ve)(?![^\W_])", re.IGNORECASE)
_STRAY_FIELD_LINES = 12
_STRAY_FIELD_CHARS = 2000
_MOST_TIER_VALUES = 50


class FrontMatter(NamedTuple):
    """The fields at the top of a note, and where they end."""

    fields: dict[str, str]
    """Keys in lower case; values without quotes and comments. `trust` is exactly `dream` if any spelling says so."""
    end: int
    """The block's last line, or 0 if there is no block. A stray `tier:` near the top counts even then."""


def read_front_matter(text: str) -> FrontMatter:
    """The fields of a YAML (`---`) or TOML (`+++`) block. Of repeated `tier` or `trust` the strictest wins."""
    lines = text.split("\n", _STRAY_FIELD_LINES)
    if _is_preamble(lines[0]) or _OPENING.fullmatch(lines[0].strip(_PADDING)):  # else only the first lines count
        lines = split_lines(text)
    first, last, end = _find_block(lines)
    pairs = list(_read_fields(lines[first:last]))
    if not pairs:
        end = 0
    pairs += [pair for pair in _stray_protections(lines[end : end + _STRAY_FIELD_LINES]) if _protects(*pair)]
    fields = dict(reversed(pairs))
    if tiers := list(dict.fromkeys(value for key, value in pairs if key == "tier" and value)):
        # Weighing a spelling is slow, and a note that names this many tiers has not said which it means.
        fields["tier"] = max(tiers, key=_declared_tier) if len(tiers) <= _MOST_TIER_VALUES else Tier.DO_NOT_EXTRACT.name
    if any(key == "trust" and _DREAM.search(value) for key, value in pairs):
        fields["trust"] = "dream"
    return FrontMatter(fields, end)


def _find_block(lines: list[str]) -> tuple[int, int, int]:
    """The slice of `lines` to take fields from, and the block's last line."""
    first = next((number for number, line in enumerate(lines, 1) if not _is_preamble(line)), 0)
    if not first or not _OPENING.fullmatch(lines[first - 1].strip(_PADDING)):
        return 0, 0, 0
    opening_is_indented = lines[first - 1][0].isspace()
    last_field = first
    in_prose = after_blank = False
    for index in range(first, len(lines)):
        line = lines[index].strip(_PADDING)
        inside_value = lines[index].startswith(("    ", "\t")) and not opening_is_indented
        if _CLOSING.fullmatch(line) and not inside_value:
            # After prose this may be a mere horizontal rule: `tier` and `trust` count, but prose stays prose.
            return first, index, last_field if in_prose else index + 1
        if in_prose and line.startswith(("```", "~~~")):
            break
        if line and not in_prose and not line.startswith("#"):
            if _FIELD.match(line) or lines[index].startswith((" ", "\t", "- ", "[", "]", "}")):
                last_field = index + 1
            elif after_blank:
                in_prose = True
        after_blank = not line or line.startswith("#")
    return first, last_field, last_field


def _is_preamble(line: str) -> bool:
    line = line.strip(_PADDING)
    return not line or (line.startswith("<!--") and line.endswith("-->"))


def _read_fields(lines: list[str]) -> Iterator[tuple[str, str]]:
    """Each key with its value, which may stand on the following lines. Nested keys count as any other."""
    key, parts = "", []
    for raw in lines:
        line = raw.strip(_PADDING)
        if "{" in line:
            yield from _inline_protections(line)
        if field := _FIELD.match(line):
            if key:
                yield key, ", ".join(parts)
            key, value = field[1].strip().lower(), _plain_value(field[2])
            parts = [value] if value and not _BLOCK_SCALAR.fullmatch(value) else []
        elif not parts or raw.startswith((" ", "\t", "- ")):
            continuation = _plain_value(line.removeprefix("- "))
            if continuation:
                parts.append(continuation)
    if key:
        yield key, ", ".join(parts)


def _stray_protections(lines: list[str]) -> Iterator[tuple[str, str]]:
    """Fields outside the block: under a title, in a second block, in a comment or with no dashes. Not examples."""
    for raw in lines:
        line = raw.strip(_PADDING)
        if line.startswith(("```", "~~~")) or line.endswith("::"):
            return
        if line.startswith(("---", "+++", "<!--")):
            yield from _inline_protections(line[:_STRAY_FIELD_CHARS])
        elif "`" not in line and (field := _FIELD.match(line)):
            yield field[1].strip().lower(), _plain_value(field[2])


def _protects(key: str, value: str) -> bool:
    """Outside a block these may be ordinary words ("Tier: 2"), so only a short and clear protection counts."""
    if key == "tier":
        return value.count(" ") <= 2 and _declared_tier(value) >= Tier.PRIVATE_SENSITIVE
    return key == "trust" and bool(_DREAM.fullmatch(value))


def _inline_protections(line: str) -> Iterator[tuple[str, str]]:
    return ((key.lower(), value) for key, value in _INLINE_PROTECTION.findall(line))


def _plain_value(written: str) -> str:
    written = written.strip(_PADDING)
    if quoted := _QUOTED.fullmatch(written):
        return quoted[2].strip(_PADDING)
    return _COMMENT.split(written, maxsplit=1)[0].strip(_PADDING + _QUOTES)


def _declared_tier(value: str) -> Tier:
    return note_tier(None, Tier.SEMI_PRIVATE, {"tier": value})
