"""Finds what the files have for a question: the best places, the symbols near them, and how far to trust them.

Two probabilities judge an answer: that the question is about this project, and that a pointer is then right.
scripts/fitting/fit_doubt.py fits and rewrites their weights, on questions put to their own project and to another.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from ...vaults.limits import MAX_POINTERS
from ..retrieval.corpus import INJECTION, Corpus, File, Scope
from ..retrieval.matches import Matches
from ..retrieval.question import Question
from ..retrieval.ranking import NO_HINTS, Hints, Ranking, Searcher
from ..retrieval.superseded import is_superseded
from ..text.terms import terms
from .leads import Lead, Leads, Links
from .pointers import Pointer
from .windows import DESCRIBING_STYLES, LINE_WEIGHTS, Window, windows

# fmt: off
DOUBT_WEIGHTS: dict[str, tuple[float, ...]] = {
    #             subject   hit
    "base":       (-9.49, -0.14),
    "held":       ( 7.05,  0.85),  # the most of the first line that one pointer holds, by the rarity of its terms
    "rarity":     (-1.23, -0.10),  # the log of that rarity itself
    "known":      ( 0.61, -0.58),  # how much of the first line the project holds anywhere
    "known_all":  ( 2.74,  0.68),  # the same for the whole query
    "terms":      ( 1.22,  0.46),  # the log of how many terms the first line has
    "named":      ( 1.26,  0.12),  # the first line names the first pointer's symbol or file
    "score":      ( 8.17,  0.82),  # the first pointer's score
    "chance":     ( 0.02,  0.64),  # the log odds that the ranking gives to the pointers
    "long":       (-1.72, -1.21),  # the style of the query, beside `short`
    "change":     (-0.25, -1.75),
    "report":     (-0.29, -1.70),
    "prose":      (-1.82, -0.93),
}
# fmt: on

_WEAK_BELOW = 0.3
_OFF_SUBJECT_BELOW = 0.5
_LEAST_IDF = 2.0
"""A term that is all over a small project is its subject, and so is no less telling than one that it lacks."""
_FEW_TERMS, _FAR_OFF_BELOW = 3, 0.1

_OFF_SUBJECT = "weak match, probably not in here; try other words, or refs --literal for exact text"
_UNSURE = "weak match: many places fit about as well; add a name or an error's text"
_NO_TERMS = "the query has no searchable words; for punctuation try refs --literal"
_NO_MATCH = "nothing matches; try other words, or refs --literal for exact text"
_NO_SUCH_NAME = "no searched file holds that name; try its words apart, or a part of it with refs --literal"


class CodeQuery(NamedTuple):
    """A question, with where to search for it and what is known of the likely files."""

    question: Question
    scope: Scope
    round: int = 1
    hints: Hints = NO_HINTS
    line_weights: Mapping[str, float] = LINE_WEIGHTS
    """The scripts that test the weights set this."""


class Hit(NamedTuple):
    """A place in a file that asks for a pointer."""

    pointer: Pointer
    """Only its heading, so far."""
    window: Window
    links: Links


@dataclass(slots=True)
class Findings:
    """The code's offer for an answer. It holds all that is needed of the index, which may change from here on."""

    doubt: str
    """The note for an answer that rests on these hits alone. Empty if they are likely to be right."""
    hits: list[Hit] = field(default_factory=list)
    """Best first, for all rounds so far."""
    near: list[Lead] = field(default_factory=list)
    is_naming: bool = False
    """The question names a thing, and does not describe a behaviour."""
    matches: Matches | None = None
    gaps: list[str] = field(default_factory=list)
    """What else to say when there is no good answer."""

    @property
    def files(self) -> set[File]:
        """Those that an answer may draw on, to be checked against the disk."""
        leads = self.near + [lead for hit in self.hits for lead in hit.links.leads]
        return {hit.window.file for hit in self.hits} | {lead.file for lead in leads}

    def rarest_terms(self, question: Question, count: int) -> dict[str, float]:
        """The rarest terms of the question's first line, with weights that sum to 1."""
        idfs = self.matches.idfs if self.matches else dict.fromkeys(question.title, 1.0)
        rarest = sorted(question.title, key=lambda term: (-idfs[term], term))[:count]
        total = sum(idfs[term] for term in rarest)
        return {term: idfs[term] / total for term in rarest}

    def share_of(self, weights: Mapping[str, float]) -> float:
        """The most of these terms' weight that one hit of the first round holds."""
        held = [self.matches.terms_in(hit.window.chunks) for hit in self.hits[:MAX_POINTERS]] if self.matches else []
        return round(max([sum([weights[term] for term in weights if term in each]) for each in held], default=0), 6)


def find_code(searcher: Searcher, query: CodeQuery) -> Findings:
    """Ranks the files' chunks for a question, and grows the best into hits."""
    corpus, question = searcher.corpus, query.question
    visible = query.scope.chunks(corpus)
    ranking = searcher.rank(question, visible, query.hints)
    found = list(islice(windows(corpus, ranking, query.line_weights), query.round * MAX_POINTERS))
    if not found:
        return Findings(_advice(question, ranking, _NO_MATCH), matches=ranking.matches)
    doubt = doubt_of(question, ranking, found[:MAX_POINTERS])
    leads = Leads(corpus, searcher.graph, visible, ranking, found)
    return Findings(
        doubt=_advice(question, ranking, _OFF_SUBJECT if doubt.is_off_subject else _UNSURE) if doubt.is_weak else "",
        hits=[Hit(_pointer(corpus, window), window, leads.links(window)) for window in found],
        near=[] if doubt.is_off_subject else leads.near(),
        is_naming=ranking.style not in DESCRIBING_STYLES,
        matches=ranking.matches,
    )


class Doubt(NamedTuple):
    """How far an answer can be trusted."""

    on_subject: float
    """The probability that the question is about this project."""
    hit: float
    """The probability that it is, and that one of the pointers is right."""

    @property
    def is_off_subject(self) -> bool:
        """Whether the answer is probably not in here at all."""
        return self.on_subject < _OFF_SUBJECT_BELOW

    @property
    def is_weak(self) -> bool:
        """Whether the answer should say that it is probably wrong."""
        return self.is_off_subject or self.hit < _WEAK_BELOW


def doubt_of(question: Question, ranking: Ranking, leading: list[Window]) -> Doubt:
    """Judges the first three pointers. A query of one name needs no estimate: some file holds the name, or none."""
    if ranking.unknown_name or not leading:
        return Doubt(0.0, 0.0)
    if question.kind == "symbol":
        return Doubt(1.0, 1.0)
    on_subject, hit = estimate(doubt_signals(question, ranking, leading), DOUBT_WEIGHTS)
    if _FAR_OFF_BELOW <= on_subject < _OFF_SUBJECT_BELOW and _names_its_object(question, leading[0]):
        on_subject = _OFF_SUBJECT_BELOW
    if question.is_in_plain_words:
        # The weights were fitted on people who know the code's own words. Everyday ones match a little all over.
        files = {window.file.positions for window in leading}
        hit *= sum([chance for file in files for at, chance in ranking.chances.items() if at in file])
    return Doubt(on_subject, hit)


def doubt_signals(question: Question, ranking: Ranking, leading: list[Window]) -> dict[str, float]:
    """What is known of how well the first pointers match."""
    matches = ranking.matches
    rarities = {term: max(matches.idfs[term], _LEAST_IDF) * stress for term, stress in question.stresses.items()}

    def rarity(terms: Iterable[str]) -> float:
        return math.fsum(map(rarities.__getitem__, terms))

    title = question.title - question.talk or question.title
    whole_title = rarity(title)
    held = max(rarity(title & matches.terms_in(window.chunks)) for window in leading)
    chance = min(max(sum(window.chance for window in leading), 0.01), 0.99)
    return {
        "base": 1.0,
        "held": held / whole_title,
        "rarity": math.log1p(held),
        "known": rarity(title & matches.known_terms) / whole_title,
        "known_all": rarity(matches.known_terms) / rarity(question.counts),
        "terms": math.log(len(title)),
        "named": float(ranking.first_is_named and any(reference.in_title for reference in question.references)),
        "score": max(ranking.scores.values()) / 10,
        "chance": math.log(chance / (1 - chance)),
        **{style: float(ranking.style == style) for style in ("long", "change", "report", "prose")},
    }


def estimate(signals: dict[str, float], weights: Mapping[str, Sequence[float]]) -> Doubt:
    """The two probabilities under these weights.

    A query that the project mostly lacks is off the subject. The weights alone miss that in a small project, where
    whatever matches at all has no rival and so scores well.
    """
    log_odds = (sum([value * weights[name][column] for name, value in signals.items()]) for column in range(2))
    on_subject, hit_if_so = (1 / (1 + math.exp(-each)) for each in log_odds)
    if signals["known_all"] < _OFF_SUBJECT_BELOW:
        on_subject = min(on_subject, signals["known_all"])
    return Doubt(on_subject, on_subject * hit_if_so)


def _names_its_object(question: Question, first: Window) -> bool:
    """Whether the best pointer's symbol or path is named after what a terse order is about.

    Most of `harden the CSRF check` is the asker's own verb, which no project need hold.
    """
    if len(question.counts) > _FEW_TERMS or question.opens_with_question_word:
        return False
    file = first.file
    return not set(terms(f"{file.symbols[first.position - file.first]} {file.path}")).isdisjoint(question.sequence[1:])


def _advice(question: Question, ranking: Ranking, otherwise: str) -> str:
    if not question.counts:
        return _NO_TERMS
    return _NO_SUCH_NAME if ranking.unknown_name and len(question.counts) > 1 else otherwise


def _pointer(corpus: Corpus, window: Window) -> Pointer:
    file, shape = window.file, window.shape
    partial = shape.whole_start < window.start or window.end < shape.whole_end
    flags = []
    if shape.marks & INJECTION:
        flags.append("injection")
    if is_superseded(corpus, file):
        flags.append("superseded")
    return Pointer(
        vault=file.source.name,
        path=file.path,
        start=window.start,
        end=window.end,
        symbol=corpus.symbol(window.position),
        trust="dream" if corpus.is_dream(window.position) else "ground",
        flags=flags,
        whole=(shape.whole_start, shape.whole_end) if partial else None,
    )
