"""Outlines text that we have no grammar for, by the forms of definition that most languages share."""

import re
import time
from typing import NamedTuple

from ...vaults.limits import PARSE_SECONDS
from .markup import indent_of
from .outline import Outline, Symbol, SymbolKind, shortened

_NOT_CODE = re.compile(
    r"""
      (?P<comment> (?<![\w/*])/\*[\s\S]*?(?:\*/|\Z) | ^=(?:pod|head\d|begin)[\s\S]*?(?:^=(?:cut|end).*|\Z)
        | (?<!\S)(?://|\#(?![\w{(\[])|--(?!\S)).* | ^[ \t]*+(?:[;%](?!\w)|\#(?![{(\[])).* )
    | \"\"\"[\s\S]*?(?:\"\"\"|\Z) | '''[\s\S]*?(?:'''|\Z)
    | "(?:[^"\\\n]|\\.)*+" | (?<![\w)\]])'(?:[^'\\\n]|\\.){0,200}+'
    """,
    re.VERBOSE | re.MULTILINE,
)
_BRACKET = re.compile(r"[(\[{}\])]")
_OPENING_OF = {")": "(", "]": "[", "}": "{"}
_GOES_ON = re.compile(r"\{(?![{%])|(?:begin|var|is|as|where|contains|rescue)\s*$", re.IGNORECASE)
_CLOSES = re.compile(r"[)\]}]|</|(?:\{[{%]-? *)?end(?:[a-z]*\b(?! *[=:])|_)", re.IGNORECASE)
_MOST_STEPS = 50
_LONGEST_HEADER = 300
_DEEPEST_NESTING = 20
_LONGEST_FLAT_BODY = 300

_NAME = r"(?P<name>[^\W\d][\w$]*+(?:(?:[-.]|::)\w++)*+[?!']?)"
_OPENER = r"(?:[(@]|\{[{%]-? *)?"
_MODIFIERS = (
    r"(?:(?:pub|public|private|protected|internal|static|export|abstract|final|sealed|base|async|local|extend|override"
    r"|virtual|partial|open|inline|pure|elemental|recursive|shared|friend|mixin(?= class)) +)*"
)
_TYPE_WORDS = (
    "class|struct|message|service|enum|model|interface|module|trait|mixin|extension|input"
    "|scalar|datasource|generator|record|contract|namespace|object|protocol|program|entity|view|oneof|exception|table"
    "|defmodule|defrecord|defprotocol|defstruct|defclass|deftype|classdef|actor"
)
_FUNCTION_WORDS = (
    r"def(?:n-?|un|p|ine|macro|method|multi|test)?|fn|fun|func|function|sub|proc|procedure|subroutine|method|macro|rpc"
    "|query|mutation|subscription|fragment|task|rule|template|iterator|block|member|signal|let rec|let"
)
_FORTRAN_TYPES = "integer|real|logical|complex|character|double precision|type"
_STATEMENT = re.compile(
    r"(?:if|else|elif|elsif|for|foreach|while|switch|case|catch|try|do|return|throw|await|new|import|use|using|with"
    r"|include|require|end\w*|part|export(?= ['\"])|library|package|syntax|option(?= +[^ (])|reserved|then|in|when"
    r"|unless|contains)\b(?! *[:=])",
    re.IGNORECASE,
)
_TITLED_BLOCK = r"""@?[\w.]++ *\(? *(["'])(?P<name>[^"']++)\1.*(?:\{|\bdo)$"""
_SQL_NAME = r"""(?:[\w"`\[\]]++\.)*+["`\[]?(?P<name>[\w$]++)"""
_SQL_STATEMENT = re.compile(r"(?:create|alter|drop|insert|grant|revoke|comment|delimiter|go)\b", re.IGNORECASE)
_END_WORD = re.compile(r"(?:\{[{%]-? *)?end(?: ?(function|macro|block|sub)|\W*$)", re.IGNORECASE)
_PACKAGE_LINE = re.compile(r"package +[A-Z]")


class _Form(NamedTuple):
    """A way of starting a definition."""

    kind: SymbolKind
    pattern: re.Pattern[str]
    needs_block: bool = False
    has_keyword: bool = False
    """Whether a word says that it defines something. Nothing else counts inside a function."""
    runs_until: re.Pattern[str] | None = None
    """What starts the next one, where neither brackets nor indentation mark the end."""


def _sql_form(kind: SymbolKind, words: str) -> _Form:
    pattern = rf"(?i)create +(?:\S++ +){{0,4}}?(?:{words}) +(?:(?:if not exists|concurrently|body) +)*{_SQL_NAME}"
    return _Form(kind, re.compile(pattern), has_keyword=True, runs_until=_SQL_STATEMENT)


def _keyword_form(kind: SymbolKind, pattern: str) -> _Form:
    return _Form(kind, re.compile(_OPENER + _MODIFIERS + pattern, re.IGNORECASE), has_keyword=True)


# The first that matches a line wins.
_FORMS = (
    _sql_form("class", "table|view|type|domain|package"),
    _sql_form("function", "function|proc|procedure|trigger"),
    _sql_form("key", "index|sequence|schema|policy|event"),
    _Form("key", re.compile(r"\[\[?(?P<name>[\w][^\[\]=,]*+)\]\]?$"), runs_until=re.compile(r"\s*\[")),
    _Form("class", re.compile(rf"package +(?=[A-Z]){_NAME}"), has_keyword=True, runs_until=_PACKAGE_LINE),
    _Form("block", re.compile(r"(?:Feature|Rule|Scenario(?: Outline)?): (?P<name>.+)"), has_keyword=True),
    _keyword_form("function", rf"(?:{_FORTRAN_TYPES})(?:\*\d++| ?\([^()]*+\))? +function +{_NAME}"),
    _keyword_form("function", rf"function +(?:\[[^\]]*+\]|\w++) *= *{_NAME}"),
    _keyword_form("function", rf"(?:function|macro) *\( *{_NAME}(?! *,)"),
    _keyword_form("function", rf"(?:{_FUNCTION_WORDS}) +[(\"]?(?:self\.|this\.)?{_NAME}(?! +[\w<>?]++\()"),
    _keyword_form("class", rf"(?:{_TYPE_WORDS}) +{_NAME}(?! +@| *;|\?|\[\]|[\w ]*+=)"),
    _keyword_form("class", rf"(?:type alias|type|data|newtype|union) +{_NAME}(?! +@| *= *\d| *;|\?|\[\])"),
    _Form("class", re.compile(rf"-(?:record|type|opaque) *\(?{_NAME}")),
    _Form("key", re.compile(rf"(?i)(?:project|add_executable|add_library|add_custom_target) *\( *{_NAME}")),
    _Form("value", re.compile(rf"(?i)(?:set|option|-define) *\( *{_NAME}")),
    _Form("function", re.compile(rf"`?{_NAME}`? *(?:<<?-|:?=) *(?:function\b|fn\b|lambda\b|\\\(|\([^()]*+\) *[=-]>)")),
    _Form("block", re.compile(_TITLED_BLOCK), needs_block=True, has_keyword=True),
    _Form("function", re.compile(rf"(?:[\w<>?,.\[\]]++ +)*?get +{_NAME} *(?:=>|\{{|async|;)")),
    _Form("function", re.compile(rf"(?:[\w<>?,.*&\[\]]++ +)*?[*&]*{_NAME}(?:<[^()]*>)?\(.*(?:\{{|=>.*|->.*|:-.*)$")),
    _Form("function", re.compile(rf"(?:[\w<>?,.*&\[\]]++ +)+?[*&]*{_NAME}(?:<[^()]*>)?\(")),
    _Form("function", re.compile(rf"{_NAME} +::? .*->")),
    _Form("function", re.compile(rf"{_NAME}(?: +[a-z_]\w*+)+ +=(?! *\d)(?!.*;$)")),
    _Form("key", re.compile(rf"""<[\w:.-]++ [^<>]*?\b(?:name|id)=["']{_NAME}"""), needs_block=True),
    _Form("key", re.compile(rf"<{_NAME}"), needs_block=True),
    _Form("function", re.compile(rf"{_NAME}(?: +[$*+]?\w++)++=\S+:"), needs_block=True),  # a recipe with a default
    _Form("value", re.compile(rf"(?:[\w<>?,.\[\]]++ +)*?[$@%]?{_NAME} *(?:<-|[:?+]?=(?!=))")),
    _Form("key", re.compile(r"(?P<name>[^\s{}()\[\]=:][^{}()=]*?) *\{$"), needs_block=True),
    _Form("key", re.compile(rf"{_NAME}"), needs_block=True),
)
_TYPED_FIELD = re.compile(rf"(?:\d++: *)?(?:[\w<>?,.\[\]]++ +)*?{_NAME} *(?:=|[;,]$)")
_LEADING_FIELD = re.compile(rf"{_NAME}(?:$|[ (:,])")


def outline_approximately(text: str) -> Outline:
    """The definitions that `text` seems to hold. It has no mentions and no imports."""
    deadline = time.monotonic() + PARSE_SECONDS
    blocks = _Blocks(text)
    symbols: list[Symbol] = []
    enclosing: list[Symbol] = []
    for at, line in enumerate(blocks.code):
        if time.monotonic() > deadline:
            return Outline(problem=f"outlining took more than {PARSE_SECONDS:g} s")
        while enclosing and enclosing[-1].end <= at:
            enclosing.pop()
        header = line.strip()[:_LONGEST_HEADER]
        if not header or len(enclosing) > _DEEPEST_NESTING:
            continue
        parent = enclosing[-1] if enclosing else None
        if (found := _definition(blocks, at, header, parent)) is None:
            continue
        kind, name, last = found
        *owners, name = [name] if kind in ("block", "key") else name.split("::")
        scope = ".".join([parent.qualified, *owners] if parent else owners)
        end = min(last + 1, parent.end) if parent else last + 1
        signature = shortened(" ".join(header.split("{")[0].split() or header.split()))
        symbol = Symbol(name, scope, kind, blocks.lead_of(at) + 1, at + 1, at + 1, end, len(enclosing), signature)
        if symbols and kind == symbols[-1].kind == "function" and symbols[-1].qualified == symbol.qualified:
            symbol = symbols.pop()._replace(end=end)  # another clause of the same function
        symbols.append(symbol)
        enclosing.append(symbol)
    return Outline(symbols, approximate=bool(symbols))


def fill_gaps(outline: Outline, text: str) -> None:
    """Adds the functions and types that a syntax error hid from a grammar, as a dialect of SQL does."""
    known = {symbol.name for symbol in outline.symbols}
    known_lines = {symbol.line for symbol in outline.symbols}
    missed = [
        symbol
        for symbol in outline_approximately(text).symbols
        if symbol.kind in ("class", "function", "key") and symbol.name not in known and symbol.line not in known_lines
        if symbol.depth == 0
    ]
    if missed:
        outline.symbols = sorted(outline.symbols + missed, key=lambda symbol: (symbol.start, symbol.depth))
        outline.approximate = True


def _definition(blocks: "_Blocks", at: int, header: str, parent: Symbol | None) -> tuple[SymbolKind, str, int] | None:
    """The kind, name and last line of what a line defines, if anything."""
    if _STATEMENT.match(header) and not _PACKAGE_LINE.match(header):
        return None
    in_function = parent is not None and parent.kind in ("function", "block")
    last = blocks.end_of(at)
    for form in _FORMS:
        if (in_function and not form.has_keyword) or (form.needs_block and last == at):
            continue
        if found := form.pattern.match(header):
            if form.runs_until and not (last > at and blocks.code[last].rstrip().endswith(("}", ");"))):
                last = _before_next(blocks, at, form.runs_until)
            if in_function and last == at:
                return None
            if form.has_keyword and form.kind == "function" and last == at:
                last = _closing_word(blocks, at)
            if parent and parent.kind == "class" and last == at and "(" not in header and form.kind == "class":
                break  # a field that is called `type` or `model`
            return "field" if parent and form.kind == "value" else form.kind, found["name"].strip(), last
    if parent and parent.kind in ("class", "key"):
        found = _LEADING_FIELD.match(header) if ":" in header.partition(" ")[0].lstrip("0123456789")[1:] else None
        if found := found or _TYPED_FIELD.match(header) or _LEADING_FIELD.match(header):
            return "field", found["name"], last
    return None


def _closing_word(blocks: "_Blocks", first: int) -> int:
    """The line that ends a function whose body is not indented, or its own if nothing does."""
    keyword = re.split(r"(?<=\w)\b", blocks.code[first])[0]
    margin = keyword[: len(keyword) - len(keyword.lstrip())]
    last = first
    for at, line in enumerate(blocks.code[first + 1 : first + _LONGEST_FLAT_BODY], first + 1):
        if line.startswith(keyword) or (line.strip() and not line.startswith(margin)):
            break
        if closing := _END_WORD.match(line, len(margin)):
            last = at
            if closing[1]:
                break
    return last


def _before_next(blocks: "_Blocks", first: int, next_start: re.Pattern[str]) -> int:
    """The last line of code before the next unindented line that matches."""
    last = first
    for at in range(first + 1, len(blocks.code)):
        if next_start.match(blocks.code[at]) or blocks.code[at].strip()[:7] == blocks.code[first].strip()[:7]:
            break
        if blocks.code[at].strip():
            last = at
    return last


class _Blocks:
    """A text's lines, counted from 0 and without comments, and where brackets or indentation end each one's block."""

    def __init__(self, text: str) -> None:
        self.written = text.split("\n")
        self.code = _NOT_CODE.sub(_without_comment, text).split("\n")
        bare = _NOT_CODE.sub(lambda found: "\n" * found[0].count("\n"), text).split("\n")
        self._indents = list(map(indent_of, self.code))
        self._bracket_ends = _bracket_ends(bare)
        self._indent_ends = list(range(len(self.code)))
        self._following: dict[int, int] = {}
        self._measure_indentation()

    def end_of(self, first: int) -> int:
        """The last line of what `first` opens: past its brackets, what is indented under it, and a closing word."""
        last = first
        for _ in range(_MOST_STEPS):
            further = self._bracket_ends[last]
            if self._indents[last] <= self._indents[first]:
                further = max(further, self._indent_ends[last])
            if further > last:
                last = further
                continue
            following = self._following.get(last)
            if following is None or self._indents[following] < self._indents[first]:
                break
            line = self.code[following].lstrip()
            if self._indents[following] > self._indents[first] or _GOES_ON.match(line):
                last = following
            else:
                is_open = last > first and self._indents[last] > self._indents[first]
                return following if is_open and _CLOSES.match(line) else last
        return last

    def lead_of(self, first: int) -> int:
        """The first line of the comments and annotations directly above a line."""
        while first and self.written[first - 1].strip() and self._is_preamble(first - 1):
            first -= 1
        return first

    def _is_preamble(self, at: int) -> bool:
        line = self.code[at].strip()
        return not line or (line[0] == "@" and line[1:].partition("(")[0].isidentifier())

    def _measure_indentation(self) -> None:
        unclosed: list[int] = []
        previous = 0
        for at, line in enumerate(self.code):
            if not line.strip():
                continue
            while unclosed and self._indents[unclosed[-1]] >= self._indents[at]:
                self._indent_ends[unclosed.pop()] = previous
            unclosed.append(at)
            if at:
                self._following[previous] = at
            previous = at
        for at in unclosed:
            self._indent_ends[at] = previous


def _without_comment(found: re.Match[str]) -> str:
    breaks = found[0].count("\n")
    return "\n" * breaks if found["comment"] or breaks else found[0]


def _bracket_ends(lines: list[str]) -> list[int]:
    """For each line, the last line on which a bracket of its own closes."""
    ends = list(range(len(lines)))
    unclosed: dict[str, list[int]] = {opening: [] for opening in _OPENING_OF.values()}
    for at, line in enumerate(lines):
        for bracket in _BRACKET.findall(line):
            if bracket in unclosed:
                unclosed[bracket].append(at)
            elif waiting := unclosed[_OPENING_OF[bracket]]:
                ends[waiting.pop()] = at
    return ends
