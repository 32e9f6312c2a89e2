"""The `status` channel: what is indexed, what is not, and why. It indexes nothing."""

import os

from pydantic import Field

from ...layers.night.log import night_status
from ...layers.reply import located
from ...layers.request import Name, Request
from ...layers.text.display import one_line
from ...layers.upkeep.coverage import Explanation, explain_file, explain_folder, vault_status
from ...layers.upkeep.journals import stranded_notes
from ...layers.upkeep.status import InstalledAgent, Status, VitalSigns, agent_connections
from ...vaults.errors import RefusedError
from ...vaults.switches import hooks_are_off
from ..actions import RequestContext
from ..finding.paths import resolve_path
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
        vaults=vaults,
        agents=agent_connections(context.pool.home, project.root, request.agents),
        notes=notes,
        details="all" if request.verbose else "skipped" if request.skipped else "",
    )


def explain(context: RequestContext, request: ExplainRequest) -> Explanation:
    """Says why a file or folder is in or out."""
    try:
        place = resolve_path(context.project, request.path, request.vault, request.cwd)
    except RefusedError:
        return Explanation(vault="project", path=request.path, admitted=False, reason="outside the root and its vaults")
    if place.is_folder:
        return explain_folder(place.member.vault, place.member.name, place.path)
    return explain_file(place.member.vault, place.member.name, place.path)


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
    return f"polling at each question, since {refresher.polling}" if refresher.polling else "swept at the next question"
