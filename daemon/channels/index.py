"""The `index` channel: indexing by request, and attaching vaults."""

import time
from typing import Literal

from ...layers.indexing.on_request import (
    Indexed,
    Preview,
    VaultList,
    index_vaults,
    list_vaults,
    new_attachment,
    sweep_now,
)
from ...layers.reply import located
from ...vaults.index.locations import evict
from ...vaults.registry import attach, detach, require_no_clash
from ..context import Action, Actions, RequestContext
from ..requests import Folder, Name, Request


class IndexRequest(Request):
    """A request to index now."""

    force: bool = False
    dry_run: bool = False


class VaultRequest(Request):
    """A request to attach, detach or list vaults."""

    verb: Literal["add", "remove", "list"]
    name: Name | None = None
    folder: Folder | None = None
    dream: bool = False
    force: bool = False


def index(context: RequestContext, request: IndexRequest) -> Indexed | Preview:
    """Brings the indexes of the project and its vaults up to date, or lists what they would hold."""
    members = context.project.members()
    if request.dry_run:
        scans = ((member.name, member.vault.perimeter.scan(force=request.force)) for member in members)
        return Preview(paths=[located(name, path) for name, scan in scans for path in scan.admitted])
    began = time.monotonic()
    reply = index_vaults([member.vault for member in members], request.force, context.progress)
    evict(context.pool.home)
    context.refresh(sweep=context.pool.resident)  # the daemon starts watching
    reply.seconds = round(time.monotonic() - began, 3)
    return reply


def vault(context: RequestContext, request: VaultRequest) -> VaultList:
    """Attaches or detaches a vault, and lists those that the project then has."""
    project, name = context.project, request.name or ""
    if request.verb == "add":
        attachment = new_attachment(name, request.folder, request.dream, project.root)
        require_no_clash(project.attached(), attachment)
        added = context.pool.vault(attachment.folder)
        sweep_now(added, request.force, context.progress)  # a folder that cannot be indexed is never attached
        attach(context.pool.home, project.root, attachment)
    elif request.verb == "remove":
        detach(context.pool.home, project.root, name)
    project.forget_attached()
    return list_vaults(project.root, project.attached())


ACTIONS: Actions = {"index": Action(IndexRequest, index), "vault": Action(VaultRequest, vault)}
