"""Reads a query as plain text: its terms, its first line, and the symbols and paths that it names."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Literal

from ...vaults.schema import Role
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
_MOST_PAIRS = 2000
_SHORT_TERMS = 10
_REPORT_TERMS = 25
_TITLE_CHARS = 400

_REFERENCE = re.compile(r"(`?)([\w$][\w$-]*+(?:(?:[./\\#]|::|->)[\w$][\w$-]*+)*+)(\(?)")
_SEPARATOR = re.compile(r"[./\\#]|::|->")
_ASKS_FOR = {
    Role.TEST: {"test", "tests", "tested", "unittest", "spec", "specs", "fixture", "fixtures"},
    Role.PROSE: {"docs", "doc", "documentation", "documented", "readme", "guide", "tutorial", "note", "notes"},
    Role.EXAMPLE: {"example", "examples", "demo", "sample", "benchmark", "benchmarks"},
    Role.HISTORY: {"changelog", "release", "released", "license", "licence"},
    Role.DERIVED: {"vendored", "vendor", "generated", "translated", "lockfile"},
}


@dataclass(frozen=True, slots=True)
class Reference:
    """Something that the query may name: `rotate`, `Session.rotate`, `src/auth.py`."""

    parts: tuple[str, ...]
    is_code: bool
    """Its spelling or its backquotes show that it is no ordinary word."""
    in_title: bool


@dataclass(frozen=True, slots=True)
class Question:
    kind: Kind
    counts: dict[str, int]
    """How often each term occurs."""
    title: frozenset[str]
    """The terms of the first line."""
    pairs: list[tuple[str, str]]
    """Terms that follow each other."""
    references: list[Reference]
    words: frozenset[str]
    """The first line's words and parts of identifiers, in lower case and not stemmed."""
    wanted_roles: frozenset[Role]


def read_question(text: str) -> Question:
    text = text.strip()
    first_line = text.partition("\n")[0][:_TITLE_CHARS]
    sequence = term_text(text).split()
    telling = _telling(text) or sequence
    counts = dict(islice(Counter(telling).items(), _MOST_TERMS))
    title = frozenset(_telling(first_line) or counts) & counts.keys()
    kind: Kind = "long"
    if len(text.split(maxsplit=1)) == 1 and text.isascii():
        kind = "symbol"
    elif len(counts) <= _SHORT_TERMS:
        kind = "short"
    elif "\n" in text and len(counts) >= _REPORT_TERMS:
        kind = "report"
    pairs = dict.fromkeys([*pairwise(telling[:_MOST_PAIRS]), *pairwise(sequence[:_MOST_PAIRS])])
    spoken = {part.lower() for word in words(first_line) for part in (word, *word_parts(word))} - STOP_WORDS
    asking = spoken if kind in ("symbol", "short") else set(first_line.lower().split()[:5])
    return Question(
        kind,
        counts,
        frozenset(title),
        [pair for pair in pairs if pair[0] != pair[1]],
        _references(text, len(first_line), kind == "symbol"),
        frozenset(spoken),
        frozenset(role for role, cues in _ASKS_FOR.items() if cues & asking),
    )


def _telling(text: str) -> list[str]:
    """The terms without filler. `during` and `duration` share a stem, so whole words are judged before stemming."""
    kept = " ".join(word for word in words(text) if word.lower() not in STOP_WORDS)
    return [term for term in term_text(kept).split() if term not in STOP_WORDS]


def _references(text: str, title_end: int, alone: bool) -> list[Reference]:
    found: dict[tuple[str, ...], Reference] = {}
    for match in _REFERENCE.finditer(text):
        quote, written, call = match.groups()
        parts = tuple(_SEPARATOR.split(written)[-12:])
        in_title = match.start() < title_end
        spelled = "_" in written or not (written[1:].islower() or written.isupper())
        is_code = bool(alone or quote or call or len(parts) > 1 or spelled)
        if not is_code and (written.lower() in STOP_WORDS or not (in_title or written[0].isupper())):
            continue
        if parts not in found or (is_code and not found[parts].is_code):
            found[parts] = Reference(parts, is_code, in_title or (parts in found and found[parts].in_title))
            if len(found) == _MOST_NAMES:
                break
    return list(found.values())
