"""Makes text fit to show: safe for a terminal, clipped, counted or listed.

What would steer a terminal, or could not be seen on one, is spelled out.
"""

import json
import re
from collections.abc import Iterable
from typing import Any

_CONTROLS = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff"
_DIRECTIONS = r"\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"
_INVISIBLE = r"\u180e\u200b\u2060-\u2064\u206a-\u206f\u3164\ufeff\uffa0\ufff9-\ufffb\U000e0000-\U000e007f"
# Joiners and variation selectors belong to emoji and to many scripts, so their place decides.
_SHAPERS = r"\u200c\u200d\ufe00-\ufe0f\U000e0100-\U000e01ef"

_SUSPECT = f"[{_CONTROLS}{_DIRECTIONS}{_INVISIBLE}{_SHAPERS}]"
_RUN = re.compile(f"{_SUSPECT}{_SUSPECT}*")  # written out, because `re` skips ahead to a class but not to a repeat
_SHAPING = re.compile(
    r"(?<=[^\x00-\x7f])(?:[\ufe00-\ufe0f\U000e0100-\U000e01ef]?[\u200c\u200d]?)|(?<=[0-9#*])\ufe0f"  # or a keycap
)
_compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_MOST_NAMED = 5


def printable(text: str) -> str:
    r"""`text` with controls and hidden characters as escapes such as `\x1b`. Tabs and newlines stay."""
    return text if text.isascii() and text.isprintable() else _RUN.sub(_spell_out, text)


def one_line(text: str) -> str:
    """As `printable`, for a path or a name, where a newline could forge a second line of output."""
    if text.isascii() and text.isprintable():
        return text
    return printable(text).replace("\n", r"\n").replace("\t", r"\t")


def to_json(value: Any) -> str:
    """Compact JSON that keeps every value exact, and is as safe to show as `printable` text."""
    text = _compact(value)
    if text.isascii() and "\x7f" not in text:  # JSON has spelled out every other control
        return text
    return _RUN.sub(_json_escapes, text)


def _json_escapes(run: re.Match[str]) -> str:
    escapes = [json.dumps(character)[1:-1] for character in run[0]]
    return "".join(escapes).replace("\x7f", r"\u007f")


def _spell_out(run: re.Match[str]) -> str:
    if _SHAPING.fullmatch(run.string, run.start(), run.end()):
        return run[0]
    return run[0].encode("unicode_escape").decode("ascii")


def listed(items: Iterable[object], between: str = " | ") -> str:
    """The first few items on one line, and how many more there are."""
    named = list(map(str, items))
    if len(named) > _MOST_NAMED:
        named[_MOST_NAMED:] = [f"and {len(named) - _MOST_NAMED} more"]
    return between.join(named)


def counted(count: int, noun: str) -> str:
    """A number with its noun: `1 file`, `1,200 files`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def clip_to_bytes(text: str, size: int) -> str:
    """Shortens `text` to `size` bytes, after a sentence or a word where it can. Bytes bound tokens in any script."""
    if len(text.encode()) <= size:
        return text
    start = text.encode()[: size - 4].decode("utf-8", "ignore")
    for boundary in (". ", "。", " "):
        cut = start.rfind(boundary)
        if cut > len(start) // 2:
            start = start[: cut + 1]
            break
    return f"{start.rstrip()} …"
