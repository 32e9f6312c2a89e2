"""What `ridgeline index` and `ridgeline vault` do, and their replies."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path

from pydantic import BaseModel

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.limits import INDEX_WAIT_SECONDS
from ...vaults.registry import Attachment
from ...vaults.tiers import Tier, is_shown
from ..reply import PROJECT, Reply, located, note_lines
from ..text.display import counted, one_line
from .reindex import IndexChanges, Progress
from .vault import Vault
from .visible_files import VisibleFiles

_VAULT_NAME = re.compile(r"\w[\w.-]{0,39}")
_RESERVED_NAMES = (PROJECT, "memory")


class Indexed(Reply):
    """What the indexes hold after indexing, and what changed."""

    files: int
    chunks: int
    indexed: int
    """Files that were new or changed."""
    removed: int
    rebuilt: bool
    seconds: float

    def as_text(self) -> str:
        """The counts, in one line."""
        counts = (
            f"{counted(self.files, 'file')} in the index; "
            f"{self.indexed:,} read and {self.removed:,} removed in {self.seconds:.1f} s"
        )
        return f"the index was damaged, and is rebuilt: {counts}" if self.rebuilt else counts


class Preview(Reply):
    """The files that indexing would read."""

    paths: list[str]
    notes: list[str] | None = None

    def as_text(self) -> str:
        """One path a line."""
        return "\n".join([*map(one_line, self.paths), *note_lines(self.notes or [])])


class AttachedVault(BaseModel):
    """One folder that is searched with the project."""

    name: str
    path: str
    dream: bool
    missing: bool


class VaultList(Reply):
    """The project's own folder, then its attached vaults."""

    vaults: list[AttachedVault]
    notes: list[str] | None = None

    def as_text(self) -> str:
        """One vault a line, in columns."""
        width = max(len(vault.name) for vault in self.vaults)
        lines = []
        for vault in self.vaults:
            line = f"{vault.name:{width}}  {one_line(vault.path)}"
            if vault.dream:
                line += "  [dream]"
            if vault.missing:
                line += "  (folder is gone)"
            lines.append(line)
        return "\n".join(lines + note_lines(self.notes or []))


def index_vaults(vaults: Iterable[Vault], force: bool, progress: Progress | None) -> Indexed:
    """Repairs each vault's index and brings it up to date. The caller fills in the time taken."""
    reply = Indexed(files=0, chunks=0, indexed=0, removed=0, rebuilt=False, seconds=0)
    for vault in vaults:
        if vault.file.exists() and vault.repair():
            reply.rebuilt = True
        changes = sweep_now(vault, force, progress)
        with closing(vault.reader()) as reader:
            chunk_counts = [facts.chunks for facts in reader.facts() if not facts.skipped]
        reply.files += len(chunk_counts)
        reply.chunks += sum(chunk_counts)
        reply.indexed += changes.indexed
        reply.removed += changes.removed
    return reply


def preview(vaults: Mapping[str, Vault], home: Path, *, force: bool, private: bool) -> Preview:
    """Lists the files that indexing would store. Private ones are only counted, unless they are asked for."""
    paths, unnamed = [], 0
    for name, vault in vaults.items():
        files = VisibleFiles(vault.perimeter, vault.workers, home=home)
        for admitted in vault.perimeter.scan(force=force).admitted.values():
            tier = files.tier_of(admitted)
            if is_shown(tier, private=private):
                paths.append(located(name, admitted.path))
            elif tier is Tier.PRIVATE_SENSITIVE:
                unnamed += 1
    note = f"and {counted(unnamed, 'private file')}, named only with --private"
    return Preview(paths=paths, notes=[note] if unnamed else None)


def sweep_now(vault: Vault, force: bool, progress: Progress | None) -> IndexChanges:
    """Indexes what has changed in a vault. Refuses if another process keeps it busy for too long."""
    changes = vault.sweep(wait=INDEX_WAIT_SECONDS, force=force, progress=progress)
    if changes is None:
        raise RefusedError(f"another process is still indexing {vault.root}; wait for it, or stop it")
    return changes


def new_attachment(name: str, folder: Path | None, dream: bool, root: Path) -> Attachment:
    """Checks the name and the folder that the user gave for a new vault."""
    if not _VAULT_NAME.fullmatch(name) or name.lower() in _RESERVED_NAMES:
        raise BadInputError(
            f"{name[:50]!r} cannot name a vault; use up to 40 letters, digits, dots or dashes, "
            f"other than {' and '.join(_RESERVED_NAMES)}"
        )
    if folder is None or not os.path.isdir(folder):
        raise BadInputError(f"{folder} is not a folder; a vault is a folder of notes, papers or code")
    folder = Path(os.path.realpath(folder))
    if folder == root:
        raise BadInputError("that folder is the project itself, which is always searched")
    return Attachment(name, folder, dream)


def list_vaults(root: Path, attached: Iterable[Attachment]) -> VaultList:
    """Lists the project and its vaults, noting the folders that are gone."""
    vaults = [
        AttachedVault(name=name, path=str(folder), dream=dream, missing=not os.path.isdir(folder))
        for name, folder, dream in (Attachment(PROJECT, root), *attached)
    ]
    return VaultList(vaults=vaults)
