"""Deletes what the state folder holds for one project. The project's own files are never touched."""

import shutil
from pathlib import Path
from typing import NamedTuple

from ...vaults.errors import RefusedError
from ...vaults.journal.location import (
    FORMER,
    ORIGIN,
    checkout_of,
    find_folder,
    forget_checkout,
    may_be_a_copy,
    name_files,
    recorded_checkouts,
    users_by_journal,
)
from ...vaults.registry import attachments, choice_file, detach
from ...vaults.roots import common_git_folder, key_of
from ...vaults.state import index_folder, write_atomically
from ...vaults.switches import switch_hooks
from ..reply import Reply, note_lines
from ..seals.manifest import accepted_file
from ..text.display import one_line

_STATE_STAYS = "memories, handoffs, seals and attached vaults are kept; --everything deletes those too"
_PROJECT_FILES_STAY = "THINKING_HANDOFF.md, crystals/, .ridgeline/ and refs/ridgeline/ belong to the project, and stay"


class Purged(Reply):
    """What a purge deleted, or would delete."""

    deleted: list[str]
    dry_run: bool
    notes: list[str]

    def as_text(self) -> str:
        """One path a line, then what stays."""
        verb = "would delete" if self.dry_run else "deleted"
        lines = [f"{verb} {one_line(path)}" for path in self.deleted] or ["nothing to delete"]
        return "\n".join(lines + note_lines(self.notes))


class JournalFate(NamedTuple):
    """What `--everything` does with a checkout's journal."""

    paths: tuple[Path, ...] = ()
    """What is deleted: the journal, the files that name it, both or neither."""
    left: Path | None = None
    """The journal that this checkout leaves to others."""
    note: str = ""


def journal_fate(home: Path, root: Path) -> JournalFate:
    """A journal goes only with its last checkout. If another may use it, this one merely stops using it."""
    folder, names = find_folder(home, root), tuple(name_files(home, root))
    if folder is None or not folder.exists():
        return JournalFate(names)
    if checkout_of(root) != root:
        return JournalFate(note=f"the journal is kept, since it belongs to all of {checkout_of(root)}; purge there")
    users = users_by_journal(home, root)
    others = [each for each in users.get(folder, []) if each != checkout_of(root)]
    shared = common_git_folder(root)
    if worktrees := [each for each in others if shared and common_git_folder(each) == shared]:
        return JournalFate(note=f"the journal is kept, since the worktree {worktrees[0]} uses it; remove that first")
    if others:
        return JournalFate(names, folder, f"the journal is kept, since {others[0]} uses it; this checkout starts anew")
    if may_be_a_copy(home, root, folder):
        note = (
            "the journal is kept, since this checkout may be a copy of one that uses it; "
            f"if none does, `ridgeline journal purge {folder.name[:8]} --yes` deletes it"
        )
        return JournalFate(names, folder, note)
    former = (folder.with_name(file.name.removeprefix(FORMER)) for file in folder.glob(f"{FORMER}*"))
    unused = [each for each in former if each not in users and each.is_dir() and not recorded_checkouts(each)]
    return JournalFate((*unused, folder, *names))


def leave_journal(home: Path, root: Path, folder: Path) -> None:
    """Notes that a checkout is about to stop using a journal. If it was the original, the last copy may purge it."""
    if not may_be_a_copy(home, root, folder):
        write_atomically(folder / ORIGIN, b"")
    forget_checkout(root, folder)


def orphan_paths(home: Path, root: Path, folder: Path) -> list[Path]:
    """The folder of a journal and the records that name it. Raises RefusedError if a known checkout uses it."""
    if users := users_by_journal(home, root).get(folder):
        raise RefusedError(f"{users[0]} uses this journal; run `ridgeline purge --everything` there")
    return [folder, *(file for file in home.glob("journals/by-path/*") if folder.name.encode() in file.read_bytes())]


def state_paths(home: Path, root: Path, journal: JournalFate, *, everything: bool) -> list[Path]:
    """The project's files and folders that can be rebuilt; with `everything`, its journal and seal records too."""
    paths = [index_folder(home, root), home / "conversations" / key_of(root), home / "plans" / key_of(root)]
    if everything:
        paths += [*journal.paths, choice_file(home, root)]
        paths += _seal_paths(home, root)
    return [path for path in paths if path.exists()]


def forget_choices(home: Path, root: Path) -> None:
    """Detaches the project's vaults, and switches its hooks back on."""
    for vault in attachments(home, root):
        detach(home, root, vault.name)
    switch_hooks(home, root, off=False)


def delete(paths: list[Path]) -> None:
    """Deletes these files and folders."""
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def purge_reply(paths: list[Path], journal: JournalFate, *, everything: bool, dry_run: bool) -> Purged:
    """Reports the paths, with a note on what stays."""
    notes = [one_line(journal.note)] if journal.note else []
    notes.append(_PROJECT_FILES_STAY if everything else _STATE_STAYS)
    return Purged(deleted=[str(path) for path in paths], dry_run=dry_run, notes=notes)


def _seal_paths(home: Path, root: Path) -> list[Path]:
    """The accepted manifest's folder, and the copies that no other project's manifest names."""
    own = accepted_file(home, root)
    if not own.exists():
        return [own.parent]
    ours = own.read_text("utf-8", "replace")
    others = "".join(file.read_text("utf-8", "replace") for file in home.glob(f"seals/*/{own.name}") if file != own)
    copies = [copy for copy in home.glob("seals/copies/*") if copy.name in ours and copy.name not in others]
    return [own.parent, *copies]
