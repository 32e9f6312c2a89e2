"""Answers `index` and `vault`: indexing by request, and attaching other folders."""

import time
from pathlib import Path
from typing import Literal

from ...layers.indexing.on_request import (
    AttachedVault,
    Indexed,
    Preview,
    VaultList,
    index_vaults,
    list_vaults,
    new_attachment,
    preview,
    sweep_now,
)
from ...layers.request import Folder, Name, TextRequest, TranscriptRequest
from ...vaults.index.location import evict
from ...vaults.registry import CONVERSATIONS, attach, detach, load_choice, require_no_clash
from ..context import RequestContext


class IndexRequest(TextRequest):
    """A request to index now."""

    force: bool = False
    dry_run: bool = False


class VaultRequest(TranscriptRequest):
    """A request to attach, detach or list vaults."""

    verb: Literal["add", "remove", "list"]
    name: Name | None = None
    folder: Folder | None = None
    dream: bool = False
    force: bool = False
    conversations: bool = False
    """Adds the project's past conversations, and no folder."""


def index(context: RequestContext, request: IndexRequest) -> Indexed | Preview:
    """Brings the indexes of the project and its vaults up to date, or lists what they would hold."""
    members = context.project.members()
    if request.dry_run:
        vaults = {member.name: member.vault for member in members}
        return preview(vaults, context.pool.home, force=request.force, private=request.private)
    began = time.monotonic()
    reply = index_vaults([member.vault for member in members], request.force, context.progress)
    evict(context.pool.home)
    context.refresh(sweep=context.pool.resident)  # the daemon starts watching
    reply.seconds = round(time.monotonic() - began, 3)
    return reply


def vault(context: RequestContext, request: VaultRequest) -> VaultList:
    """Attaches or detaches a vault, and lists those that the project then has."""
    project, name = context.project, request.name or ""
    notes = None
    is_folder = any(each.name == name for each in project.attached())
    if request.verb == "add" and request.conversations:
        from ..finding.message_indexes import add_conversations  # few requests need it

        notes = add_conversations(context, request.user_home or Path.home(), request.environment)
    elif request.verb == "remove" and name == CONVERSATIONS and not is_folder and _conversations(context):
        from ..finding.message_indexes import remove_conversations

        remove_conversations(context)
    elif request.verb == "add":
        attachment = new_attachment(name, request.folder, request.dream, project.root)
        require_no_clash(project.attached(), attachment)
        added = context.pool.vault(attachment.folder)
        sweep_now(added, request.force, context.progress)  # a folder that cannot be indexed is never attached
        attach(context.pool.home, project.root, attachment)
    elif request.verb == "remove":
        detach(context.pool.home, project.root, name)
    project.forget_attached()
    listed = list_vaults(project.root, project.attached()).vaults
    return VaultList(vaults=listed + _conversations(context), notes=notes)


def _conversations(context: RequestContext) -> list[AttachedVault]:
    """The vault of past conversations as it is listed, if the project has it."""
    choice = load_choice(context.pool.home, context.project.root)
    if choice is None or not choice.attached:
        return []
    return [AttachedVault(name=CONVERSATIONS, path=choice.user_home, dream=False, missing=False)]
