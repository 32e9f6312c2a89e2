"""The signals that come from what a chunk is and where it stands, rather than from its text."""

from collections.abc import Mapping
from itertools import repeat

import numpy as np

from ....vaults.index.schema import Mark, Role, Shape
from ..corpus import Corpus, Positions, Scores
from ..named import NamedTargets
from ..question import Question

_SOURCE, _PROSE = int(Role.SOURCE), int(Role.PROSE)
_FUNCTION = int(Mark.FUNCTION)
_OWNER_AFTER = Shape._fields.index("owner_after")
_DEMOTED = [role.name.lower() for role in Role if role != Role.SOURCE]
_ROLE_SIGNALS = np.eye(len(Role))[[role != Role.SOURCE for role in Role]]


def roles(corpus: Corpus, question: Question) -> Positions:
    """Each file's role for ranking. What the query asks for, and attached notes, count as source."""
    found = corpus.file_role
    if len(corpus.sources) > 1:
        found = np.where((corpus.file_source > 0) & (found == _PROSE), _SOURCE, found)
    return np.where(_wanted_role_mask(question)[found], _SOURCE, found) if question.wanted_roles else found


def signals(corpus: Corpus, question: Question, named: NamedTargets, candidates: Positions) -> dict[str, Scores]:
    """The signals of what a chunk and its file are, and one for each role that is ranked below source."""
    files = corpus.file_of[candidates]
    listed = candidates.tolist()
    demoted = _ROLE_SIGNALS[:, roles(corpus, question)[files]]
    if named.outside_source:
        demoted[:, [position in named.outside_source for position in listed]] = 0
    if named.files:
        demoted[:, values_at(named.files, files.tolist()) == 1] = 0
    class_start, class_stop = class_bounds(corpus, candidates)
    return dict(zip(_DEMOTED, demoted, strict=True)) | {
        "asked_for": _wanted_role_mask(question)[corpus.file_role[files]].astype(float),
        "function": (corpus.marks[candidates] & _FUNCTION > 0).astype(float),
        "class_size": np.log(class_stop - class_start) / 4,
        "imports": np.log1p([corpus.files[number].stored.imports.count("\n") for number in files.tolist()]) / 3,
    }


def class_bounds(corpus: Corpus, candidates: Positions) -> tuple[Positions, Positions]:
    """Where the symbol around each candidate's own begins, and the position after its last chunk."""
    return candidates - corpus.owner_before[candidates], candidates + corpus.shapes[_OWNER_AFTER, candidates] + 1


def values_at(values: Mapping[int, float], keys: list[int]) -> Scores:
    """The value of each key as an array, with 0 for a key that has none."""
    return np.fromiter(map(values.get, keys, repeat(0.0)), float) if values else np.zeros(len(keys))


def _wanted_role_mask(question: Question) -> np.ndarray:
    wanted = np.zeros(len(Role), bool)
    wanted[list(question.wanted_roles)] = True
    return wanted
