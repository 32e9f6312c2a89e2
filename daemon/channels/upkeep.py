"""The actions that look after stored state: they verify, recover, list and adopt journals, and purge."""

from ...guards.human_lock import require_person
from ...layers.memory import erase, import_export
from ...layers.receipts.verdicts import JournalState
from ...layers.request import Name, Request
from ...layers.seals.manifest import accepted_file
from ...layers.upkeep.journals import SHORT_NAME, Adopted, JournalList, choose_journal, describe, list_journals
from ...layers.upkeep.purge import (
    JournalFate,
    Purged,
    delete,
    forget_choices,
    journal_fate,
    leave_journal,
    orphan_paths,
    purge_reply,
    state_paths,
)
from ...vaults.errors import RefusedError
from ...vaults.journal.location import forget_checkout, note_former, use_folder, users_by_journal
from ...vaults.journal.store import Journal
from ..actions import RequestContext
from ..memories import load_record_kinds


class AdoptRequest(Request):
    """The start of a journal's name. Without it, the one that is stranded here is meant."""

    name: Name | None = None


class PurgeOrphanRequest(Request):
    """The start of the name of a journal that no checkout uses."""

    name: Name
    confirmed: bool = False
    dry_run: bool = False


def verify(context: RequestContext, request: Request) -> JournalState:
    """Recomputes the hash chain, and refuses a damaged journal."""
    journal = context.project.journal
    if fault := journal.verify():
        raise RefusedError(fault)
    head = journal.head()
    return JournalState(entries=head.seq, head=head.hash)


def recover(context: RequestContext, request: Request) -> JournalState:
    """Rebuilds a damaged journal from its intact entries. A sound journal is left as it is."""
    journal = context.project.journal
    recovery = journal.recover() if journal.verify() else None
    state = verify(context, request)
    if recovery:
        state.lost = tuple(recovery.lost)
        state.damaged_copy = str(recovery.damaged_copy) if recovery.damaged_copy else None
    return state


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
            erase.carry_forgetting(old, new, request.actor)
            note_former(folder, former)
        use_folder(home, project.root, folder, as_origin=not users)
        if exported:
            lines = import_export.read_lines(exported)
            carried = import_export.import_lines(project.memories.store, lines, request.actor).added
        if former and former.exists():  # last, so that after a kill it is named as stranded
            forget_checkout(project.root, former)
            if former not in users_by_journal(home, project.root):
                erase.carry_forgetting(project.journal, Journal(home, project.root, folder=former), request.actor)
            notes.append(f"its own memories came along; its runs and handoffs stay in {former.name[:SHORT_NAME]}")
    memories = describe(home, folder, "current", []).memories
    return Adopted(name=folder.name, memories=memories, carried=carried, notes=notes)


def purge_orphan(context: RequestContext, request: PurgeOrphanRequest) -> Purged:
    """Deletes a journal that no known checkout uses."""
    home, root = context.pool.home, context.project.root
    paths = orphan_paths(home, root, choose_journal(home, root, request.name))
    if not request.dry_run:
        if not request.confirmed:
            raise RefusedError(
                "this deletes the journal's memories and handoffs for good; "
                "if its checkout was only moved, run `ridgeline index` there, and otherwise add --yes"
            )
        delete(paths)
    return Purged(deleted=list(map(str, paths)), dry_run=request.dry_run, notes=[])


class PurgeRequest(Request):
    """A request to delete a project's index, or with `everything` all its state."""

    everything: bool = False
    confirmed: bool = False
    dry_run: bool = False


def purge(context: RequestContext, request: PurgeRequest) -> Purged:
    """Closes the project and deletes its index, or all its state."""
    home, root = context.pool.home, context.project.root
    journal = journal_fate(home, root) if request.everything else JournalFate()
    paths = state_paths(home, root, journal, everything=request.everything)
    if not request.dry_run:
        if request.everything:
            _require_consent(context, request)
            forget_choices(home, root)
        context.project.close()
        context.pool.drop(root)
        if journal.left:
            leave_journal(home, root, journal.left)
        delete(paths)
    return purge_reply(paths, journal, everything=request.everything, dry_run=request.dry_run)


def _require_consent(context: RequestContext, request: PurgeRequest) -> None:
    if not request.confirmed:
        raise RefusedError(
            "this deletes this project's memories and handoffs for good, unless another checkout uses them; "
            "save them with `ridgeline memory export`, then add --yes"
        )
    if accepted_file(context.pool.home, context.project.root).exists():  # without it, any manifest would be accepted
        require_person(context.pool.home, context.project.root, request.terminal, "seal")
