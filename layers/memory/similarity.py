"""When two texts say the same, and when they differ only in a number or a "not"."""

import hashlib
import re
import unicodedata
from typing import NamedTuple

from ..text.terms import terms

_CONTRACTION = re.compile(r"\b(?:can['’]?t|cannot|won['’]t|shan['’]t|dont|doesnt|isnt)\b|n['’]t\b")
_SPELLED_OUT = {"ca": "can not", "wo": "will not", "sh": "shall not", "do": "do not", "is": "is not"}
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_NUMBER = re.compile(rf"(?:(?<!\S)-)?\d+(?:[.,:_]\d+)*|\b(?:{'|'.join(_NUMBER_WORDS)})\b")
_THOUSANDS = re.compile(r"[,_](?=\d{3}(?!\d))")
_NEGATION = re.compile(r"\b(?:no longer|no more|not|never|no|pas|jamais|nicht|nie)\b")
_FILLER = re.compile(r"\b(?:do|does|did|always|any|anymore|still|now|a|an|the|ne|n(?=['’]))\b")
_HAS = re.compile(r"\bhas\b")


class Similarity(NamedTuple):
    """Two digests of a text. Texts conflict if they have the same shape and different variants."""

    shape: str
    """The same for texts that differ only in their numbers and negations."""
    variant: str
    """Those numbers and negations."""


def sameness(text: str) -> str:
    """A digest by which repeats of a text are found.

    Equal for texts that differ only in spacing, a first capital or a last full stop. Names keep their case.
    """
    first, *rest = unicodedata.normalize("NFC", text).rstrip(". \n\t。").split() or [""]
    return _digest(" ".join([first.lower() if first[1:].islower() else first, *rest]))


def similarity_of(text: str) -> Similarity:
    """Splits a text into what it is about, and its numbers and negations."""
    plain = _CONTRACTION.sub(lambda found: _SPELLED_OUT.get(found[0][:2], " not"), text.casefold())
    numbers = [
        str(_NUMBER_WORDS.index(each)) if each in _NUMBER_WORDS else _THOUSANDS.sub("", each)
        for each in _NUMBER.findall(plain)
    ]
    affirmed = _HAS.sub("have", _FILLER.sub(" ", _NUMBER.sub(" 0 ", plain)))
    # Where a "not" stands matters: "use tabs, not spaces" is against "do not use tabs, spaces".
    stretches = [terms(stretch) for stretch in _NEGATION.split(affirmed)]
    shape = " ".join(term for stretch in stretches for term in stretch)
    denied = [stretch[:1] for stretch in stretches[1:]]
    return Similarity(_digest(shape or plain), _digest(repr((numbers, denied))))


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=10).hexdigest()
