"""Finds what the files have for a question: the best places, the symbols near them, and how far to trust them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from ...vaults.index.schema import Mark
from ...vaults.limits import MAX_POINTERS
from ..retrieval.corpus import Corpus, File
from ..retrieval.crystal_order import is_superseded
from ..retrieval.decision_order import is_superseded_record, successors_first
from ..retrieval.matches import Matches
from ..retrieval.question import Question
from ..retrieval.ranking import Hints, Ranking, Searcher
from ..retrieval.scope import Scope
from .doubt import doubt_of
from .leads import Lead, Leads, Links
from .line_chances import LINE_WEIGHTS
from .pointers import Pointer
from .windows import DESCRIBING_STYLES, Window, windows

_DREAM, _INJECTION = int(Mark.DREAM), int(Mark.INJECTION)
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
    in_play: Sequence[str] = ()
    past_changes: Mapping[str, float] = {}
    """The project's files that similar commits changed, each with its credit."""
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
    project_files = corpus.sources[0].files
    in_play = [project_files[path] for path in query.in_play if path in project_files]
    credits = {project_files[path].number: each for path, each in query.past_changes.items() if path in project_files}
    ranking = successors_first(corpus, searcher.rank(question, visible, Hints(in_play, credits)), visible)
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


def _advice(question: Question, ranking: Ranking, otherwise: str) -> str:
    if not question.counts:
        return _NO_TERMS
    return _NO_SUCH_NAME if ranking.unknown_name and len(question.counts) > 1 else otherwise


def _pointer(corpus: Corpus, window: Window) -> Pointer:
    file, shape = window.file, window.shape
    partial = shape.whole_start < window.start or window.end < shape.whole_end
    flags = []
    if shape.marks & _INJECTION:
        flags.append("injection")
    if is_superseded(file) or is_superseded_record(corpus, file):
        flags.append("superseded")
    return Pointer(
        vault=file.source.name,
        path=file.path,
        start=window.start,
        end=window.end,
        symbol=corpus.symbol(window.position),
        trust="dream" if file.source.dream or shape.marks & _DREAM else "ground",
        flags=flags,
        whole=(shape.whole_start, shape.whole_end) if partial else None,
    )
