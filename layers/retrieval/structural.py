"""The signals that come from what a chunk is and what it is called, rather than from its text."""

import numpy as np

from ...vaults.schema import Mark, Role
from .corpus import Corpus, Positions, Scores, spelled
from .named import Named
from .question import STOP_WORDS, Question

_SHORTEST_PREFIX = 3
_BY_PREFIX = 0.7


class _Spoken(dict[tuple[str, str], float]):
    """How well the query says a word of a name: whole, or as `auth` says `authentication` and the other way round."""

    def __init__(self, question: Question) -> None:
        self._question = question
        self._prefixes = {word[:end] for word in question.words for end in range(_SHORTEST_PREFIX, len(word))}
        self._words = tuple(word for word in question.words if len(word) > _SHORTEST_PREFIX)

    def __missing__(self, key: tuple[str, str]) -> float:
        word, term = key
        if term in self._question.title:
            said = 1.0
        elif word in self._prefixes or term in self._prefixes or word.startswith(self._words):
            said = _BY_PREFIX
        else:
            said = 0.5 * (term in self._question.counts)
        self[key] = said
        return said

    def share(self, words: list[tuple[str, str]]) -> float:
        said = [self[word] for word in words if word[0] not in STOP_WORDS]
        return sum(said) / len(said) if said else 0.0


def roles(corpus: Corpus, question: Question) -> Positions:
    """Each file's role, but for what the query asks for, and for attached notes: those count as source."""
    found = corpus.file_role
    if len(corpus.sources) > 1:
        found = np.where((corpus.file_source > 0) & (found == Role.PROSE), Role.SOURCE, found)
    return np.where(np.isin(found, list(question.wanted_roles)), Role.SOURCE, found) if question.wanted_roles else found


def signals(corpus: Corpus, question: Question, named: Named, candidates: Positions) -> dict[str, Scores]:
    spoken = _Spoken(question)
    numbers = corpus.file_of[candidates]
    by_file = {}
    for number in set(numbers.tolist()):
        file = corpus.files[number]
        folder = max(map(spoken.__getitem__, file.folder_words), default=0.0)
        by_file[number] = spoken.share(file.name_words), folder, named.files.get(number, 0.0)
    rows = []
    for position, number in zip(candidates.tolist(), numbers.tolist(), strict=True):
        file = corpus.files[number]
        symbol = file.symbols[position - file.first]
        scope, _, name = symbol.rpartition(" > " if file.stored.kind in ("markdown", "rst") else ".")
        words = spelled(name)
        share = spoken.share(words)
        rows.append(
            (
                *by_file[number],
                share,
                share * (len(words) > 1) * (share > 0.8),
                named.symbols.get(position, 0.0),
                named.words.get(position, 0.0),
                named.names.get(scope.rpartition(".")[2], 0.0),
            )
        )
    names = ("file_name", "folder_name", "named_file", "name", "whole_name", "named", "named_word", "named_owner")
    found = dict(zip(names, np.array(rows).reshape(-1, len(names)).T, strict=True))
    marks, role = corpus.marks[candidates], corpus.file_role[numbers]
    demoted = roles(corpus, question)[numbers]
    found |= {each.name.lower(): (demoted == each).astype(float) for each in Role if each != Role.SOURCE}
    found["asked_for"] = np.isin(role, list(question.wanted_roles)).astype(float)
    found["function"] = (marks & Mark.FUNCTION > 0).astype(float)
    found["class"] = (marks & Mark.CLASS > 0).astype(float)
    found["opening"] = (marks & Mark.OPENING > 0).astype(float)
    found["size"] = np.log1p(corpus.length[candidates] / corpus.mean_length)
    found["file_size"] = np.log1p(corpus.file_length[numbers] / corpus.mean_file_length) / 3
    return found
