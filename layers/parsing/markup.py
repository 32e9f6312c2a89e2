"""Reads the markup of Markdown and reStructuredText: literal blocks, inline code, links and headings.

Every pattern here stops at the next character that could start it again, which keeps hostile input linear.
"""

import html
import re
from collections.abc import Iterator

from .languages import language_of
from .outline import Mention

INLINE_CODE = re.compile(r"``([^`\n]++)``|`([^`\n]++)`")

_CODE_DIRECTIVE = re.compile(r"\.\. ++(?:code|code-block|sourcecode|console|doctest|ipython|parsed-literal)::")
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


def literal_blocks(lines: list[str]) -> Iterator[tuple[int, int]]:
    """Slices of `lines` that reStructuredText shows as code: what is indented after `::` or a code directive."""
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


def blank_out(lines: list[str], blocks: Iterator[tuple[int, int]], filler: str = "") -> list[str]:
    """A copy of `lines` with `filler` for each line in `blocks`."""
    blanked = lines.copy()
    for start, end in blocks:
        blanked[start:end] = [filler] * (end - start)
    return blanked


def indent_of(line: str) -> int:
    """The width of a line's indentation, with tab stops four apart."""
    return len(line[: len(line) - len(line.lstrip())].expandtabs(4))


def heading_words(written: str) -> str:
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


def markdown_mentions(number: int, line: str) -> Iterator[Mention]:
    """The identifiers in a Markdown line's inline code, and its relative links."""
    if "`" in line:
        for double, single in INLINE_CODE.findall(line):
            yield from _identifier_mention(number, double or single)
        line = INLINE_CODE.sub("code", line)
    if "]" in line:
        for bracketed, plain, wiki, defined in _LINK.findall(line):
            yield from _link_mention(number, bracketed or plain or wiki.rstrip("\\") or defined)


def rst_mentions(number: int, line: str) -> Iterator[Mention]:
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
