"""Finds the lines that are dreams: ideas that nobody verified. In doubt, more is a dream rather than less."""

import re
from collections.abc import Iterable, Iterator

from ..text.decoding import split_lines
from .markup import INLINE_CODE, indent_of, read_front_matter, without_fenced_code, without_literal_blocks
from .outline import Outline, Symbol

_MARKER_WORDS = r"(?:DREAM|POINT\\?[_ -]DE\\?[_ -]R(?:E\u0302?|Ê)VE)"
_POSSIBLE_MARKER = re.compile(rf"\[ ?{_MARKER_WORDS}", re.IGNORECASE)
# Unless it is in capitals, it must not be a subscript, a link or a wikilink: `ideas[dream]`, `[Dream](dream.md)`.
_MARKER = re.compile(rf"\[ ?{_MARKER_WORDS} ?\\?\]|(?<![A-Za-z0-9_\[\])])\[ ?(?i:{_MARKER_WORDS}) ?\\?\](?![(\[])")
_IN_QUOTES = re.compile(r"[\"'“‘«]\[[\w ]{5,16}\][\"'”’»]")
_LIST_ITEM = re.compile(r"\s*+(?:[-*+]|\d{1,9}[.)])\s")
_WORD = re.compile(r"[^\W_]")
_CODE_LINE = "    code"

# One reading for all languages, since it has to work where no parser does.
_CODE_TOKEN = re.compile(
    r"(?P<block>(?<![\w/*.}\"'$])/\*|/\*(?=[*\[]| \[)|<!--|--\[\[|^=begin)"
    r"|(?P<line>(?:(?<![^\s;,(){}])(?:#(?!define|error|pragma)|//|--(?![\w(]))|# |// |^[ \t]*+[;%]).*)"
    r"|(?P<string>\"\"\"|'''|`)"
    r"|(?<=[=(, ])/(?:[^/\\\s]|\\.){1,200}+/"  # a regular expression, whose quotes open nothing
    r"|\\.|\"(?:[^\"\\\n]|\\.)*+\"?|(?<![&<])'(?:[^'\\\n]|\\.)*+'?",
    re.MULTILINE,
)
_CLOSERS = {"/*": "*/", "<!--": "-->", "--[[": "]]", "=begin": "\n=end"}


def dreams_in_code(text: str) -> list[tuple[int, int]]:
    """The lines of the comments that hold a marker, as merged, inclusive ranges."""
    return merge_ranges(_marked_comments(text)) if _POSSIBLE_MARKER.search(text) else []


def dreams_in_prose(text: str, outline: Outline) -> list[tuple[int, int]]:
    """The lines of the paragraphs and sections that hold a marker, or all of them if the front matter says so."""
    fields = read_front_matter(text).fields
    if fields.get("trust") == "dream" or _is_marked(fields.get("title", "")):
        return [(1, len(split_lines(text)))]
    if not _POSSIBLE_MARKER.search(text):
        return []
    lines = without_literal_blocks(without_fenced_code(split_lines(text), lenient=True, filler=_CODE_LINE), _CODE_LINE)
    return merge_ranges(_marked_prose(lines, [symbol for symbol in outline.symbols if symbol.kind == "heading"]))


def merge_ranges(ranges: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Sorts line ranges, and joins those that overlap or touch."""
    merged: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if merged and start <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def _is_marked(text: str) -> bool:
    return bool(_POSSIBLE_MARKER.search(text) and _MARKER.search(_IN_QUOTES.sub(" ", INLINE_CODE.sub(" ", text))))


def _marked_prose(lines: list[str], headings: list[Symbol]) -> Iterator[tuple[int, int]]:
    """The paragraphs, list items and sections that a marker applies to."""
    sections = {heading.start: heading for heading in headings}
    last_heading: Symbol | None = None
    lone_marker = 0  # the line of a marker that stands alone, and so speaks of what follows
    for start, end in _paragraphs(lines, sections):
        section = sections.get(start)
        marked = [number for number in range(start, end + 1) if _is_marked(lines[number - 1])]
        if lone_marker:
            yield lone_marker, section.end if section else end
        lone_marker = 0
        if section:
            last_heading = section
            if marked:
                yield section.lead, section.end
        elif marked:
            yield from _marked_parts(lines, start, end, set(marked))
            if last_heading and start == _heading_end(lines, last_heading) + 1 and _stands_alone(lines[start - 1]):
                yield last_heading.lead, last_heading.end
            if start == end and _stands_alone(lines[start - 1]):
                lone_marker = start


def _stands_alone(line: str) -> bool:
    return _is_marked(line) and not _WORD.search(_MARKER.sub("", line))


def _paragraphs(lines: list[str], sections: dict[int, Symbol]) -> Iterator[tuple[int, int]]:
    """Runs of lines that are not blank. A heading is a run of its own."""
    number = 1
    while number <= len(lines):
        start = number
        if start in sections:
            number = _heading_end(lines, sections[start])
            yield start, number
        elif lines[start - 1].strip():
            while number < len(lines) and lines[number].strip() and number + 1 not in sections:
                number += 1
            yield start, number
        number += 1


def _heading_end(lines: list[str], heading: Symbol) -> int:
    """The line of the underline, if the heading has one."""
    below = lines[heading.line].strip() if heading.line < len(lines) else ""
    return heading.line + 1 if len(set(below)) == 1 and not below.isalnum() else heading.line


def _marked_parts(lines: list[str], start: int, end: int, marked: set[int]) -> Iterator[tuple[int, int]]:
    """An item of a list is a paragraph of its own, with all that is indented under it. A lead-in takes the list."""
    item = covered_to = 0
    for number in range(start, end + 1):
        if _LIST_ITEM.match(lines[number - 1]):
            item = number
        if number in marked and number > covered_to:
            if not item:
                yield start, end
                return
            covered_to = _item_end(lines, item, end)
            yield item, covered_to


def _item_end(lines: list[str], item: int, paragraph_end: int) -> int:
    margin, last = indent_of(lines[item - 1]), item
    for number in range(item + 1, len(lines) + 1):
        line = lines[number - 1]
        if not line.strip():
            continue
        if indent_of(line) <= margin and (number > paragraph_end or _LIST_ITEM.match(line)):
            break
        last = number
    return last


def _marked_comments(text: str) -> Iterator[tuple[int, int]]:
    """Comments of one style on adjoining lines are one block. A comment after code is a block of its one line."""
    widths = [len(line.strip()) for line in text.split("\n")]
    first = last = 0
    marked, style = False, ""
    for line, comment in _comments(text):
        opener = comment[0] if len(comment) == widths[line - 1] else ""
        continues_block = opener and opener == style and line == last + 1
        if not continues_block:
            if marked:
                yield first, last
            first, marked = line, False
        last, style = line + comment.count("\n"), opener
        marked = marked or _is_marked(comment)
    if marked:
        yield first, last


def _comments(text: str) -> Iterator[tuple[int, str]]:
    """Each comment with its first line. An opening that is never closed is taken for an operator."""
    position = counted_to = 0
    line = 1
    unclosed: set[str] = set()
    while token := _CODE_TOKEN.search(text, position):
        position = token.end()
        if opening := token["block"] or token["string"]:
            closer = _CLOSERS.get(opening, opening)
            end = -1 if opening in unclosed else _find_closer(text, closer, position, bool(token["string"]))
            if end < 0:
                unclosed.add(opening)
                continue
            position = end + len(closer)
        if token["line"] or token["block"]:
            line += text.count("\n", counted_to, token.start())
            counted_to = token.start()
            yield line, text[counted_to:position].strip()


def _find_closer(text: str, closer: str, position: int, escapable: bool) -> int:
    end = text.find(closer, position)
    while escapable and end > 0 and text[end - 1] == "\\" and text[end - 2] != "\\":
        end = text.find(closer, end + 1)
    return end
