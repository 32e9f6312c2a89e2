"""Shares memories with the team through git: what may be shared, and when a file is written, renewed and deleted.

Each memory has a file of its own, so branches and clones add memories without a merge conflict. Editing a file changes
the memory, and a commit that deletes it withdraws the memory. A file is a stranger's text: it is redacted and flagged,
and only validations that are made here turn it into an invariant.

`shared_file` is the format, `shared_folder` reads the disk, and `overlays` puts the files' memories among the others.
"""

from collections.abc import Callable
from pathlib import Path

from ...vaults.errors import RefusedError
from ...vaults.git import Git
from ...vaults.home import SHARED_MEMORIES
from ..git.repositories import is_outside
from ..git.worktree import current_branch, list_worktrees
from ..perimeter.safe_lines import untrusted_line
from ..reply import PROJECT, Reply, note_lines, safe_lines
from ..text.display import counted
from ..text.terms import terms
from ..transcripts.taint import PrivateFiles
from .present import CheckedNote
from .records import Citation, Memory, Sharing
from .shared_folder import MAX_FILES, SharedFolder
from .staleness import CitationChecker
from .store import MemoryStore
from .view import Note


class ShareReply(Reply):
    """The file of a shared memory."""

    id: str
    file: str
    new: bool
    notes: list[str]

    def as_text(self) -> str:
        """The file, then any warnings."""
        head = (
            f"wrote {self.file}; commit it to share {self.id}" if self.new else f"{self.id} is in {self.file} already"
        )
        return safe_lines(head, *note_lines(self.notes))


def share(store: MemoryStore, checker: CitationChecker, note: Note, actor: str) -> ShareReply:
    """Writes a memory's file. One that is there already is left as it is."""
    memory, folder = note.require_current("share"), store.shared_folder
    path = folder.path_of(note.id)
    if not note.shared:
        if folder.has(note.id):
            raise RefusedError(f"{path} is there but cannot be used; mend or delete it")
        require_shareable(checker, memory)
        folder.write(memory.model_copy(update={"cites": _publishable(checker, memory.cites)}))
        store.journal.append(Sharing(id=note.id, thread=current_branch(folder.root)), actor, key=note.id)
        store.sync()
    ignored = "git ignores that file, so it will not reach the team; see `git check-ignore -v`"
    return ShareReply(id=note.id, file=path, new=not note.shared, notes=[ignored] if folder.is_ignored(path) else [])


def require_shareable(checker: CitationChecker, memory: Memory) -> None:
    """Raises if the memory's file would tell of a note outside the project, or of code that is or may be private."""
    if PrivateFiles(checker.project_files).are_told_of(memory.text):
        raise RefusedError("it names or quotes a private file, so is not shared; `remember --share` it in other words")
    for citation, found in zip(memory.cites, checker.recheck(memory), strict=True):
        if citation.vault != PROJECT:
            raise RefusedError(f"it cites the vault {citation.vault}, which the team does not have, so is not shared")
        if is_outside(citation.path):
            raise RefusedError("it cites a file outside this folder; share it from the top of the repository")
        if found.state == "gone" or checker.project_files.is_private(citation.path):
            raise RefusedError(
                f"it cites code that is private or gone, so is not shared; `ridgeline confirm {memory.id}` "
                "brings its citations up to date, and drops such ones"
            )


def renew_file(checked: CheckedNote, cites: tuple[Citation, ...], commit: str) -> str:
    """Gives a shared memory's file new citations, and returns what its confirmer should know."""
    path = checked.store.shared_folder.cite_anew(checked.note.id, _publishable(checked.checker, cites), commit)
    return f"commit {path}, so that the team has it too"


def remove_files(root: Path, ids: list[str], has_words: Callable[[str], bool] | None) -> tuple[list[str], list[str]]:
    """Deletes the files of forgotten memories in every worktree. Returns those, and the ones that keep the words."""
    deleted, left = [], []
    for worktree in list_worktrees(root):
        folder, is_here = SharedFolder(worktree.root), worktree.root == root
        shared, spared = folder.read().memories, set()
        for name, memory in shared.items() if not is_here else ():
            quotes = has_words and has_words(memory.text)
            if quotes and memory.id not in ids:
                left.append(str(worktree.root / SHARED_MEMORIES / name))
            elif not quotes and memory.id not in name:
                spared.add(memory.id)  # on that branch, a name that a person chose stands for other words
        for path in filter(None, (folder.remove(each) for each in ids if each not in spared)):
            deleted.append(path if is_here else str(worktree.root / path))
    anywhere = [f":(top,glob)**/{SHARED_MEMORIES}/**/{memory_id}.md" for memory_id in ids]
    listed = Git(root, or_nothing=True).fields("ls-files", "-co", "--", *anywhere)
    left += [path for path in listed if (root / path).exists()]  # as in a package that is a project of its own
    return deleted, left


def unread_files(store: MemoryStore) -> list[str]:
    """A note on each Markdown file of the shared folder that gives no memory, with the cause."""
    files = store.shared_files
    causes = dict.fromkeys(files.passed_over, "a README or a hidden file is no memory")
    causes |= dict.fromkeys(store.forgotten_files, "its memory was forgotten here; delete the file, or rename it")
    notes = [untrusted_line(f"{SHARED_MEMORIES}/{name} was skipped: {cause}") for name, cause in causes.items()]
    if absent := store.shared_folder.not_checked_out():
        notes.append(f"the sparse checkout lacks {counted(len(absent), 'shared file')}; add .ridgeline to it")
    return files.warnings(MAX_FILES) + notes


def _publishable(checker: CitationChecker, cites: tuple[Citation, ...]) -> tuple[Citation, ...]:
    """Citations as a file may hold them: with only those words of the code that the team can read in it today."""
    visible = checker.project_files
    folder, cleaned = SharedFolder(visible.root), []
    for each in cites:
        document = None if folder.is_ignored(each.path) else visible.view(each.path).document
        readable = set(terms(document.text)) if document else set()
        cleaned.append(each.model_copy(update={"clues": tuple(clue for clue in each.clues if clue in readable)}))
    return tuple(cleaned)
