"""Reads a query as plain text: its terms, its first line, the symbols and paths that it names, and what it asks for.

There are no operators. Words match by stem, never by synonym or near spelling. The filler words, the stemmer and the
wordings that tell the kind of a question are English; other languages are searched by their words as written.
"""

import math
import re
from collections import Counter
from dataclasses import dataclass
from enum import Enum
from itertools import islice
from typing import Literal

from ...vaults.index.schema import Role
from ..text.terms import STOP_WORDS, term_text, terms, word_parts, words

Kind = Literal["symbol", "short", "long", "change", "report"]
KINDS: tuple[Kind, ...] = ("symbol", "short", "long", "change", "report")

_TALK = """
    actual add allow also avoid behavior behaviour better bug case change commit correct currently description ensure
    example expected feat fix get improve instead issue like make modification motivation need new now possible pr
    previously problem refactor remove reproduce result see seems steps support test think update use version work
"""
_TALK_TERMS = frozenset(terms(_TALK))
"""What people say of any change or fault, whatever it is about."""
_TALK_STRESS = 0.3
_ORDERS = """
    add allow avoid change check clarify clean correct deprecate disable do don drop enable ensure fix handle implement
    improve include keep make move optimize preserve prevent raise reduce refactor reject remove rename replace restore
    return set show simplify skip speed stop support update use
"""
_ORDER_TERMS = frozenset(terms(_ORDERS))
_FAULT_TERMS = frozenset(terms("broken bug crash fails fix incorrect instead leak regression should wrong"))

_MOST_TERMS = 600
_MOST_NAMES = 200
_MOST_IN_ORDER = 1500
_SHORT_TERMS = 10
_CHANGE_TERMS = 30
_TITLE_CHARS = 400

_REFERENCE = re.compile(r"(`?)([\w$][\w$-]*+(?:(?:[./\\#]|::|->)[\w$][\w$-]*+)*+)(\(?)")
_SEPARATOR = re.compile(r"[./\\#]|::|->")
_ASKS_FOR_ADVICE = re.compile(r"(?:(?:how (?:do|can|should)|why (?:do|did)|should) (?:i|we)|how to)\b", re.IGNORECASE)
_QUESTION_WORD = re.compile(r"(?:how|what|where|why|which|who)\b", re.IGNORECASE)
_ASKS = re.compile(rf"{_QUESTION_WORD.pattern}|(?:when|is|does|can)\b", re.IGNORECASE)
"""The further words also open messages, such as `can't open file`."""
_SCOPE = re.compile(r"\S+(?: \S+)?: |\[")
"""What opens a commit's message or a ticket's title: `net: `, `fix(parser): `, `[core]`."""
_AREA = re.compile(r"\w+\((?P<typed>[\w./, -]{1,60})\)!?:|\[(?P<tagged>[\w./, -]{1,60})\]|(?P<bare>[\w./,-]{1,60}): ")
_KINDS_OF_CHANGE = {"build", "chore", "ci", "error", "perf", "style", "warning"}
"""With `_TALK`, they stand where an area would, and name none."""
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

_ABOUT_THE_PAST = re.compile(
    r"\b(?:why|when|who|how come)(?: on earth| exactly)? (?:was|were|did|has|have|had)(?:n['’]?t)?\b"
    r"|\b(?:why|when|who|how come)\b.*\b(?:no longer|any ?more|used to)\b"
    r"|\bsince (?:when|which)\b|\b(?:which|what) (?:commit|change|pull request|pr)\b|\bwhat (?:changed|happened to)\b"
    r"|^\W*(?:who|(?:why|when)(?: we| i| they| you)) (?:\w+ed|wrote|broke|made|chose|took)\b"
    r"|^\W*why(?! (?:is|are|do|does|would|should|can|will)\b)(?: \S+){1,6} (?:was |were |got )?\w+ed\W*$",
    re.IGNORECASE,
)
_ABOUT_A_REASON = re.compile(
    r"\bwhy\b|\bhow come\b|^\W*when (?:is|are|do|does)\b|\b(?:reason|rationale|motivation) (?:for|behind)\b",
    re.IGNORECASE,
)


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
    stresses: dict[str, float]
    """How much it makes of each: more if it is repeated, and less if it is mere talk."""
    talk: frozenset[str]
    """The terms that it says of its change or its fault, as it would of any other."""
    title: frozenset[str]
    """The terms of the first line."""
    code: frozenset[str]
    """The terms that it spells as code."""
    sequence: list[str]
    """Its first terms in their order."""
    references: list[CodeReference]
    words: frozenset[str]
    """The first line's words and parts of identifiers, in lower case and not stemmed."""
    wanted_roles: frozenset[Role]
    opens_with_question_word: bool
    """If so, it is the asker's own sentence and no pasted message."""
    area: tuple[str, ...] = ()
    """The parts of the project that its opening names, in lower case: `fix(chat): `, `net/http: `, `[core]`."""

    @property
    def is_in_plain_words(self) -> bool:
        """Whether it asks or names a topic, and spells nothing as code."""
        return self.kind in ("short", "long") and not self.references


class Asks(Enum):
    """What a question asks for, as far as history is concerned."""

    THE_PAST = "why was, when did, who added"
    A_REASON = "why is, when does"
    OTHER = "anything else"


def read_question(text: str) -> Question:
    """Takes a query apart."""
    text = text.strip()
    first_line = text.partition("\n")[0][:_TITLE_CHARS]
    content = _content_terms(text)
    sequence = content or terms(text)
    counts = dict(islice(Counter(sequence).items(), _MOST_TERMS))
    first_terms = content if first_line == text else _content_terms(first_line)
    title = (counts.keys() & first_terms) or counts.keys()  # the cut may have split its only word
    kind = _kind_of(text, first_line, len(counts))
    references = _references(text, len(first_line), kind == "symbol")
    names = {part for each in references for part in each.parts}
    code = {line.partition(" ")[0] for line in term_text("\n".join(names)).split("\n")} if names else set()
    talk = _TALK_TERMS.intersection(counts) - code if kind in ("change", "report") else frozenset()
    return Question(
        kind=kind,
        counts=counts,
        stresses={
            term: (1 + math.log(count)) * (_TALK_STRESS if term in talk else 1) for term, count in counts.items()
        },
        talk=talk,
        title=frozenset(title),
        code=frozenset(code),
        sequence=sequence[:_MOST_IN_ORDER],
        references=references,
        words=_plain_words(first_line),
        wanted_roles=_wanted_roles(text, first_line, len(counts)),
        opens_with_question_word=bool(_QUESTION_WORD.match(first_line)),
        area=_area_of(first_line),
    )


def what_is_asked(text: str) -> Asks:
    """Whether a question's first line is about the past, or asks for a reason."""
    line = text.lstrip()[:_TITLE_CHARS].partition("\n")[0]
    if _ABOUT_THE_PAST.search(line):
        return Asks.THE_PAST
    return Asks.A_REASON if _ABOUT_A_REASON.search(line) else Asks.OTHER


def _area_of(line: str) -> tuple[str, ...]:
    if not (found := _AREA.match(line)):
        return ()
    written = found[found.lastgroup or 0].lower()
    if found["bare"] and (written in _KINDS_OF_CHANGE or _TALK_TERMS.issuperset(terms(written))):
        return ()
    return tuple(re.findall(r"\w[\w .-]*", written))


def _kind_of(text: str, first_line: str, term_count: int) -> Kind:
    """One name, a few words, a long question, a change to make, or a report of many lines."""
    if len(text.split(maxsplit=1)) == 1 and text.isascii():
        return "symbol"
    if "\n" in text:
        return "change" if term_count <= _CHANGE_TERMS else "report"
    if _describes_a_change(first_line):
        return "change"
    return "short" if term_count <= _SHORT_TERMS else "long"


def _describes_a_change(line: str) -> bool:
    """Whether a line gives an order or tells of a fault, and does not ask or name a topic."""
    line_terms = terms(line)
    if not line_terms or _ASKS.match(line):
        return False
    is_order = line_terms[0] in _ORDER_TERMS and not line.split()[0].endswith("ing")
    return is_order or bool(_SCOPE.match(line)) or not _FAULT_TERMS.isdisjoint(line_terms)


def _plain_words(line: str) -> frozenset[str]:
    return frozenset([part.lower() for word in words(line) for part in (word, *word_parts(word))]) - STOP_WORDS


def _wanted_roles(text: str, line: str, term_count: int) -> frozenset[Role]:
    """The kinds of file that a question asks for. A long one does so only in its first words, and a report never."""
    if term_count <= _SHORT_TERMS:
        cue_words = _plain_words(_NO_CUE.sub("", line))
    elif "\n" in text:
        return frozenset()
    else:
        cue_words = set(line.lower().split()[:5])
    wanted = frozenset(role for role, cues in _ASKS_FOR.items() if cues & cue_words)
    if _ASKS_FOR_ADVICE.match(line):  # how to run the tests is told in a guide, not in a test
        return (wanted - {Role.TEST}) | {Role.PROSE}
    return wanted


def _content_terms(text: str) -> list[str]:
    """The terms without filler. `during` and `duration` share a stem, so whole words are judged before stemming."""
    content_words = " ".join([word for word in words(text) if word.lower() not in STOP_WORDS])
    return [term for term in term_text(content_words).split() if term not in STOP_WORDS]


def _references(text: str, title_end: int, is_whole_query: bool) -> list[CodeReference]:
    found: dict[tuple[str, ...], CodeReference] = {}
    for match in _REFERENCE.finditer(text):
        quote, written, call = match.groups()
        parts = (written,) if written.isalpha() else tuple(_SEPARATOR.split(written)[-12:])
        looks_like_code = "_" in written or not (written[1:].islower() or written.isupper() or len(written) == 1)
        is_code = bool(is_whole_query or quote or call or len(parts) > 1 or looks_like_code)
        if is_code and parts not in found:
            found[parts] = CodeReference(parts, match.start() < title_end)
            if len(found) == _MOST_NAMES:
                break
    return list(found.values())
