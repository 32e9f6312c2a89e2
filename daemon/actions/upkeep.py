"""Answers `status`, `explain`, `journal` and `purge`, which look after stored state. None of them indexes."""

import os

from pydantic import Field

from ...guards.human_lock import require_person
from ...layers.night.log import night_status
from ...layers.reply import located
from ...layers.request import Name, Request
from ...layers.seals.manifest import accepted_file, read_seals
from ...layers.text.display import one_line
from ...layers.upkeep.coverage import Explanation, explain_file, explain_folder, vault_status
from ...layers.upkeep.journals import (
    SHORT_NAME,
    Adopted,
    JournalList,
    JournalState,
    choose_journal,
    describe,
    list_journals,
    stranded_notes,
    verify_journal,
)
from ...layers.upkeep.purge import Purged, PurgeOrphanRequest, PurgeRequest, purge_journal, purge_project
from ...layers.upkeep.status import InstalledAgent, Status, VitalSigns, agent_connections
from ...vaults.errors import RefusedError
from ...vaults.journal.location import leave_folder, note_former, use_folder, users_by_journal
from ...vaults.journal.store import Journal
from ...vaults.switches import hooks_are_off
from ..context import RequestContext
from ..health import project_condition
from ..project import NamedVault, Project


class StatusRequest(Request):
    """Asks for the state of the project. With `skipped`, every skipped file is named."""

    skipped: bool = False
    verbose: bool = False
    agents: list[InstalledAgent] = Field([], max_length=50)


class ExplainRequest(Request):
    """Asks why one file or folder is in or out."""

    path: Name
    vault: Name | None = None


class AdoptRequest(Request):
    """The start of a journal's name. Without it, the one that is stranded here is meant."""

    name: Name | None = None


def status(context: RequestContext, request: StatusRequest) -> Status:
    """Says whether Ridgeline works here, and gives the state of each part."""
    project = context.project
    gone = [each for each in project.attached() if not os.path.isdir(each.folder)]
    notes = [f"the vault {each.name} is not searched: {each.folder} is gone" for each in gone]
    notes += stranded_notes(context.pool.home, project.root)
    vaults = [
        vault_status(
            member.vault,
            member.name,
            dream=member.dream,
            freshness=_freshness(context, member),
            name_all=request.skipped,
        )
        for member in project.members()
    ]
    notes += [vault.refusal for vault in vaults if vault.refusal]
    for vault, path in sorted(project.held_back()):
        notes.append(one_line(f"{located(vault, path)} keeps changing, so it is indexed only now and then"))
    project.journal.verify()  # a process that has read no damaged entry knows of none
    condition = project_condition(project, context.pool)
    return Status(
        root=str(project.root),
        mode=condition.mode,
        reason=condition.reason,
        daemon=context.pool.resident,
        hooks="off" if hooks_are_off(context.pool.home, project.root) else "on",
        night=night_status(project.journal),
        vitals=VitalSigns.from_pulse(context.pool.vitals.pulse(), context.pool.workers.failures),
        files=sum(vault.files for vault in vaults),
        chunks=sum(vault.chunks for vault in vaults),
        memories=_count_memories(project),
        broken_seals=len(read_seals(context.pool.home, project.root).breaches()),
        vaults=vaults,
        agents=agent_connections(context.pool.home, project.root, request.agents),
        notes=notes,
        details="all" if request.verbose else "skipped" if request.skipped else "",
    )


def explain(context: RequestContext, request: ExplainRequest) -> Explanation:
    """Says why a file or folder is in or out."""
    from ..finding.paths import resolve_path  # it loads numpy

    try:
        place = resolve_path(context.project, request.path, request.vault, request.cwd)
    except RefusedError:
        return Explanation(vault="project", path=request.path, admitted=False, reason="outside the root and its vaults")
    if place.is_folder:
        return explain_folder(place.member.vault, place.member.name, place.path)
    return explain_file(place.member.vault, place.member.name, place.path)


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
    from ...layers.memory import forget, import_export  # slow to load, and no other action here needs them
    from ..memories import load_record_kinds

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


def _count_memories(project: Project) -> int | None:
    try:
        store = project.memories.synced() if project.may_have_memories() else None
        return store.count(source="memory", live=True) if store else 0
    except RefusedError:  # the mode's reason says why
        return None


def _freshness(context: RequestContext, member: NamedVault) -> str:
    """How changes to this vault's files are noticed, in words."""
    refresher = context.pool.refresher(member.vault.root)
    if refresher.is_watching:
        return "watched"
    if refresher.polling:
        return f"polling at each question, since {refresher.polling}"
    return "looked for at the next question"
