"""The actions that look after stored state: they verify, recover, list and adopt journals, and purge."""

from ...guards.human_lock import require_person
from ...layers.memory import forget, import_export
from ...layers.request import Name, Request
from ...layers.seals.manifest import accepted_file
from ...layers.upkeep.journals import (
    SHORT_NAME,
    Adopted,
    JournalList,
    JournalState,
    choose_journal,
    describe,
    list_journals,
    verify_journal,
)
from ...layers.upkeep.purge import Purged, PurgeOrphanRequest, PurgeRequest, purge_journal, purge_project
from ...vaults.errors import RefusedError
from ...vaults.journal.location import leave_folder, note_former, use_folder, users_by_journal
from ...vaults.journal.store import Journal
from ..actions import RequestContext
from ..memories import load_record_kinds


class AdoptRequest(Request):
    """The start of a journal's name. Without it, the one that is stranded here is meant."""

    name: Name | None = None


def verify(context: RequestContext, request: Request) -> JournalState:
    """Recomputes the hash chain, and refuses a damaged journal."""
    return verify_journal(context.project.journal)


def recover(context: RequestContext, request: Request) -> JournalState:
    """Rebuilds a damaged journal from its intact entries. A sound journal is left as it is."""
    return verify_journal(context.project.journal, recovering=True)


def list_all(context: RequestContext, request: Request) -> JournalList:
    """Lists every journal in the state folder, with the checkouts that use it."""
    return list_journals(context.pool.home, context.project.root)


def adopt(context: RequestContext, request: AdoptRequest) -> Adopted:
    """Makes this checkout use another journal, and carries over the memories of the one that it had."""
    home, project = context.pool.home, context.project
    folder, former = choose_journal(home, project.root, request.name), project.journal.folder
    if problem := describe(home, folder, "orphan", []).problem:
        raise RefusedError(problem)
    carried, notes = 0, []
    if folder != former:
        users = users_by_journal(home, project.root).get(folder, [])
        notes += [f"{user} uses it too" for user in users]
        exported = import_export.export_memories(project.memories.store).as_text() if former else ""
        project.close()
        if former and former.exists():
            load_record_kinds()
            old, new = (Journal(home, project.root, folder=each) for each in (former, folder))
            forget.carry_forgetting(old, new, request.actor)
            note_former(folder, former)
        use_folder(home, project.root, folder, as_origin=not users)
        if exported:
            lines = import_export.read_lines(exported)
            carried = import_export.import_lines(project.memories.store, lines, request.actor).added
        if former and former.exists():  # last, so that after a kill it is named as stranded
            leave_folder(project.root, former)
            if former not in users_by_journal(home, project.root):
                forget.carry_forgetting(project.journal, Journal(home, project.root, folder=former), request.actor)
            notes.append(f"its own memories came along; its runs and handoffs stay in {former.name[:SHORT_NAME]}")
    memories = describe(home, folder, "current", []).memories
    return Adopted(name=folder.name, memories=memories, carried=carried, notes=notes)


def purge_orphan(context: RequestContext, request: PurgeOrphanRequest) -> Purged:
    """Deletes a journal that no known checkout uses."""
    return purge_journal(context.pool.home, context.project.root, request)


def purge(context: RequestContext, request: PurgeRequest) -> Purged:
    """Closes the project and deletes its index, or all its state."""
    home, root = context.pool.home, context.project.root

    def let_go() -> None:
        if request.everything and accepted_file(home, root).exists():  # without it, any manifest would be accepted
            require_person(home, root, request.terminal, "seal")
        context.project.close()
        context.pool.drop(root)

    return purge_project(home, root, request, let_go)
