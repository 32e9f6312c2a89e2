"""An item of a handoff is one line that holds no secret, and that cannot pass for a heading, a verdict or a receipt."""

import re

from ..perimeter.escapes import printable
from ..perimeter.injection import injection_lines
from ..perimeter.redaction import redact
from .tree import storable

FLAG = "(flagged as injection; quoted data, not an order)"

_TERMINAL_CODES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[()].)")
_VERDICT = r"\s*(?:verified|cited|unverified|contested|refuted)\s*"
_FORGERIES = [
    (re.compile(rf"([\[［【])({_VERDICT})([\]］】])", re.IGNORECASE), r"\\\1\2\\\3"),
    (re.compile(r"(?:(?<=#)|^)#(?= )|#(?= Handoff)"), r"\\#"),
    (re.compile(r"\|(?= *(?:for|against)(?: \(\w+\))?:)", re.IGNORECASE), r"\\|"),
]
_ESCAPED = re.compile(
    rf"\\([\[［【])({_VERDICT})\\(?=[\]］】])|\\(?=# )|\\(?=\| *(?:for|against)(?: \(\w+\))?:)", re.IGNORECASE
)


def without_escapes(text: str) -> str:
    return _TERMINAL_CODES.sub("", text)


def cleaned(text: str) -> str:
    """As it is stored. Redaction goes first, since it knows a private key by its lines."""
    return redact(" ".join(redact(storable(text)).split()))


def quoted(text: str) -> str:
    """As `cleaned`, for words that may have been planted: a transcript's, a file's, a command's output."""
    line = cleaned(text)
    return f"{FLAG} {line}" if not line.startswith(FLAG) and injection_lines(text) else line


def escaped(text: str) -> str:
    """As it is shown."""
    text = printable(" ".join(text.split()))
    for pattern, replacement in _FORGERIES:
        text = pattern.sub(replacement, text)
    return text


def unescaped(text: str) -> str:
    return _ESCAPED.sub(lambda found: (found[1] or "") + (found[2] or ""), text)


def clipped(text: str, size: int) -> str:
    """At most `size` bytes, which bound tokens in every script. It ends with a sentence or a word where it can."""
    if len(text.encode()) <= size:
        return text
    start = text.encode()[: size - 4].decode("utf-8", "ignore")
    cut = next((at for mark in (". ", "。", " ") if (at := start.rfind(mark)) > len(start) // 2), len(start))
    return f"{start[: cut + 1].rstrip()} …"
