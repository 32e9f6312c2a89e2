"""Handoffs and crystals in an open project: their actions, and what hooks share with those.

None of them needs an index, a daemon or a model.
"""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..guards.human_lock import require_person
from ..layers.crystals.folder import (
    CrystalList,
    CrystalListRequest,
    CrystalShown,
    CrystalShowRequest,
    list_crystals,
    show_crystal,
)
from ..layers.crystals.write import CrystalWriteRequest, CrystalWritten, write_crystal
from ..layers.git.repositories import respell
from ..layers.handoff.current import HandoffProject
from ..layers.handoff.memories import memories_for
from ..layers.handoff.records import Brief, HandoffMemories
from ..layers.handoff.replies import HandoffChecked, HandoffList, HandoffResumed, HandoffWritten
from ..layers.handoff.resume import (
    ListRequest,
    ResumeRequest,
    ShowRequest,
    check_handoff,
    list_handoffs,
    resume_handoff,
    show_handoff,
)
from ..layers.handoff.write import WriteRequest, write_handoff
from ..layers.request import Request
from ..vaults.roots import key_of
from ..vaults.state import private_folder
from .actions import RequestContext
from .checkers import citation_checker_for
from .receipts import receipt_checker_for

_LAUNCHES = "launches"
_LAUNCH_SECONDS = 600


def handoff_project_for(context: RequestContext) -> HandoffProject:
    """Gives the handoff layer what it needs of a request's project."""
    return HandoffProject(
        root=context.project.root,
        state_home=context.pool.home,
        journal=context.project.journal,
        make_checker=partial(receipt_checker_for, context),
        recall_memories=partial(_memories_for, context),
        neighbours=lambda: [
            replace(handoff_project_for(context.at(each.root)), way=respell(".", each.root, context.project.root))
            for each in context.project.neighbours(worktrees=True)
        ],
    )


def write(context: RequestContext, request: WriteRequest) -> HandoffWritten:
    """Writes a handoff, drafting it if the request says so or names a transcript."""
    return write_handoff(handoff_project_for(context), request)


def check(context: RequestContext, request: Request) -> HandoffChecked:
    """Checks the current handoff's claims again."""
    return check_handoff(handoff_project_for(context), request.actor)


def resume(context: RequestContext, request: ResumeRequest) -> HandoffResumed:
    """Gives the current handoff as it stands now. Only a person may start another agent with it."""
    resumed = resume_handoff(handoff_project_for(context), request)
    if request.to:
        require_person(context.pool.home, context.project.root, request.terminal, "agent")
        note_launch(context.pool.home, context.project.root, request.to)
    return resumed


def show(context: RequestContext, request: ShowRequest) -> HandoffResumed:
    """Gives a stored handoff in full."""
    return show_handoff(handoff_project_for(context), request.id)


def listing(context: RequestContext, request: ListRequest) -> HandoffList:
    """Lists the latest handoffs."""
    return list_handoffs(handoff_project_for(context), request.limit)


def crystal_write(context: RequestContext, request: CrystalWriteRequest) -> CrystalWritten:
    """Writes a crystal from the request's text and options."""
    return write_crystal(receipt_checker_for(context), context.pool.home, request)


def crystal_list(context: RequestContext, request: CrystalListRequest) -> CrystalList:
    """Lists the crystals of one thread, or of all."""
    return list_crystals(receipt_checker_for(context), request)


def crystal_show(context: RequestContext, request: CrystalShowRequest) -> CrystalShown:
    """Shows one crystal."""
    return show_crystal(receipt_checker_for(context), request)


def note_launch(home: Path, root: Path, client: str) -> None:
    """Notes that an agent is about to be started with the handoff as its first prompt."""
    with suppress(OSError):  # it then gets the handoff twice, which is better than not starting
        private_folder(home, _LAUNCHES)
        _launch_file(home, root, client).touch(0o600)


def take_launch(home: Path, root: Path, client: str) -> bool:
    """Whether such a start was noted lately. The note serves once."""
    file = _launch_file(home, root, client)
    try:
        age = time.time() - file.stat().st_mtime
        file.unlink()
    except OSError:
        return False
    return age < _LAUNCH_SECONDS


def _launch_file(home: Path, root: Path, client: str) -> Path:
    return home / _LAUNCHES / f"{key_of(root)}-{client.encode().hex()[:64]}"


def _memories_for(context: RequestContext, brief: Brief) -> HandoffMemories:
    store = context.project.memories.synced()
    if store is None:
        return HandoffMemories()
    return memories_for(store, citation_checker_for(context), context.project.root, brief)
