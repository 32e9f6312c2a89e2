"""The `index` channel: indexing by request, and attaching vaults."""

import os
import re
import time
from contextlib import closing
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from ...layers.indexing.vault import SweepCounts, Vault
from ...layers.reply import PROJECT, Reply, located
from ...layers.text.escapes import one_line
from ...layers.text.phrases import counted
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.index.locations import evict
from ...vaults.limits import INDEX_WAIT_SECONDS
from ...vaults.registry import Attachment, attach, detach, require_no_clash
from ..context import Action, Actions, RequestContext
from ..requests import Folder, Name, Request

_VAULT_NAME = re.compile(r"\w[\w.-]{0,39}")
_RESERVED = (PROJECT, "memory")


class IndexRequest(Request):
    force: bool = False
    dry_run: bool = False


class VaultRequest(Request):
    verb: Literal["add", "remove", "list"]
    name: Name | None = None
    folder: Folder | None = None
    dream: bool = False
    force: bool = False


class Indexed(Reply):
    files: int
    chunks: int
    indexed: int
    """Files that were new or changed."""
    removed: int
    rebuilt: bool
    seconds: float

    def as_text(self) -> str:
        return (
            f"{'the index was damaged, and is rebuilt: ' * self.rebuilt}"
            f"{counted(self.files, 'file')} in {counted(self.chunks, 'chunk')}; "
            f"{self.indexed:,} read and {self.removed:,} removed in {self.seconds:.1f} s"
        )


class Preview(Reply):
    paths: list[str]

    def as_text(self) -> str:
        return "\n".join(map(one_line, self.paths))


class AttachedVault(BaseModel):
    name: str
    path: str
    dream: bool
    missing: bool


class VaultList(Reply):
    vaults: list[AttachedVault]

    def as_text(self) -> str:
        width = max(len(vault.name) for vault in self.vaults)
        return "\n".join(
            f"{v.name:{width}}  {one_line(v.path)}{'  [dream]' * v.dream}{'  (folder is gone)' * v.missing}"
            for v in self.vaults
        )


def index(context: RequestContext, request: IndexRequest) -> Indexed | Preview:
    members = context.project.members()
    if request.dry_run:
        scans = ((member.name, member.vault.perimeter.scan(force=request.force)) for member in members)
        return Preview(paths=[located(name, path) for name, scan in scans for path in scan.admitted])
    began = time.monotonic()
    reply = Indexed(files=0, chunks=0, indexed=0, removed=0, rebuilt=False, seconds=0)
    for member in members:
        reply.rebuilt |= member.vault.file.exists() and member.vault.repair()
        changes = _sweep(context, member.vault, request.force)
        with closing(member.vault.reader()) as reader:
            held = [facts.chunks for facts in reader.facts() if not facts.skipped]
        reply.files += len(held)
        reply.chunks += sum(held)
        reply.indexed += changes.indexed
        reply.removed += changes.removed
    evict(context.pool.home)
    context.catch_up(sweep=context.pool.resident)  # the daemon starts watching
    reply.seconds = round(time.monotonic() - began, 3)
    return reply


def vault(context: RequestContext, request: VaultRequest) -> VaultList:
    project, name = context.project, request.name or ""
    if request.verb == "add":
        attachment = _checked(name, request.folder, request.dream, project.root)
        require_no_clash(project.attached(), attachment)
        added = context.pool.vault(attachment.folder)
        _sweep(context, added, request.force)  # a folder that cannot be indexed is never attached
        attach(context.pool.home, project.root, attachment)
    elif request.verb == "remove":
        detach(context.pool.home, project.root, name)
    project.forget_attached()
    return VaultList(
        vaults=[
            AttachedVault(
                name=each.name, path=str(each.folder), dream=each.dream, missing=not os.path.isdir(each.folder)
            )
            for each in (Attachment(PROJECT, project.root), *project.attached())
        ]
    )


def _checked(name: str, folder: Path | None, dream: bool, root: Path) -> Attachment:
    if not _VAULT_NAME.fullmatch(name) or name.lower() in _RESERVED:
        raise BadInputError(
            f"{name[:50]!r} cannot name a vault; use up to 40 letters, digits, dots or dashes, "
            f"other than {' and '.join(_RESERVED)}"
        )
    if folder is None or not os.path.isdir(folder):
        raise BadInputError(f"{folder} is not a folder; a vault is a folder of notes, papers or code")
    folder = Path(os.path.realpath(folder))
    if folder == root:
        raise BadInputError("that folder is the project itself, which is always searched")
    return Attachment(name, folder, dream)


def _sweep(context: RequestContext, vault: Vault, force: bool) -> SweepCounts:
    changes = vault.sweep(wait=INDEX_WAIT_SECONDS, force=force, progress=context.progress)
    if changes is None:
        raise RefusedError(f"another process is still indexing {vault.root}; wait for it, or stop it")
    return changes


ACTIONS: Actions = {"index": Action(IndexRequest, index), "vault": Action(VaultRequest, vault)}
