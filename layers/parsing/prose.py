"""Outlines Markdown and reStructuredText by heading."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..text.decoding import split_lines
from .markup import (
    INLINE_CODE,
    blank_out,
    heading_words,
    indent_of,
    literal_blocks,
    markdown_mentions,
    read_front_matter,
    rst_mentions,
    without_fenced_code,
)
from .outline import Outline, Symbol

_HASHES = re.compile(r" {0,3}(#{1,6})(?:[ \t\u00a0\u3000]|$)(.*)")
_UNDERLINE = re.compile(r" {0,3}(?:=++|--++)[ \t]*+")
_NOT_A_TITLE = re.compile(r"    |\t| *+(?:[-*+] |\d{1,9}[.)] |[>|<]|[-*_= ]++$)")
_ADORNMENT = re.compile(r"([!-/:-@\[-`{-~])\1++[ \t]*+")
_RST_SIGN = re.compile(r"^\.\. (?:[\w:-]++(?<=::)|_[^:\n]++:)|:[a-z]{2,12}:`", re.MULTILINE)
_RST_TITLE = re.compile(r"^\w.*+\n(?:={3,}+|-{3,}+|~{3,}+|\*{3,}+) *+$", re.MULTILINE)
_DEEPEST_LEVEL = 6
_LONG_ENOUGH_UNDERLINE = 4  # as in docutils, which accepts this under a longer title


class _Heading(NamedTuple):
    """A heading as it is written. Its three line numbers mean what they do in `Symbol`."""

    level: int
    written: str
    lead: int
    start: int
    line: int


def outline_markdown(text: str) -> Outline:
    """Outlines Markdown: sections, relative links, and the identifiers in inline code."""
    lines = _body_lines(text)
    lines = without_fenced_code(lines, lenient=True)
    mentions = [
        mention
        for number, line in enumerate(lines, 1)
        if "`" in line or "]" in line
        for mention in markdown_mentions(number, line)
    ]
    return Outline(_sections(_markdown_headings(lines), len(lines)), mentions)


def outline_rst(text: str) -> Outline:
    """Outlines reStructuredText: sections, `:doc:` links, and the identifiers in roles and inline literals."""
    lines = _body_lines(text)
    mentions = [
        mention
        for number, line in enumerate(blank_out(lines, literal_blocks(lines)), 1)
        if "`" in line
        for mention in rst_mentions(number, line)
    ]
    return Outline(_sections(_rst_headings(lines), len(lines)), mentions)


def looks_like_rst(text: str) -> bool:
    """Whether a `.txt` file has a directive, a role or an underlined title."""
    body = "\n".join(_body_lines(text))
    return bool(_RST_TITLE.search(body) or _RST_SIGN.search(body))


def _body_lines(text: str) -> list[str]:
    """The lines, with blanks in place of the front matter."""
    end = read_front_matter(text).end
    return [""] * end + split_lines(text)[end:]


def _markdown_headings(lines: list[str]) -> Iterator[_Heading]:
    paragraph = 0  # the first line of the paragraph that is open
    for number, line in enumerate(lines, 1):
        if not line or line.isspace():
            paragraph = 0
        elif hashes := _HASHES.match(line):
            written = hashes[2].strip()
            without_hashes = written.rstrip("#")
            if without_hashes[-1:] in " \t":  # `## Title ##`, but not `## C#`
                written = without_hashes
            yield _Heading(len(hashes[1]), written, number, number, number)
            paragraph = 0
        elif _UNDERLINE.fullmatch(line):
            title = lines[paragraph - 1 : number - 1] if paragraph else []
            if title and not any(map(_NOT_A_TITLE.match, title)):
                yield _Heading(1 if "=" in line else 2, " ".join(title), paragraph, paragraph, paragraph)
            paragraph = 0
        elif not paragraph:
            paragraph = number


def _rst_headings(lines: list[str]) -> Iterator[_Heading]:
    """A style of adornment takes its level from the order in which the styles first appear."""
    levels: dict[tuple[str, bool], int] = {}
    previous_end = 0  # the last line of the heading before
    for index, line in enumerate(lines):
        if index <= previous_end or not line or not _ADORNMENT.fullmatch(line):
            continue
        title, rule = lines[index - 1].rstrip(), line.rstrip()
        if not title or _ADORNMENT.fullmatch(title) or len(rule) < min(len(title), _LONG_ENOUGH_UNDERLINE):
            continue
        above = lines[index - 2].rstrip() if index - 2 >= previous_end else ""
        overlined = above == rule
        if not overlined and (above or title[0].isspace()):
            continue
        start = index - 1 if overlined else index
        level = levels.setdefault((rule[0], overlined), min(len(levels) + 1, _DEEPEST_LEVEL))
        yield _Heading(level, title.replace("``\\", "``"), _first_label(lines, start), start, index)
        previous_end = index + 1


def _first_label(lines: list[str], start: int) -> int:
    """Labels such as `.. _install:` stand above the section that they name."""
    lead = start
    for number in range(start - 1, 0, -1):
        line = lines[number - 1].rstrip()
        if line.startswith(".. _") and line.endswith(":"):
            lead = number
        elif line:
            break
    return lead


def _sections(headings: Iterable[_Heading], last_line: int) -> list[Symbol]:
    symbols: list[Symbol] = []
    enclosing: list[tuple[int, int]] = []  # a level and a position in `symbols`
    for level, written, lead, start, line in headings:
        if not (name := heading_words(written)):
            continue
        while enclosing and enclosing[-1][0] >= level:
            _, closed = enclosing.pop()
            symbols[closed] = symbols[closed]._replace(end=lead - 1)
        scope = symbols[enclosing[-1][1]].qualified if enclosing else ""
        signature = f"{'#' * level} {name}"
        symbols.append(Symbol(name, scope, "heading", lead, start, line, last_line, len(enclosing), signature))
        enclosing.append((level, len(symbols) - 1))
    return symbols


# Finds the lines that are dreams: ideas that nobody verified. In doubt, more is a dream rather than less.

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


def dream_ranges(text: str, outline: Outline, *, prose: bool) -> list[tuple[int, int]]:
    """The lines that are dreams, as merged, inclusive ranges.

    In prose a marker takes its paragraph or section; in code, its comment.
    """
    if not prose:
        return merge_ranges(_marked_comments(text)) if _POSSIBLE_MARKER.search(text) else []
    fields = read_front_matter(text).fields
    if fields.get("trust") == "dream" or _is_marked(fields.get("title", "")):
        return [(1, len(split_lines(text)))]
    if not _POSSIBLE_MARKER.search(text):
        return []
    lines = split_lines(text)
    lines = without_fenced_code(lines, lenient=True, filler=_CODE_LINE)
    lines = blank_out(lines, literal_blocks(lines), _CODE_LINE)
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
