"""Finds where a line's block ends in text of any language, from its brackets and its indentation."""

import re

from .markup import indent_of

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


class Blocks:
    """The lines of a text, counted from 0, with its comments blanked out."""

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
