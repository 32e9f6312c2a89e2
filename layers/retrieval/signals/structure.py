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
    """Each file's role for ranking. What the query asks for, and attached notes, count as source."""
    found = corpus.file_role
    if len(corpus.sources) > 1:
        found = np.where((corpus.file_source > 0) & (found == _PROSE), _SOURCE, found)
    return np.where(_wanted_role_mask(question)[found], _SOURCE, found) if question.wanted_roles else found


def signals(corpus: Corpus, question: Question, named: NamedTargets, candidates: Positions) -> dict[str, Scores]:
    """The signals `asked_for`, `named` and `size`, and one for each role that is ranked below source."""
    files = corpus.file_of[candidates]
    listed = candidates.tolist()
    demoted = _ROLE_SIGNALS[:, roles(corpus, question)[files]]
    if named.outside_source:
        demoted[:, [position in named.outside_source for position in listed]] = 0
    if named.files:
        demoted[:, values_at(named.files, files.tolist()) == 1] = 0
    return dict(zip(_DEMOTED, demoted, strict=True)) | {
        "asked_for": _wanted_role_mask(question)[corpus.file_role[files]].astype(float),
        "named": values_at(named.symbols, listed),
        "size": np.log1p(corpus.length[candidates] / corpus.mean_length),
    }


def values_at(values: dict[int, float], keys: list[int]) -> Scores:
    """The value of each key as an array, with 0 for a key that has none."""
    return np.fromiter(map(values.get, keys, repeat(0.0)), float) if values else np.zeros(len(keys))


def _wanted_role_mask(question: Question) -> np.ndarray:
    wanted = np.zeros(len(Role), bool)
    wanted[list(question.wanted_roles)] = True
    return wanted
