"""Deletes what the state folder holds for one project. The project's own files are never touched."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ...vaults.errors import RefusedError
from ...vaults.journal.location import (
    find_folder,
    former_folders,
    give_up_origin,
    leave_folder,
    may_be_a_copy,
    name_files,
    recorded_checkouts,
    users_by_journal,
)
from ...vaults.registry import attachments, choice_file, detach
from ...vaults.roots import checkout_of, common_git_folder, key_of
from ...vaults.state import index_folder
from ...vaults.switches import switch_hooks
from ..reply import Reply, note_lines
from ..request import Name, Request
from ..seals.manifest import accepted_file
from ..text.display import one_line
from .journals import SHORT_NAME, choose_journal

_STATE_STAYS = "memories, handoffs, seals and attached vaults are kept; --everything deletes those too"
_PROJECT_FILES_STAY = "THINKING_HANDOFF.md, crystals/, .ridgeline/ and refs/ridgeline/ belong to the project, and stay"


class PurgeRequest(Request):
    """A request to delete a project's index, or with `everything` all its state."""

    everything: bool = False
    confirmed: bool = False
    dry_run: bool = False


class PurgeOrphanRequest(Request):
    """A request to delete a journal that no checkout uses, by the start of its name."""

    name: Name
    confirmed: bool = False
    dry_run: bool = False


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


class _Fate(NamedTuple):
    """What `--everything` does with a checkout's journal."""

    paths: tuple[Path, ...] = ()
    """What is deleted: the journal, the files that name it, both or neither."""
    left: Path | None = None
    """The journal that this checkout leaves to others."""
    note: str = ""


def purge_project(home: Path, root: Path, request: PurgeRequest, let_go: Callable[[], None]) -> Purged:
    """Deletes what can be rebuilt, or everything. Before that, `let_go` closes the project, or raises to refuse."""
    paths = [index_folder(home, root), home / "conversations" / key_of(root), home / "plans" / key_of(root)]
    journal, notes = _Fate(), [_STATE_STAYS]
    if request.everything:
        journal = _journal_fate(home, root)
        paths += [*journal.paths, choice_file(home, root), *_seal_paths(home, root)]
        notes = [one_line(note) for note in (journal.note, _PROJECT_FILES_STAY) if note]
    paths = list(filter(Path.exists, paths))
    if not request.dry_run:
        if request.everything and not request.confirmed:
            raise RefusedError(
                "this deletes this project's memories and handoffs for good, unless another checkout uses them; "
                "save them with `ridgeline memory export`, then add --yes"
            )
        let_go()
        if request.everything:
            _forget_choices(home, root, journal.left)
        _delete(paths)
    return Purged(deleted=list(map(str, paths)), dry_run=request.dry_run, notes=notes)


def purge_journal(home: Path, root: Path, request: PurgeOrphanRequest) -> Purged:
    """Deletes a journal and the records that name it, unless a known checkout uses it."""
    folder = choose_journal(home, root, request.name)
    if users := users_by_journal(home, root).get(folder):
        raise RefusedError(f"{users[0]} uses this journal; run `ridgeline purge --everything` there")
    paths = [folder, *(file for file in home.glob("journals/by-path/*") if folder.name.encode() in file.read_bytes())]
    if not request.dry_run:
        if not request.confirmed:
            raise RefusedError(
                "this deletes the journal's memories and handoffs for good; "
                "if its checkout was only moved, run `ridgeline index` there, and otherwise add --yes"
            )
        _delete(paths)
    return Purged(deleted=list(map(str, paths)), dry_run=request.dry_run, notes=[])


def _journal_fate(home: Path, root: Path) -> _Fate:
    """A journal goes only with its last checkout. If another may use it, this one merely stops using it."""
    folder, names = find_folder(home, root), tuple(name_files(home, root))
    if folder is None or not folder.exists():
        return _Fate(names)
    if checkout_of(root) != root:
        return _Fate(note=f"the journal is kept, since it belongs to all of {checkout_of(root)}; purge there")
    users = users_by_journal(home, root)
    others = [each for each in users.get(folder, []) if each != checkout_of(root)]
    shared = common_git_folder(root)
    if worktrees := [each for each in others if shared and common_git_folder(each) == shared]:
        return _Fate(note=f"the journal is kept, since the worktree {worktrees[0]} uses it; remove that first")
    if others:
        return _Fate(names, folder, f"the journal is kept, since {others[0]} uses it; this checkout starts anew")
    if may_be_a_copy(home, root, folder):
        note = (
            "the journal is kept, since this checkout may be a copy of one that uses it; "
            f"if none does, `ridgeline journal purge {folder.name[:SHORT_NAME]} --yes` deletes it"
        )
        return _Fate(names, folder, note)
    former = filter(Path.is_dir, former_folders(folder))
    unused = [each for each in former if each not in users and not recorded_checkouts(each)]
    return _Fate((*unused, folder, *names))


def _seal_paths(home: Path, root: Path) -> list[Path]:
    """The accepted manifest's folder, and the copies that no other project's manifest names."""
    own = accepted_file(home, root)
    if not own.exists():
        return [own.parent]
    ours = own.read_text("utf-8", "replace")
    others = "".join(file.read_text("utf-8", "replace") for file in home.glob(f"seals/*/{own.name}") if file != own)
    copies = [copy for copy in home.glob("seals/copies/*") if copy.name in ours and copy.name not in others]
    return [own.parent, *copies]


def _forget_choices(home: Path, root: Path, journal: Path | None) -> None:
    """Detaches the project's vaults, switches its hooks back on, and leaves a journal that stays for others."""
    for vault in attachments(home, root):
        detach(home, root, vault.name)
    switch_hooks(home, root, off=False)
    if journal:
        if not may_be_a_copy(home, root, journal):
            give_up_origin(journal)
        leave_folder(root, journal)


def _delete(paths: list[Path]) -> None:
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
