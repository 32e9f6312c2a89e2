"""Deletes what the state folder holds for one project. The project's own files are never touched."""

import shutil
from pathlib import Path

from ..vaults.journal.location import find_folder, name_files
from ..vaults.registry import attachments, detach
from ..vaults.roots import key_of
from ..vaults.state import index_folder
from ..vaults.switches import switch_hooks
from .reply import Reply, note_lines
from .seals.manifest import accepted_file
from .text.escapes import one_line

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


def state_paths(home: Path, root: Path, *, everything: bool) -> list[Path]:
    """The project's files and folders that can be rebuilt; with `everything`, its journal and seal records too."""
    paths = [index_folder(home, root), home / "conversations" / key_of(root), home / "plans" / key_of(root)]
    if everything:
        if journal := find_folder(home, root):
            paths.append(journal)
        paths += name_files(home, root)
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


def purge_reply(paths: list[Path], *, everything: bool, dry_run: bool) -> Purged:
    """Reports the paths, with a note on what stays."""
    note = _PROJECT_FILES_STAY if everything else _STATE_STAYS
    return Purged(deleted=[str(path) for path in paths], dry_run=dry_run, notes=[note])


def _seal_paths(home: Path, root: Path) -> list[Path]:
    """The accepted manifest's folder, and the copies that no other project's manifest names."""
    own = accepted_file(home, root)
    if not own.exists():
        return [own.parent]
    ours = own.read_text("utf-8", "replace")
    others = "".join(file.read_text("utf-8", "replace") for file in home.glob(f"seals/*/{own.name}") if file != own)
    copies = [copy for copy in home.glob("seals/copies/*") if copy.name in ours and copy.name not in others]
    return [own.parent, *copies]
