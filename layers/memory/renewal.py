"""Renews a memory whose code has changed, by citing that code as it is now."""

from ..worktree import git_position
from .records import Citation, Memory, Renewal
from .sharing import publishable
from .staleness import CitationChecker
from .store import MemoryStore
from .view import Note


def current_citations(citation_checker: CitationChecker, memory: Memory) -> tuple[tuple[Citation, ...], list[str]]:
    """A memory's citations, made again from today's code, and a note on each whose code is gone and so is left out."""
    citations, notes = [], []
    for citation, found in zip(memory.cites, citation_checker.recheck(memory), strict=True):
        renewed = citation if found.state == "elsewhere" else citation_checker.cite_again(citation, found)
        if renewed:
            citations.append(renewed)
        else:
            notes.append(f"it no longer cites {found.symbol or found.path}, which is gone")
    return tuple(dict.fromkeys(citations)), notes


def renew(store: MemoryStore, citation_checker: CitationChecker, note: Note, memory: Memory, actor: str) -> list[str]:
    """Makes a stale memory fresh under its own id, in its shared file too. Returns what the actor should know."""
    citations, notes = current_citations(citation_checker, memory)
    position = git_position(store.shared_folder.root)
    if note.shared:
        path = store.shared_folder.cite_anew(note.id, publishable(citation_checker, citations), position.commit)
        notes.append(f"commit {path}, so that the team has it too")
    if not note.is_strangers:
        renewal = Renewal(id=note.id, cites=citations, thread=position.branch, commit=position.commit)
        store.journal.append(renewal, actor, key=note.id)
    store.sync()
    return notes
