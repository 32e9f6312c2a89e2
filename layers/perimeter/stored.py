"""Redacts stored records again as they are read, since an earlier release knew fewer forms of a secret."""

import json
from typing import Any

from .redaction import redact

_SHORTEST_WITH_SECRET = 10
_LINES = "output"
"""The field whose items are the lines of one text, where a name and its value may stand on two."""


def redact_stored(stored: bytes) -> bytes:
    """A record's JSON with every text in it redacted. What is not JSON is left for its reader to refuse."""
    try:
        record = json.loads(stored)
    except ValueError:
        return stored
    redacted = _redacted(record)
    return stored if redacted == record else json.dumps(redacted).encode()


def _redacted(value: Any, field: str = "") -> Any:
    if isinstance(value, str):
        is_plain = len(value) < _SHORTEST_WITH_SECRET or (value.isalnum() and value.islower())  # as ids and digests are
        return value if is_plain else redact(value)
    if isinstance(value, dict):
        return {name: _redacted(item, name) for name, item in value.items()}
    if isinstance(value, list):
        if field == _LINES and value and all(isinstance(line, str) for line in value):
            return redact("\n".join(value)).split("\n")
        return [_redacted(item) for item in value]
    return value
