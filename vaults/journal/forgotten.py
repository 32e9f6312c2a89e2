"""What the journal keeps of a forgotten text, so that it does not come back from transcripts, files or imports.

Only a salted digest of the words is kept: enough to know them again, and not to read them.
"""

import hashlib
import os
import re
import zlib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict

from .store import Record

M = TypeVar("M", bound=BaseModel)

BLANK = "(forgotten)"
_WORD = re.compile(r"[A-Za-z0-9]+|[^\W_]")
"""Outside ASCII each letter counts as a word, since some scripts have no spaces."""
_DISTINCTIVE_BYTES = 10


class ForgottenWords(BaseModel):
    """What recognises the words of a forgotten memory."""

    model_config = ConfigDict(defer_build=True)

    count: int
    hint: int
    digest: str
    alone: bool
    """They are too few to be told from chance, so they count only as a whole message."""
    salt: str = ""
    """Empty in a vault of conversations, which has one salt for all."""


class Forgotten(Record):
    """Marks a note as erased on purpose. Its key is the note's id. One that was lost to damage has no such mark."""

    KIND = "forgotten"
    ON_FORGET = "keep"

    words: ForgottenWords | None = None


def forgotten_words(text: str) -> ForgottenWords:
    """What is kept of a forgotten text."""
    words, salt = [word.casefold() for word in _WORD.findall(text)], os.urandom(16).hex()
    alone = len(" ".join(words).encode()) < _DISTINCTIVE_BYTES
    hint = _hint("".join(words[:1]))
    return ForgottenWords(count=len(words), hint=hint, digest=_digest(words, salt), alone=alone, salt=salt)


def model_without_forgotten(model: M, forgotten: Sequence[ForgottenWords]) -> M:
    """A copy of a model with the forgotten words blanked out of all its texts. Not those too few to tell."""
    distinctive = [each for each in forgotten if not each.alone]
    if not distinctive:
        return model
    return model.model_validate(map_texts(model.model_dump(), lambda text: without_forgotten(text, distinctive)))


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of nested lists and dicts, with `change` applied to each string."""
    if isinstance(value, dict):
        return {name: map_texts(item, change) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def without_forgotten(text: str, forgotten: Sequence[ForgottenWords], salt: str = "") -> str:
    """`text` with the forgotten words blanked out, in any letter case, wrapping or punctuation."""
    if not forgotten:
        return text
    found = list(_WORD.finditer(text))
    words = [each[0].casefold() for each in found]
    by_hint: dict[int, list[ForgottenWords]] = {}
    for each in forgotten:
        if each.count and (not each.alone or each.count == len(words)):
            by_hint.setdefault(each.hint, []).append(each)
    pieces, covered_to = [], 0
    for at, word in enumerate(words):
        for each in by_hint.get(_hint(word), ()):
            if _digest(words[at : at + each.count], each.salt or salt) == each.digest:
                if found[at].start() >= covered_to:
                    pieces += [text[covered_to : found[at].start()], BLANK]
                covered_to = max(covered_to, found[at + each.count - 1].end())
    return "".join([*pieces, text[covered_to:]])


def _hint(word: str) -> int:
    """One byte of a word's checksum, which spares most places the digest."""
    return zlib.crc32(word.encode()) & 0xFF


def _digest(words: Sequence[str], salt: str) -> str:
    return hashlib.sha256(" ".join([salt, *words]).encode()).hexdigest()[:16]
