"""Estimates how likely a question is to be about this project, and how likely its pointers are then to be right.

scripts/fit_doubt.py fits and rewrites the weights, on questions put to their own project and to another.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..retrieval.question import Question
from ..retrieval.ranking import Ranking
from ..text.terms import terms
from .windows import Window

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

WEAK_BELOW = 0.3
OFF_SUBJECT_BELOW = 0.5
_LEAST_IDF = 2.0
"""A term that is all over a small project is its subject, and so is no less telling than one that it lacks."""
_FEW_TERMS, _FAR_OFF_BELOW = 3, 0.1


class Doubt(NamedTuple):
    """How far an answer can be trusted."""

    on_subject: float
    """The probability that the question is about this project."""
    hit: float
    """The probability that it is, and that one of the pointers is right."""

    @property
    def is_off_subject(self) -> bool:
        """Whether the answer is probably not in here at all."""
        return self.on_subject < OFF_SUBJECT_BELOW

    @property
    def is_weak(self) -> bool:
        """Whether the answer should say that it is probably wrong."""
        return self.is_off_subject or self.hit < WEAK_BELOW


def doubt_of(question: Question, ranking: Ranking, leading: list[Window]) -> Doubt:
    """Judges the first three pointers. A query of one name needs no estimate: some file holds the name, or none."""
    if ranking.unknown_name or not leading:
        return Doubt(0.0, 0.0)
    if question.kind == "symbol":
        return Doubt(1.0, 1.0)
    on_subject, hit = estimate(doubt_signals(question, ranking, leading), DOUBT_WEIGHTS)
    if _FAR_OFF_BELOW <= on_subject < OFF_SUBJECT_BELOW and _names_its_object(question, leading[0]):
        on_subject = OFF_SUBJECT_BELOW
    if question.is_in_plain_words:
        # The weights were fitted on people who know the code's own words. Everyday ones match a little all over.
        files = {window.file.positions for window in leading}
        hit *= sum([chance for file in files for at, chance in ranking.chances.items() if at in file])
    return Doubt(on_subject, hit)


def _names_its_object(question: Question, first: Window) -> bool:
    """Whether the best pointer's symbol or path is named after what a terse order is about.

    Most of `harden the CSRF check` is the asker's own verb, which no project need hold.
    """
    if len(question.counts) > _FEW_TERMS or question.opens_with_question_word:
        return False
    file = first.file
    return not set(terms(f"{file.symbols[first.position - file.first]} {file.path}")).isdisjoint(question.sequence[1:])


def estimate(signals: dict[str, float], weights: Mapping[str, Sequence[float]]) -> Doubt:
    """The two probabilities under these weights.

    A query that the project mostly lacks is off the subject. The weights alone miss that in a small project, where
    whatever matches at all has no rival and so scores well.
    """
    log_odds = (sum([value * weights[name][column] for name, value in signals.items()]) for column in range(2))
    on_subject, hit_if_so = (1 / (1 + math.exp(-each)) for each in log_odds)
    if signals["known_all"] < OFF_SUBJECT_BELOW:
        on_subject = min(on_subject, signals["known_all"])
    return Doubt(on_subject, on_subject * hit_if_so)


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
        "score": ranking.scores[0] / 10,
        "chance": math.log(chance / (1 - chance)),
        **{style: float(ranking.style == style) for style in ("long", "change", "report", "prose")},
    }
