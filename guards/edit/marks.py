"""Finds where an edit writes our own `REDACTED` back into a file, in place of the value that it stood for."""

import re
from collections import Counter

from ...layers.perimeter.secret_values import MARK

_AROUND_CHARS = 48
_AS_A_VALUE = re.compile(rf"""["'=:] ?{MARK}\b""")
"""If a secret is gone, the mark as any value is taken for it: its name may have changed in the same edit."""


def restored_marks(before: str, after: str) -> list[int]:
    """The lines of `after` that have the mark where `before` has a secret. Other uses of the word pass."""
    if MARK not in after:
        return []
    from ...layers.perimeter.redaction import redact_source  # few edits need it

    known = Counter(line.strip() for line in before.split("\n") if MARK in line)
    hidden = Counter(_places(redact_source(before))) - Counter(_places(before))
    kept = Counter(_places(redact_source(after))) - Counter(_places(after))
    lost = hidden - kept
    found = []
    for number, line in enumerate(after.split("\n"), 1):
        if known[line.strip()]:
            known[line.strip()] -= 1
        elif any(place in hidden or (lost and _AS_A_VALUE.search(line)) for place in _places(line)):
            found.append(number)
    return found


def _places(text: str) -> list[str]:
    """For each mark, the last word before it on its line, which survives a change of quotes or layout."""
    places = []
    for mark in re.finditer(MARK, text):
        lead = text[max(mark.start() - _AROUND_CHARS, 0) : mark.start()].rpartition("\n")[2]
        places.append("".join(re.findall(r"[^\W_]+", lead)[-1:]).lower())
    return places
