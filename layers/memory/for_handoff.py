"""The memories that a handoff carries. None is stale, a dream, or an order to a model."""

import os
from pathlib import Path

from ...vaults.git import run_git
from ..retrieval.question import read_question
from ..worktree import thread_of
from .citations import CitationChecker
from .recall import MOST_TERMS
from .store import IN_LIST, MemoryStore, listed
from .view import Note

_SOUND = "source = 'memory' AND live AND NOT dream AND NOT injection"
_MOST_INVARIANTS = 200
_MOST_OTHERS = 12
_FEWEST_SHARED = 2
_RECENT = 5


def invariants(store: MemoryStore, citation_checker: CitationChecker) -> list[Note]:
    """Those that a person typed first, then the newest. Of two in conflict, only the newer."""
    notes = store.select(f"invariant AND {_SOUND} ORDER BY time DESC LIMIT ?", _MOST_INVARIANTS)
    variants = {note.shape: note.variant for note in reversed(notes)}
    current = _fresh([note for note in notes if variants[note.shape] == note.variant], citation_checker)
    return sorted(current, key=lambda note: not (note.memory and note.memory.typed))


def relevant(store: MemoryStore, citation_checker: CitationChecker, root: Path, about: str) -> list[Note]:
    """Those that cite an uncommitted file, those on the subject, then this thread's latest rules and decisions."""
    plain = f"{_SOUND} AND NOT invariant"
    changed = run_git(root, "diff", "--name-only", "--relative", "-z", "HEAD", "--") or b""
    changed += run_git(root, "ls-files", "-z", "-o", "--exclude-standard") or b""
    paths = listed(os.fsdecode(changed).encode("utf-8", "replace").decode().split("\0"))
    newest = "ORDER BY time DESC LIMIT ?"
    notes = store.select(
        f"seq IN (SELECT seq FROM cites WHERE path {IN_LIST}) AND {plain} {newest}", paths, _MOST_OTHERS
    )
    wanted = sorted(read_question(about).counts, key=lambda term: -len(term))[:MOST_TERMS]
    matching = store.matching(dict.fromkeys(wanted, 1.0), _FEWEST_SHARED)
    for note in store.visible(matching, "", False, 2 * _MOST_OTHERS):
        shared = len(set(wanted).intersection(note.terms.split()))
        notes += [note] * bool(note.memory and shared >= _FEWEST_SHARED and not (note.injection or note.invariant))
    for kind in ("constraint", "gotcha", "decision"):
        near = "(thread = ? OR kind = 'constraint')"
        notes += store.select(
            f"kind != 'fact' AND kind = ? AND {near} AND {plain} {newest}", kind, thread_of(root), _RECENT
        )
    distinct = {note.sameness: note for note in notes}.values()
    undisputed = [note for note in distinct if not any(_outranks(rival, note) for rival in store.rivals(note))]
    return _fresh(undisputed, citation_checker)[:_MOST_OTHERS]


def _outranks(rival: Note, note: Note) -> bool:
    return rival.invariant or rival.record.time > note.record.time


def _fresh(notes: list[Note], citation_checker: CitationChecker) -> list[Note]:
    citation_checker.prepare(note.memory for note in notes if note.memory)
    return [note for note in notes if not citation_checker.is_stale(note.memory)]
