"""Reads a model's verdict. Only the last line counts, and only if the model says it rather than quotes it."""

import re

from ..layers.parsing.markup import fenced_blocks, without_fenced_code
from ..layers.text.decoding import normalize

VERIFIED = "STATUS: VERIFIED"

_INLINE_CODE = re.compile(r"``[^`\n]++``|`[^`\n]++`")
_CLOSERS = {"“": "”", "„": "[“”]", "«": "»", "「": "」", "『": "』", "<!--": "-->"}
_TAGS = ("blockquote", "pre", "code", "q")
# After a letter or a digit, a straight mark is a closing one or an inch.
_OPENER = re.compile(rf"""\"\"\"|'''|(?<!\w)"|[“„«「『]|<!--|<({"|".join(_TAGS)})(?:\s[^<>]*+)?>""", re.IGNORECASE)


def verdict_problem(reply: str) -> str:
    """Says why a reply does not pass. Empty if it does."""
    lines = normalize(reply).split("\n")
    while lines and not lines[-1].strip():
        lines.pop()
    if not lines:
        return "the reply is empty"
    last = lines.pop()
    if last != VERIFIED:
        return f"the last line is {last[:80]!r}, not exactly {VERIFIED!r}"
    for block in fenced_blocks(lines):
        if not block.is_closed:
            return f"the last line is inside the code fence that opens on line {block.start + 1}"
    prose = without_fenced_code(lines)
    for line in reversed(prose):  # in Markdown, a quote runs on to the next blank line
        if not line.strip():
            break
        if line.lstrip().startswith(">"):
            return "the last line continues a quote; a blank line ends one"
    if mark := _open_quotation(_INLINE_CODE.sub("", "\n".join(prose))):
        return f"the last line is inside a quotation that opens with {mark} and does not close before it"
    return ""


def _open_quotation(text: str) -> str:
    """Finds the mark that opens a quotation which is never closed. Empty if there is none."""
    at = 0
    while found := _OPENER.search(text, at):
        closer = f"</{found[1]}>" if found[1] else _CLOSERS.get(found[0], found[0])
        if not (closed := re.compile(closer, re.IGNORECASE).search(text, found.end())):
            return found[0][:20]
        at = closed.end()
    return ""
