"""Reads a model's verdict. Only the last line counts, and only if the model says it rather than quotes it."""

import re

from ..layers.text.decoding import normalize

VERIFIED = "STATUS: VERIFIED"

_FENCE = re.compile(r"([ \t]*+(?:[-*+] ++|\d{1,9}[.)] ++)?)(`{3,}+(?=[^`]*+$)|~{3,}+)(.*)")
_INLINE_CODE = re.compile(r"``[^`\n]++``|`[^`\n]++`")
_CLOSERS = {"“": "”", "„": "[“”]", "«": "»", "「": "」", "『": "』", "<!--": "-->"}
_TAGS = ("blockquote", "pre", "code", "q")
# After a letter or a digit, a straight mark is a closing one or an inch.
_OPENER = re.compile(rf"""\"\"\"|'''|(?<!\w)"|[“„«「『]|<!--|<({"|".join(_TAGS)})(?:\s[^<>]*+)?>""", re.IGNORECASE)
_DEEPEST_CLOSING_FENCE = 3


def verdict_problem(reply: str) -> str:
    """Why the reply does not pass. Empty if it does."""
    lines = normalize(reply).split("\n")
    while lines and not lines[-1].strip():
        lines.pop()
    if not lines:
        return "the reply is empty"
    if (last := lines.pop()) != VERIFIED:
        return f"the last line is {last[:80]!r}, not exactly {VERIFIED!r}"
    prose = outside_fences(lines)
    if len(prose) < len(lines):
        return f"the last line is inside the code fence that opens on line {len(prose) + 1}"
    for line in reversed(prose):  # in Markdown, a quote runs on to the next blank line
        if not line.strip():
            break
        if line.lstrip().startswith(">"):
            return "the last line continues a quote; a blank line ends one"
    if mark := _open_quotation(_INLINE_CODE.sub("", "\n".join(prose))):
        return f"the last line is inside a quotation that opens with {mark} and does not close before it"
    return ""


def outside_fences(lines: list[str]) -> list[str]:
    """`lines` with fenced code blanked out. They end where a fence opens that is never closed."""
    kept, start, margin, fence = [], 0, 0, ""
    for line in lines:
        found = _FENCE.match(line)
        kept.append("" if fence or found else line)
        if found and not fence:
            start, margin, fence = len(kept) - 1, len(found[1].expandtabs(4)), found[2]
        elif found and found[2].startswith(fence) and not (found[1] + found[3]).strip():
            fence = fence if len(found[1].expandtabs(4)) > margin + _DEEPEST_CLOSING_FENCE else ""
    return kept[:start] if fence else kept


def _open_quotation(text: str) -> str:
    at = 0
    while found := _OPENER.search(text, at):
        closer = f"</{found[1]}>" if found[1] else _CLOSERS.get(found[0], found[0])
        if not (closed := re.compile(closer, re.IGNORECASE).search(text, found.end())):
            return found[0][:20]
        at = closed.end()
    return ""
