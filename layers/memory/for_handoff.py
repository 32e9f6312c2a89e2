"""The memories that a handoff carries. None is stale, a dream, or an order to a model."""

import os
from pathlib import Path

from ...vaults.git import run_git
from ..retrieval.question import read_question
from ..worktree import current_branch
from .recall import MOST_TERMS
from .staleness import CitationChecker
from .store import MemoryStore
from .view import Note

_MOST_INVARIANTS = 200
_MOST_OTHERS = 12
_FEWEST_SHARED_TERMS = 2
_RECENT = 5


def invariants(store: MemoryStore, citation_checker: CitationChecker) -> list[Note]:
    """The invariants that every handoff carries.

    Those that a person typed first, then the newest. Of two in conflict, only the newer.
    """
    notes = store.trusted_invariants(_MOST_INVARIANTS)
    newest_variant = {note.shape: note.variant for note in reversed(notes)}
    current = _without_stale([note for note in notes if newest_variant[note.shape] == note.variant], citation_checker)
    return sorted(current, key=lambda note: not (note.memory and note.memory.typed))


def relevant(store: MemoryStore, citation_checker: CitationChecker, root: Path, about: str) -> list[Note]:
    """The other memories that an automatic handoff `about` something carries.

    Those that cite an uncommitted file, those on the subject, then this thread's latest rules and decisions.
    """
    changed = run_git(root, "diff", "--name-only", "--relative", "-z", "HEAD", "--") or b""
    changed += run_git(root, "ls-files", "-z", "-o", "--exclude-standard") or b""
    paths = os.fsdecode(changed).encode("utf-8", "replace").decode().split("\0")
    notes = store.trusted_citing(paths, _MOST_OTHERS)
    wanted = sorted(read_question(about).counts, key=lambda term: -len(term))[:MOST_TERMS]
    matching = store.matching(dict.fromkeys(wanted, 1.0), _FEWEST_SHARED_TERMS)
    for note in store.visible(matching, "", False, 2 * _MOST_OTHERS):
        shared = len(set(wanted).intersection(note.terms.split()))
        if note.memory and shared >= _FEWEST_SHARED_TERMS and not (note.injection or note.invariant):
            notes.append(note)
    thread = current_branch(root)
    for kind in ("constraint", "gotcha", "decision"):
        notes += store.trusted_of_kind(kind, thread, _RECENT)
    distinct = {note.sameness: note for note in notes}.values()
    undisputed = [note for note in distinct if not any(_outranks(rival, note) for rival in store.rivals(note))]
    return _without_stale(undisputed, citation_checker)[:_MOST_OTHERS]


def _outranks(rival: Note, note: Note) -> bool:
    return rival.invariant or rival.record.time > note.record.time


def _without_stale(notes: list[Note], citation_checker: CitationChecker) -> list[Note]:
    citation_checker.prepare(note.memory for note in notes if note.memory)
    return [note for note in notes if not citation_checker.is_stale(note.memory)]
