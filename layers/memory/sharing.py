"""Shares a memory with the team, by writing its file."""

from ...vaults.errors import RefusedError
from ..reply import PROJECT
from ..worktree import current_branch
from .records import Memory, Sharing
from .replies import RememberReply, ShareReply
from .store import MemoryStore


def require_shareable(memory: Memory) -> None:
    """Raises if the memory's file would name a note outside the project."""
    for citation in memory.cites:
        if citation.vault != PROJECT:
            raise RefusedError(f"it cites the vault {citation.vault}, which the team does not have, so is not shared")


def share(store: MemoryStore, written_id: str, actor: str) -> ShareReply:
    """Writes a memory's file. One that is there already is left as it is."""
    note, folder = store.named(written_id), store.shared_folder
    if note.memory is None:
        raise RefusedError(f"{note.id} is an observation, which is not shared; `remember --share` its words")
    if note.superseded or note.merged:
        raise RefusedError(f"{note.id} was replaced by {note.superseded or note.merged}; share that one")
    require_shareable(note.memory)
    new = not note.shared
    if new and folder.has(note.id):
        raise RefusedError(f"{folder.path_of(note.id)} is there but cannot be used; mend or delete it")
    path = folder.write(note.memory) if new else folder.path_of(note.id)
    if new:
        store.journal.append(Sharing(id=note.id, thread=current_branch(folder.root)), actor, key=note.id)
        store.sync()
    notes = (
        ["git ignores that file, so it will not reach the team; see `git check-ignore -v`"]
        if folder.is_ignored(path)
        else []
    )
    return ShareReply(id=note.id, file=path, new=new, notes=notes)


def share_new(store: MemoryStore, reply: RememberReply, actor: str) -> None:
    """Shares the memory that was just stored, and adds that to its reply. An error says that it was stored."""
    try:
        shared = share(store, reply.id, actor)
    except RefusedError as error:
        raise RefusedError(f"{reply.id} is remembered, but not shared: {error}") from error
    reply.file = shared.file
    reply.notes += shared.notes
