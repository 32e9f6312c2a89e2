"""Shares a memory with the team by writing its file, and takes that back."""

from collections.abc import Callable

from ...vaults.errors import RefusedError
from ...vaults.git import run_git
from ..git.repositories import fields_of, is_outside
from ..git.worktree import current_branch, list_worktrees
from ..perimeter.safe_lines import untrusted_line
from ..reply import PROJECT
from ..text.display import counted
from ..text.terms import terms
from ..transcripts.taint import PrivateFiles
from .location import SHARED_MEMORIES
from .records import Citation, Memory, Sharing
from .replies import ForgetReply, RememberReply, ShareReply
from .shared_folder import MAX_FILES, SharedFolder
from .staleness import CitationChecker
from .store import MemoryStore


def require_shareable(citation_checker: CitationChecker, memory: Memory) -> None:
    """Raises if the memory's file would tell of a note outside the project, or of code that is or may be private."""
    if PrivateFiles(citation_checker.project_files).are_told_of(memory.text):
        raise RefusedError("it names or quotes a private file, so is not shared; `remember --share` it in other words")
    for citation, found in zip(memory.cites, citation_checker.recheck(memory), strict=True):
        if citation.vault != PROJECT:
            raise RefusedError(f"it cites the vault {citation.vault}, which the team does not have, so is not shared")
        if is_outside(citation.path):
            raise RefusedError("it cites a file outside this folder; share it from the top of the repository")
        if found.state == "gone" or citation_checker.project_files.is_private(citation.path):
            raise RefusedError(
                f"it cites code that is private or gone, so is not shared; `ridgeline confirm {memory.id}` "
                "brings its citations up to date, and drops such ones"
            )


def publishable(citation_checker: CitationChecker, cites: tuple[Citation, ...]) -> tuple[Citation, ...]:
    """Citations as a file may hold them: with only those words of the code that the team can read in it today."""
    visible = citation_checker.project_files
    folder, cleaned = SharedFolder(visible.root), []
    for each in cites:
        document = None if folder.is_ignored(each.path) else visible.view(each.path).document
        readable = set(terms(document.text)) if document else set()
        cleaned.append(each.model_copy(update={"clues": tuple(clue for clue in each.clues if clue in readable)}))
    return tuple(cleaned)


def share(store: MemoryStore, citation_checker: CitationChecker, written_id: str, actor: str) -> ShareReply:
    """Writes a memory's file. One that is there already is left as it is."""
    note, folder = store.named(written_id), store.shared_folder
    if note.memory is None:
        raise RefusedError(f"{note.id} is an observation, which is not shared; `remember --share` its words")
    if note.superseded or note.merged:
        raise RefusedError(f"{note.id} was replaced by {note.superseded or note.merged}; share that one")
    new = not note.shared
    if new and folder.has(note.id):
        raise RefusedError(f"{folder.path_of(note.id)} is there but cannot be used; mend or delete it")
    path = folder.path_of(note.id)
    if new:
        require_shareable(citation_checker, note.memory)
        folder.write(note.memory.model_copy(update={"cites": publishable(citation_checker, note.cites)}))
        store.journal.append(Sharing(id=note.id, thread=current_branch(folder.root)), actor, key=note.id)
        store.sync()
    notes = (
        ["git ignores that file, so it will not reach the team; see `git check-ignore -v`"]
        if folder.is_ignored(path)
        else []
    )
    return ShareReply(id=note.id, file=path, new=new, notes=notes)


def share_new(store: MemoryStore, citation_checker: CitationChecker, reply: RememberReply, actor: str) -> None:
    """Shares the memory that was just stored, and adds that to its reply. An error says that it was stored."""
    try:
        shared = share(store, citation_checker, reply.id, actor)
    except RefusedError as error:
        raise RefusedError(f"{reply.id} is remembered, but not shared: {error}") from error
    reply.file = shared.file
    reply.notes += shared.notes


def remove_files(store: MemoryStore, reply: ForgetReply, has_words: Callable[[str], bool] | None) -> None:
    """Deletes the files of forgotten memories in every worktree, and lists the other shared files with their words."""
    root, ids = store.shared_folder.root, reply.erased or [reply.id]
    for worktree in list_worktrees(root):
        is_here = worktree.root == root
        folder = SharedFolder(worktree.root)
        memories = folder.read().memories
        for name, memory in memories.items():
            if not is_here and memory.id not in ids and has_words and has_words(memory.text):
                reply.files.append(str(worktree.root / SHARED_MEMORIES / name))
        for memory_id in ids:
            name = folder.path_of(memory_id).removeprefix(f"{SHARED_MEMORIES}/")
            if (
                name in memories
                and memory_id not in name
                and not is_here
                and not (has_words and has_words(memories[name].text))
            ):
                continue  # on that branch the name stands for other words
            if path := folder.remove(memory_id):
                reply.deleted.append(path if is_here else str(worktree.root / path))
    anywhere = [f":(top,glob)**/{SHARED_MEMORIES}/**/{memory_id}.md" for memory_id in ids]
    listed = fields_of(run_git(root, "ls-files", "-z", "-co", "--", *anywhere) or b"")
    reply.files += [path for path in listed if (root / path).exists()]  # as in a package that is a project of its own


def unread_files(store: MemoryStore) -> list[str]:
    """A note on each Markdown file of the shared folder that gives no memory, with the cause."""
    files = store.shared_files
    causes = dict.fromkeys(files.passed_over, "a README or a hidden file is no memory")
    causes |= dict.fromkeys(store.forgotten_files, "its memory was forgotten here; delete the file, or rename it")
    notes = [untrusted_line(f"{SHARED_MEMORIES}/{name} was skipped: {cause}") for name, cause in causes.items()]
    if absent := store.shared_folder.not_checked_out():
        notes.append(f"the sparse checkout lacks {counted(len(absent), 'shared file')}; add .ridgeline to it")
    return files.warnings(MAX_FILES) + notes
