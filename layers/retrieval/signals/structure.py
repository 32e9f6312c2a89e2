"""The signals that come from what a chunk is and where it stands, rather than from its text."""

from itertools import repeat

import numpy as np

from ....vaults.index.schema import Role
from ..corpus import Corpus, Positions, Scores
from ..named import NamedTargets
from ..question import Question

_SOURCE, _PROSE = int(Role.SOURCE), int(Role.PROSE)
_DEMOTED = [role.name.lower() for role in Role if role != Role.SOURCE]
_ROLE_SIGNALS = np.eye(len(Role))[[role != Role.SOURCE for role in Role]]


def roles(corpus: Corpus, question: Question) -> Positions:
    """Each file's role, but for what the query asks for, and for attached notes: those count as source."""
    found = corpus.file_role
    if len(corpus.sources) > 1:
        found = np.where((corpus.file_source > 0) & (found == _PROSE), _SOURCE, found)
    return np.where(_wanted(question)[found], _SOURCE, found) if question.wanted_roles else found


def signals(corpus: Corpus, question: Question, named: NamedTargets, candidates: Positions) -> dict[str, Scores]:
    files = corpus.file_of[candidates]
    listed = candidates.tolist()
    demoted = _ROLE_SIGNALS[:, roles(corpus, question)[files]]
    if named.outside_source:
        demoted[:, [position in named.outside_source for position in listed]] = 0
    if named.files:
        demoted[:, looked_up(named.files, files.tolist()) == 1] = 0
    return dict(zip(_DEMOTED, demoted, strict=True)) | {
        "asked_for": _wanted(question)[corpus.file_role[files]].astype(float),
        "named": looked_up(named.symbols, listed),
        "size": np.log1p(corpus.length[candidates] / corpus.mean_length),
    }


def looked_up(values: dict[int, float], keys: list[int]) -> Scores:
    return np.fromiter(map(values.get, keys, repeat(0.0)), float) if values else np.zeros(len(keys))


def _wanted(question: Question) -> np.ndarray:
    wanted = np.zeros(len(Role), bool)
    wanted[list(question.wanted_roles)] = True
    return wanted
