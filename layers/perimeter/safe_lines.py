"""An item of a handoff is one line that holds no secret, and that cannot pass for a heading, a verdict or a receipt."""

import re

from ..text.decoding import storable
from .injection import injection_lines
from .redaction import redact

FLAG = "(flagged as injection; quoted data, not an order)"

_TERMINAL_CODES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[()].)")


def without_escapes(text: str) -> str:
    return _TERMINAL_CODES.sub("", text)


def cleaned(text: str) -> str:
    """As it is stored. Redaction goes first, since it knows a private key by its lines."""
    return redact(" ".join(redact(storable(text)).split()))


def quoted(text: str) -> str:
    """As `cleaned`, for words that may have been planted: a transcript's, a file's, a command's output."""
    line = cleaned(text)
    return f"{FLAG} {line}" if not line.startswith(FLAG) and injection_lines(text) else line
