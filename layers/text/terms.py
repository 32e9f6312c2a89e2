"""Turns text into search terms. The index, queries and excerpts all use it, so they cannot disagree."""

import re
import threading
import unicodedata
import zlib
from functools import cache, lru_cache
from itertools import pairwise

import Stemmer

# Han, kana, Hangul (whose particles stick to the word), Thai, Lao, Myanmar and Khmer.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3"
    "\U00020000-\U0003134f"
)
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # its vowel signs are not \w
_ASCII_WORD = re.compile(r"\w+|\n", re.ASCII)
_WORD = rf"[{_UNSPACED}]+|(?:[^\W{_UNSPACED}]++|[{_INDIC}])++|\n"
_IS_UNSPACED = rf"[{_UNSPACED}]"
_compiled = cache(re.compile)  # the ranges of those two are slow to compile, and ASCII text needs neither
_PUNCTUATION_AS_SPACE = re.sub(rb"[^\w\n\x80-\xff]", b" ", bytes(range(256)))
_LINE_END = b"$"  # a word of its own, where `split` would drop the newline
_ACCENTS = re.compile("[\u00ad\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\u0670]")
_PLAIN_LETTERS = {"ø": "o", "đ": "d", "ł": "l", "ı": "i", "æ": "ae", "œ": "oe"}
_NOT_PLAIN = re.compile(f"{_ACCENTS.pattern}|[{''.join(_PLAIN_LETTERS)}]")
# Matched against a word's shape, in which A is any capital, a any other letter and 0 any digit.
_PART = re.compile(r"A{2,}s(?![as])|A+(?![as])|A?[as]+|0+")
_ASCII_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_LONGEST_TERM = 64
_LONGEST_IDENTIFIER = 160
_LONGEST_USUAL_PART = 16
_CACHED_WORDS = 200_000
CODE_LETTERS, CODE_BASE = 6, 36

_FILLER = """
    a about above after again all also am an and any are as at be because been before being between both but by can
    could did do does doing done during each either else for from had has have having he her here him his how i if in
    into is it its itself just may me might more most much must my no nor not of on once only or other our out over
    own s same shall she should since so some such t than that the their them then there these they this those through
    to too under until up us very via was we were what when where whether which while who whom whose why will with
    within without would you your
"""
STOP_WORDS = frozenset(_FILLER.split())

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()


class _Expansions(dict[bytes, str]):
    """The terms of what stands between ASCII punctuation. Code repeats its words, so nearly every lookup is a hit."""

    def __missing__(self, piece: bytes) -> str:
        if piece == _LINE_END:
            expansion = "\n"
        elif piece.isdigit():
            expansion = f"{piece[:_LONGEST_TERM].decode()} "
        elif piece.isascii():
            expansion = _spaced_terms(piece.decode())
        else:
            expansion = "".join(map(_word_terms, words(piece.decode("utf-8", "surrogatepass"))))
        if len(self) > _CACHED_WORDS:
            self.clear()
        if len(piece) <= _LONGEST_TERM:
            self[piece] = expansion
        return expansion


def _word_terms(word: str) -> str:
    if _compiled(_IS_UNSPACED).match(word):
        characters_and_pairs = [f"{first} {first}{second} " for first, second in pairwise(word)]
        return "".join(characters_and_pairs) + f"{word[-1]} "
    return _spaced_terms(word)


def _spaced_terms(word: str) -> str:
    if len(word) > _LONGEST_IDENTIFIER and len(word) > _LONGEST_USUAL_PART * word.count("_"):  # encoded data
        return f"{stem(word.replace('_', '') or '0')} "
    parts = word_parts(word)
    if len(parts) < 2:
        return f"{stem(parts[0])} " if parts else ""
    part_terms = [_expand(part.encode()) for part in parts if len(part) > 1]
    return f"{stem(''.join(parts))} {''.join(part_terms)}"


_expand = _Expansions().__getitem__


def term_text(text: str) -> str:
    """The terms of `text`, each followed by a space, on the lines where they stood.

    An identifier gives itself, then its parts. A script without spaces gives each character and each pair.
    """
    spaced = text.encode("utf-8", "surrogatepass").translate(_PUNCTUATION_AS_SPACE)
    return "".join(map(_expand, spaced.replace(b"\n", b" %s " % _LINE_END).split()))


def terms(text: str) -> list[str]:
    """The search terms of `text`, in order."""
    return term_text(text).split()


def words(text: str) -> list[str]:
    """The words and line ends of `text` in their own letter case, without accents."""
    if text.isascii():
        return _ASCII_WORD.findall(text)
    without_accents = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    return _compiled(_WORD).findall(without_accents)


def word_parts(word: str) -> list[str]:
    """Splits an identifier: `parseHTTPHeader_v2` as `parse`, `HTTP`, `Header`, `v` and `2`."""
    if word.isalpha() and (word.islower() or word.istitle()):
        return [word]
    if word.isascii():
        return _ASCII_PART.findall(word)
    shape = "".join(map(_shape_of, word))
    return [word[part.start() : part.end()] for part in _PART.finditer(shape)]


def _shape_of(character: str) -> str:
    if character in "_s":  # a plural `s` stays with the capitals before it: `URLs`
        return character
    if character.isupper():
        return "A"
    return "0" if character.isdigit() else "a"


def stem(word: str) -> str:
    """A word in lower case, without accents or its English ending."""
    folded = word[:_LONGEST_TERM].casefold()
    if not folded.isascii():
        folded = _NOT_PLAIN.sub(lambda found: _PLAIN_LETTERS.get(found[0], ""), folded)
        if not folded[-1:].isascii():  # it has no English ending
            return folded
    with _stemmer_lock:
        return _stemmer.stemWord(folded)


def word_code(word: str) -> int:
    """A word's first six letters as a 32-bit number. Words in ASCII that begin alike get neighbouring numbers."""
    start = word[:CODE_LETTERS]
    if start.isascii() and start.isalnum():
        return int(start.ljust(CODE_LETTERS, "0"), CODE_BASE)
    return zlib.crc32(start.encode("utf-8", "surrogatepass"))


@lru_cache(maxsize=1000)
def name_codes(name: str, count: int) -> list[int]:
    """The `word_code` of a name's first `count` words, as terms and without filler. Zeros fill the list up."""
    found: list[str] = []
    for piece in name.encode("utf-8", "surrogatepass").translate(_PUNCTUATION_AS_SPACE).split():
        whole, *parts = _expand(piece).split() or [""]
        found += parts or [whole]
    return [*filter(None, map(_term_code, found)), *[0] * count][:count]


@lru_cache(maxsize=_CACHED_WORDS // 10)
def _term_code(term: str) -> int:
    return 0 if not term or term in STOP_WORDS else word_code(term)
