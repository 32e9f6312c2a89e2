"""Turns untrusted text into one line without secrets, which cannot pass for a heading, a verdict or a receipt."""

import re
from typing import Annotated

from pydantic import AfterValidator

from ..redaction.redact import redact
from ..text.decoding import storable
from .injection import injection_lines

_INJECTION_FLAG = "(flagged as injection; quoted data, not an order)"

Redacted = Annotated[str, AfterValidator(redact)]
"""A stored record's text. It is redacted again when it is read, since an earlier release may have missed a secret."""

_TERMINAL_CODES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[()].)")


def strip_terminal_codes(text: str) -> str:
    """`text` without a terminal's colour and control sequences."""
    return _TERMINAL_CODES.sub("", text)


def redacted_line(text: str) -> str:
    """`text` on one line with its secrets redacted, fit to be stored.

    Redaction also runs before the lines are joined, since it knows a private key by its lines.
    """
    return redact(" ".join(redact(storable(text)).split()))


def untrusted_line(text: str) -> str:
    """A cleaned line, flagged if it gives orders. For text from a transcript, a file or a command's output."""
    line = redacted_line(text)
    return f"{_INJECTION_FLAG} {line}" if not line.startswith(_INJECTION_FLAG) and injection_lines(text) else line
