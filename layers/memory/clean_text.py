"""Cleans a memory's text and key, whether they were typed, imported or found in a shared file."""

from ...vaults.errors import BadInputError
from ..perimeter.redaction import redact
from ..text.decoding import normalize
from ..text.terms import terms
from .records import MAX_KEY_CHARS, MAX_MEMORY_CHARS


def clean_text(text: str) -> str:
    """A memory's text as it is stored: normalized, with secrets redacted. Raises if it is too long or has no words."""
    text = "\n".join(line.rstrip() for line in normalize(text).strip().split("\n"))
    if len(text) > MAX_MEMORY_CHARS:
        raise BadInputError(
            f"the memory has {len(text):,} characters and the limit is {MAX_MEMORY_CHARS:,}; "
            "keep the gist, and cite a file for the rest"
        )
    if not terms(text):
        raise BadInputError("the memory has no words, so no query could find it; say what to remember")
    return redact(text)


def clean_key(key: str) -> str:
    """A memory's key as it is stored: on one line, with secrets redacted. Raises if it is too long."""
    if len(key) > MAX_KEY_CHARS:
        raise BadInputError(f"the key has {len(key):,} characters and the limit is {MAX_KEY_CHARS}; use a short name")
    return redact(" ".join(normalize(key).split()))
