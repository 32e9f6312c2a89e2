"""Finds the parts of a note that are not prose: its front matter, and its fenced and literal blocks of code.

Front matter is not read by a YAML parser, on purpose: `tier:` and `trust: dream` protect people, who type them by hand,
so a slip that a parser would reject must still protect. Where it can be read in two ways, the more guarded one wins.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...vaults.tiers import Tier, note_tier
from ..text.decoding import split_lines

INLINE_CODE = re.compile(r"``([^`\n]++)``|`([^`\n]++)`")

_CODE_DIRECTIVE = re.compile(r"\.\. ++(?:code|code-block|sourcecode|console|doctest|ipython|parsed-literal)::")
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

_FENCE = re.compile(
    r"(?P<margin>[ \t>]*+(?:[-*+] ++|\d{1,9}[.)] ++)?)"  # indentation, quote marks, a list marker
    r"(?P<marks>`{3,}+(?=[^`]*+$)|~{3,}+)"
    r"(?P<label>.*)"
)
_EXTRA_INDENT_ALLOWED = 3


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


class FencedBlock(NamedTuple):
    """`lines[start:end]` is a code block with its fences. One that is never closed runs to the last line."""

    start: int
    end: int
    is_closed: bool


def fenced_blocks(lines: list[str], *, lenient: bool = False) -> Iterator[FencedBlock]:
    """The code blocks in `lines`, in order.

    `lenient` suits notes that people wrote: a fence may stand in a block quote, the closing one may be indented
    any way, and `~~~ a title ~~~` is an ornament.
    """
    start, opening = 0, None
    for index, line in enumerate(lines):
        fence = _match_fence(line, lenient) if "```" in line or "~~~" in line else None
        if fence is None:
            continue
        if opening is None:
            start, opening = index, fence
        elif _closes(fence, opening, lenient):
            yield FencedBlock(start, index + 1, is_closed=True)
            opening = None
    if opening is not None:
        yield FencedBlock(start, len(lines), is_closed=False)


def without_fenced_code(lines: list[str], *, lenient: bool = False, filler: str = "") -> list[str]:
    """A copy of `lines` with `filler` for each line of a closed block. A fence that never closes hides nothing."""
    closed = ((start, end) for start, end, is_closed in fenced_blocks(lines, lenient=lenient) if is_closed)
    return _blank_out(lines, closed, filler)


def _match_fence(line: str, lenient: bool) -> re.Match[str] | None:
    fence = _FENCE.match(line)
    if fence is None:
        return None
    if lenient:
        is_ornament = fence["marks"].startswith("~") and "~" in fence["label"]
        return None if is_ornament else fence
    return None if ">" in fence["margin"] else fence


def _closes(fence: re.Match[str], opening: re.Match[str], lenient: bool) -> bool:
    if not fence["marks"].startswith(opening["marks"]) or fence["label"].strip():
        return False
    if lenient:
        return True
    extra_indent = len(fence["margin"].expandtabs(4)) - len(opening["margin"].expandtabs(4))
    return not fence["margin"].strip() and extra_indent <= _EXTRA_INDENT_ALLOWED


def without_literal_blocks(lines: list[str], filler: str = "") -> list[str]:
    """A copy of `lines` with `filler` for each line that reStructuredText shows as code."""
    return _blank_out(lines, _literal_blocks(lines), filler)


def _literal_blocks(lines: list[str]) -> Iterator[tuple[int, int]]:
    """The slices of `lines` that hold what is indented after `::` or a code directive."""
    end = 0
    for index, line in enumerate(lines):
        if index < end or "::" not in line:
            continue
        words = line.strip()
        if _CODE_DIRECTIVE.match(words) or (words.endswith("::") and not words.startswith(".. ")):
            margin, end = indent_of(line), index + 1
            while end < len(lines) and (not lines[end].strip() or indent_of(lines[end]) > margin):
                end += 1
            last = end
            while not lines[last - 1].strip():
                last -= 1
            yield index + 1, last


def _blank_out(lines: list[str], blocks: Iterator[tuple[int, int]], filler: str) -> list[str]:
    """A copy of `lines` with `filler` for each line in `blocks`."""
    blanked = lines.copy()
    for start, end in blocks:
        blanked[start:end] = [filler] * (end - start)
    return blanked


def indent_of(line: str) -> int:
    """The width of a line's indentation, with tab stops four apart."""
    return len(line[: len(line) - len(line.lstrip())].expandtabs(4))
