"""Keeps forgotten words out of the index of conversations. Transcripts are the agents' files, and still hold them.

Only a salted digest of the words is kept: enough to know them again, and not to read them.
"""

import hashlib
import re
import zlib
from collections.abc import Sequence

from ...vaults.conversation_vault import ForgottenWords

BLANK = "(forgotten)"
_WORD = re.compile(r"[A-Za-z0-9]+|[^\W_]")
"""Outside ASCII each letter counts as a word, since some scripts have no spaces."""
_DISTINCTIVE_BYTES = 10


def forgotten_words(text: str, salt: str) -> ForgottenWords:
    """What is kept of a forgotten text."""
    words = [word.casefold() for word in _WORD.findall(text)]
    alone = len(" ".join(words).encode()) < _DISTINCTIVE_BYTES
    return ForgottenWords(count=len(words), hint=_hint("".join(words[:1])), digest=_digest(words, salt), alone=alone)


def without_forgotten(text: str, forgotten: Sequence[ForgottenWords], salt: str) -> str:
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
            if _digest(words[at : at + each.count], salt) == each.digest:
                pieces += [text[covered_to : found[at].start()], BLANK]
                covered_to = max(covered_to, found[at + each.count - 1].end())
    return "".join([*pieces, text[covered_to:]])


def _hint(word: str) -> int:
    """One byte of a word's checksum, which spares most places the digest."""
    return zlib.crc32(word.encode()) & 0xFF


def _digest(words: Sequence[str], salt: str) -> str:
    return hashlib.sha256(" ".join([salt, *words]).encode()).hexdigest()[:16]
