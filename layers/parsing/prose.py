"""Outlines Markdown and reStructuredText by heading, with the links and the names of code that they mention.

Every pattern here stops at the next character that could start it again, which keeps hostile input linear.
"""

import html
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..text.decoding import split_lines
from .languages import language_of
from .markup import INLINE_CODE, read_front_matter, without_fenced_code, without_literal_blocks
from .outline import Mention, Outline, Symbol

_HASHES = re.compile(r" {0,3}(#{1,6})(?:[ \t\u00a0\u3000]|$)(.*)")
_UNDERLINE = re.compile(r" {0,3}(?:=++|--++)[ \t]*+")
_NOT_A_TITLE = re.compile(r"    |\t| *+(?:[-*+] |\d{1,9}[.)] |[>|<]|[-*_= ]++$)")
_ADORNMENT = re.compile(r"([!-/:-@\[-`{-~])\1++[ \t]*+")
_RST_SIGN = re.compile(r"^\.\. (?:[\w:-]++(?<=::)|_[^:\n]++:)|:[a-z]{2,12}:`", re.MULTILINE)
_RST_TITLE = re.compile(r"^\w.*+\n(?:={3,}+|-{3,}+|~{3,}+|\*{3,}+) *+$", re.MULTILINE)
_DEEPEST_LEVEL = 6
_LONG_ENOUGH_UNDERLINE = 4  # as in docutils, which accepts this under a longer title

_LINK = re.compile(
    r"\]\( *+(?:<([^<>\n]++)>|([^()<>\"\n]++(?=[)\"])))"
    r"|\[\[([^\[\]|\n]++)(?:\|[^\[\]\n]*+)?\]\]"
    r"|^ {0,3}\[(?!\^)[^\[\]\n]++\]: ++<?([^\s<>]++)>?(?: ++[\"'(].*)?$"
)
_ROLE = re.compile(r":([a-z]{2,12}):`([^`]++)`|``([^`]++)``|`([^`]++)`(_?)")
_CODE_ROLES = frozenset(
    {"func", "meth", "class", "attr", "exc", "data", "const", "obj", "mod", "type", "member", "macro", "setting", "any"}
)
_NOT_RELATIVE = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*+:(?! )|//|#")
_IDENTIFIER = re.compile(r"[~!.@]?((?:[^\W\d]\w*+(?:\.|::|#))*+[^\W\d]\w*+)(\(.*\))?")
_SEPARATOR = re.compile(r"\.|::|#")
_FILE_ENDINGS = frozenset({"md", "rst", "txt", "json", "yaml", "yml", "toml", "ini", "cfg", "html", "xml", "css"})
_LONGEST_NAME = 200

_HEADING_MARKUP = re.compile(
    r"\\(?P<escaped>[!-/:-@\[-`{-~])"
    r"|(?::[\w:]{1,20}:)?`++(?P<code>[^`]++)`++_{0,2}"
    r"|!?\[(?P<label>[^\[\]]*+)\]\([^()]*+\)"
    r"|(?P<strong>\*{1,3}+)(?P<stressed>[^*\s][^*]*+)(?<!\s)(?P=strong)(?!\w)"
    r"|</?(?:a|b|i|u|em|br|img|kbd|sub|sup|code|span|small|strong|font|div|abbr|mark|tt)\b[^<>]*+>"
    r"|<!--[^<>]*+>|\{ ?(?:#|: |/\*)[^{}]*+\}"
)
_LONGEST_HEADING_SOURCE = 2000


class _Heading(NamedTuple):
    """A heading as it is written. Its three line numbers mean what they do in `Symbol`."""

    level: int
    written: str
    lead: int
    start: int
    line: int


def outline_markdown(text: str) -> Outline:
    """Outlines Markdown: sections, relative links, and the identifiers in inline code."""
    lines = without_fenced_code(_body_lines(text), lenient=True)
    mentions = [
        mention
        for number, line in enumerate(lines, 1)
        if "`" in line or "]" in line
        for mention in _markdown_mentions(number, line)
    ]
    return Outline(_sections(_markdown_headings(lines), len(lines)), mentions)


def outline_rst(text: str) -> Outline:
    """Outlines reStructuredText: sections, `:doc:` links, and the identifiers in roles and inline literals."""
    lines = _body_lines(text)
    mentions = [
        mention
        for number, line in enumerate(without_literal_blocks(lines), 1)
        if "`" in line
        for mention in _rst_mentions(number, line)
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
        if not (name := _heading_words(written)):
            continue
        while enclosing and enclosing[-1][0] >= level:
            _, closed = enclosing.pop()
            symbols[closed] = symbols[closed]._replace(end=lead - 1)
        scope = symbols[enclosing[-1][1]].qualified if enclosing else ""
        signature = f"{'#' * level} {name}"
        symbols.append(Symbol(name, scope, "heading", lead, start, line, last_line, len(enclosing), signature))
        enclosing.append((level, len(symbols) - 1))
    return symbols


def _heading_words(written: str) -> str:
    """A heading as a reader sees it: no anchors, tags, escapes, link targets or emphasis."""
    words = " ".join(html.unescape(_HEADING_MARKUP.sub(_visible_text, written[:_LONGEST_HEADING_SOURCE])).split())
    return words if len(words) <= _LONGEST_NAME else f"{words[:_LONGEST_NAME]}…"


def _visible_text(markup: re.Match[str]) -> str:
    if code := markup["code"]:
        is_reference = markup[0].startswith(":") or markup[0].endswith("_")
        return (code.partition("<")[0].strip("~ ") or code) if is_reference else code
    if inner := markup["label"] or markup["stressed"]:
        return _HEADING_MARKUP.sub(_visible_text, inner)
    return markup["escaped"] or ""


def _markdown_mentions(number: int, line: str) -> Iterator[Mention]:
    """The identifiers in a Markdown line's inline code, and its relative links."""
    if "`" in line:
        for double, single in INLINE_CODE.findall(line):
            yield from _identifier_mention(number, double or single)
        line = INLINE_CODE.sub("code", line)
    if "]" in line:
        for bracketed, plain, wiki, defined in _LINK.findall(line):
            yield from _link_mention(number, bracketed or plain or wiki.rstrip("\\") or defined)


def _rst_mentions(number: int, line: str) -> Iterator[Mention]:
    """The identifiers in a reStructuredText line's roles and literals, and its links."""
    for role, content, literal, interpreted, is_link in _ROLE.findall(line):
        _, bracket, target = (content or interpreted).rpartition("<")
        target = target.removesuffix(">")
        if role == "doc" or (is_link and bracket):
            yield from _link_mention(number, target)
        elif role in _CODE_ROLES or not (role or is_link):
            yield from _identifier_mention(number, literal or target)


def _link_mention(number: int, target: str) -> Iterator[Mention]:
    target = target.strip()
    if 0 < len(target) <= _LONGEST_NAME and not _NOT_RELATIVE.match(target):
        yield Mention(number, target, "link")


def _identifier_mention(number: int, code: str) -> Iterator[Mention]:
    if len(code) <= _LONGEST_NAME and (found := _IDENTIFIER.fullmatch(code.strip())):
        *owners, name = _SEPARATOR.split(found[1])
        is_file = owners and not found[2] and (name in _FILE_ENDINGS or language_of(found[1]))
        if not is_file:
            yield Mention(number, name, "use", owners[-1] if owners else "")
