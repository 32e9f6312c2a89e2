"""Reads a query as plain text: its terms, its first line, and the symbols and paths that it names."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from ...vaults.index.schema import Role
from ..text.terms import term_text, word_parts, words

Kind = Literal["symbol", "short", "long", "report"]
KINDS: tuple[Kind, ...] = ("symbol", "short", "long", "report")

_FILLER = """
    a about above after again all also am an and any are as at be because been before being between both but by can
    could did do does doing done during each either else for from had has have having he her here him his how i if in
    into is it its itself just may me might more most much must my no nor not of on once only or other our out over
    own s same shall she should since so some such t than that the their them then there these they this those through
    to too under until up us very via was we were what when where whether which while who whom whose why will with
    within without would you your
"""
STOP_WORDS = frozenset(_FILLER.split())

_MOST_TERMS = 600
_MOST_NAMES = 200
_MOST_IN_ORDER = 1500
_SHORT_TERMS = 10
_TITLE_CHARS = 400

_REFERENCE = re.compile(r"(`?)([\w$][\w$-]*+(?:(?:[./\\#]|::|->)[\w$][\w$-]*+)*+)(\(?)")
_SEPARATOR = re.compile(r"[./\\#]|::|->")
_ASKS_FOR_ADVICE = re.compile(r"(?:(?:how (?:do|can|should)|why (?:do|did)|should) (?:i|we)|how to)\b", re.IGNORECASE)
_NO_CUE = re.compile(
    r"\b(?:test|spec|doc|note|sample|released?|vendor|generated|translated)"
    r" (?=\w)(?!(?:for|of|on|about|that|in|notes|files?|code)\b)",
    re.IGNORECASE,
)
"""`test client`, `sample rate` and `release the lock` ask for no kind of file."""
_ASKS_FOR = {
    Role.TEST: {"test", "tests", "tested", "unittest", "spec", "specs", "fixture", "fixtures"},
    Role.PROSE: {"docs", "doc", "documentation", "documented", "readme", "guide", "tutorial", "note", "notes"},
    Role.EXAMPLE: {"example", "examples", "demo", "sample", "benchmark", "benchmarks"},
    Role.HISTORY: {"changelog", "release", "released", "license", "licence"},
    Role.DERIVED: {"vendored", "vendor", "generated", "translated", "lockfile"},
}


@dataclass(frozen=True, slots=True)
class CodeReference:
    """A name or path that its spelling or backquotes show to be no ordinary word: `Session.rotate`, `src/auth.py`."""

    parts: tuple[str, ...]
    in_title: bool


@dataclass(frozen=True, slots=True)
class Question:
    """A query, taken apart for ranking."""

    kind: Kind
    counts: dict[str, int]
    """How often each term occurs."""
    title: frozenset[str]
    """The terms of the first line."""
    code: frozenset[str]
    """The terms that it spells as code."""
    sequence: list[str]
    """Its first terms in their order, filler included."""
    references: list[CodeReference]
    words: frozenset[str]
    """The first line's words and parts of identifiers, in lower case and not stemmed."""
    wanted_roles: frozenset[Role]


def read_question(text: str) -> Question:
    """Takes a query apart. Its kind is one name, a few words, a long sentence, or a report of several lines."""
    text = text.strip()
    first_line = text.partition("\n")[0][:_TITLE_CHARS]
    sequence = term_text(text).split()
    content_terms = _content_terms(text) or sequence
    counts = dict(islice(Counter(content_terms).items(), _MOST_TERMS))
    title = (counts.keys() & _content_terms(first_line)) or counts.keys()  # the cut may have split its only word
    kind: Kind = "long"
    if len(text.split(maxsplit=1)) == 1 and text.isascii():
        kind = "symbol"
    elif len(counts) <= _SHORT_TERMS:
        kind = "short"
    elif "\n" in text:
        kind = "report"
    references = _references(text, len(first_line), kind == "symbol")
    code = {term_text(part).partition(" ")[0] for each in references for part in each.parts}
    return Question(
        kind,
        counts,
        frozenset(title),
        frozenset(code),
        sequence[:_MOST_IN_ORDER],
        references,
        _plain_words(first_line),
        frozenset() if kind == "report" else _wanted_roles(first_line, kind),
    )


def _plain_words(line: str) -> frozenset[str]:
    return frozenset(part.lower() for word in words(line) for part in (word, *word_parts(word))) - STOP_WORDS


def _wanted_roles(line: str, kind: Kind) -> frozenset[Role]:
    """The kinds of file that a question asks for. A long one does so only in its first words."""
    cue_words = set(line.lower().split()[:5]) if kind == "long" else _plain_words(_NO_CUE.sub("", line))
    wanted = frozenset(role for role, cues in _ASKS_FOR.items() if cues & cue_words)
    if _ASKS_FOR_ADVICE.match(line):  # how to run the tests is told in a guide, not in a test
        return (wanted - {Role.TEST}) | {Role.PROSE}
    return wanted


def _content_terms(text: str) -> list[str]:
    """The terms without filler. `during` and `duration` share a stem, so whole words are judged before stemming."""
    content_words = " ".join(word for word in words(text) if word.lower() not in STOP_WORDS)
    return [term for term in term_text(content_words).split() if term not in STOP_WORDS]


def _references(text: str, title_end: int, is_whole_query: bool) -> list[CodeReference]:
    found: dict[tuple[str, ...], CodeReference] = {}
    for match in _REFERENCE.finditer(text):
        quote, written, call = match.groups()
        parts = tuple(_SEPARATOR.split(written)[-12:])
        in_title = match.start() < title_end
        looks_like_code = "_" in written or not (written[1:].islower() or written.isupper())
        is_code = bool(is_whole_query or quote or call or len(parts) > 1 or looks_like_code)
        if is_code and parts not in found:
            found[parts] = CodeReference(parts, in_title)
            if len(found) == _MOST_NAMES:
                break
    return list(found.values())
