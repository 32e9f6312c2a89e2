"""The `status` channel: what is indexed, what is not, and why. It indexes nothing."""

import os
import re
from collections import Counter, defaultdict
from contextlib import closing

from pydantic import BaseModel

from ...layers.indexing.roles import role_of
from ...layers.night.log import night_status
from ...layers.perimeter.admission import MISSING
from ...layers.perimeter.admitted import Skipped
from ...layers.reply import Reply, located, note_lines
from ...layers.text.escapes import one_line
from ...layers.text.phrases import counted
from ...layers.tiers import Tier
from ...layers.vitals import Mode
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.switches import hooks_are_off
from ..context import Action, Actions, RequestContext
from ..mode import project_condition
from ..paths import VaultPath, resolve_path
from ..project import NamedVault
from ..requests import Name, Request

_EXAMPLES = 3
_PARTICULARS = re.compile(r"(?<=^too large) .*|(?<=^minified):.*|(?<=^a link) to .*")


class StatusRequest(Request):
    skipped: bool = False


class ExplainRequest(Request):
    path: Name
    vault: Name | None = None


class SkippedGroup(BaseModel):
    reason: str
    count: int
    paths: list[str]
    """A few, unless all were asked for. What a tier keeps out is named only then."""


class VaultStatus(BaseModel):
    name: str
    path: str
    dream: bool
    state: str
    """`current`, `behind`, `partial` or `not indexed`."""
    files: int
    chunks: int
    private: int
    pending: int
    """Files that the next sweep will read or remove."""
    kinds: dict[str, int]
    freshness: str
    """How new files are found."""
    index: str
    index_bytes: int
    skipped: list[SkippedGroup]
    plain: list[SkippedGroup]
    """Files that are indexed by lines, because they could not be parsed."""

    def lines(self) -> list[str]:
        pending = f" ({counted(self.pending, 'file')} to read at the next question)" * bool(self.pending)
        lines = [f"{self.name}{' [dream]' * self.dream}: {self.path}", f"  state    {self.state}{pending}"]
        if self.files:
            kinds = ", ".join(f"{kind} {count:,}" for kind, count in self.kinds.items())
            lines.append(f"  indexed  {counted(self.files, 'file')}, {counted(self.chunks, 'chunk')} ({kinds})")
            lines.append(f"  index    {self.index} ({self.index_bytes / 1e6:.1f} MB)")
        lines.append(f"  changes  {self.freshness}")
        lines += [f"  private  {counted(self.private, 'file')}, shown only with --private"] * bool(self.private)
        for label, groups in (("skipped", self.skipped), ("as lines", self.plain)):
            for group in groups:
                lines.append(f"  {label:8} {group.count:,}: {group.reason}")
                lines += [f"             {path}" for path in group.paths]
        return lines


class VitalSigns(BaseModel):
    pressure: float
    ram_percent: float
    free_disk_gb: float
    latch: str
    """`open` or `closed`."""
    worker_failures: int
    """How many parser processes in a row crashed, or were killed by the watchdog."""

    def line(self) -> str:
        watchdog = f"{counted(self.worker_failures, 'worker')} failed in a row" if self.worker_failures else "quiet"
        return (
            f"  vitals   pressure {self.pressure:.2f} (RAM {self.ram_percent:.0f}%, {self.free_disk_gb:.1f} GB of disk "
            f"free), latch {self.latch}, watchdog {watchdog}"
        )


class Status(Reply):
    root: str
    mode: Mode
    reason: str
    """Why the mode is not NOMINAL, and the way out."""
    daemon: bool
    """Whether the daemon gave this reply."""
    hooks: str
    night: str
    """What the last night did, or why it is overdue. Empty where nothing is stored."""
    vitals: VitalSigns
    files: int
    chunks: int
    vaults: list[VaultStatus]
    notes: list[str]

    def as_text(self) -> str:
        lines = [f"mode: {self.mode}{': ' * bool(self.reason)}{self.reason}", self.vitals.line()]
        lines += ["  hooks    off for this project; `ridgeline hooks on` switches them on"] * (self.hooks == "off")
        lines += [f"  night    {self.night}"] * bool(self.night)
        lines += [line for vault in self.vaults for line in vault.lines()]
        if any(len(group.paths) < group.count for vault in self.vaults for group in vault.skipped):
            lines.append("`ridgeline status --skipped` names every skipped file")
        return "\n".join(map(one_line, lines + note_lines(self.notes)))


class Explanation(Reply):
    vault: str
    path: str
    admitted: bool
    reason: str
    tier: str | None = None
    kind: str | None = None
    role: str | None = None

    def as_text(self) -> str:
        return one_line(f"{located(self.vault, self.path)}: {'in' if self.admitted else 'out'}: {self.reason}")


def status(context: RequestContext, request: StatusRequest) -> Status:
    project = context.project
    gone = [each for each in project.attached() if not os.path.isdir(each.folder)]
    notes = [f"the vault {each.name} is not searched: {each.folder} is gone" for each in gone]
    vaults = [
        _vault_status(member, _freshness(context, member), request.skipped, notes) for member in project.members()
    ]
    files, chunks = sum(vault.files for vault in vaults), sum(vault.chunks for vault in vaults)
    pulse, found = context.pool.vitals.pulse(), project_condition(project, context.pool)
    return Status(
        root=str(project.root),
        mode=found.mode,
        reason=found.reason,
        daemon=context.pool.resident,
        hooks="off" if hooks_are_off(context.pool.home, project.root) else "on",
        night=night_status(project.journal),
        vitals=VitalSigns(
            pressure=round(pulse.pressure, 2),
            ram_percent=round(pulse.ram_percent, 1),
            free_disk_gb=round(pulse.free_disk_bytes / 1e9, 1),
            latch="closed" if pulse.latched else "open",
            worker_failures=context.pool.workers.failures,
        ),
        files=files,
        chunks=chunks,
        vaults=vaults,
        notes=notes,
    )


def explain(context: RequestContext, request: ExplainRequest) -> Explanation:
    try:
        place = resolve_path(context.project, request.path, request.vault, request.cwd)
    except RefusedError:
        return Explanation(vault="project", path=request.path, admitted=False, reason="outside the root and its vaults")
    found = Explanation(vault=place.member.name, path=place.path or ".", admitted=False, reason="")
    if place.is_folder:
        found.admitted, found.reason = _explain_folder(place)
        return found
    opened = place.member.vault.open(place.path)
    if isinstance(opened, Skipped):
        if opened.reason == MISSING:
            raise BadInputError(f"{found.path}: no such file in {place.member.vault.root}")
        found.reason = opened.reason
        return found
    document = opened.document
    found.admitted, found.tier, found.kind = True, opened.tier.name, document.kind
    found.role = role_of(place.path, document.kind, document.text).name.lower()
    reasons = [f"read as {document.kind}", f"ranked as {found.role}", found.tier]
    if opened.tier is Tier.PRIVATE_SENSITIVE:
        reasons.append("shown only with --private")
    else:
        reasons += [f"by lines, because {document.outline.problem}"] * bool(document.outline.problem)
        reasons += [f"{counted(len(document.dreams), 'dream')}"] * bool(document.dreams)
        reasons += [f"flagged injection at line {line}" for line in opened.injections[:_EXAMPLES]]
    found.reason = ", ".join(reasons)
    return found


def _explain_folder(place: VaultPath) -> tuple[bool, str]:
    scan = place.member.vault.perimeter.scan(force=bool(place.path))
    prefix = f"{place.path}/" if place.path else ""
    inside = sum(path.startswith(prefix) for path in scan.admitted)
    above = [each.reason for each in scan.skipped if each.path.endswith("/") and prefix.startswith(each.path)]
    reasons = Counter(_general(each.reason) for each in scan.skipped if each.path.startswith(prefix))
    out = [f"{count:,} out: {reason}" for reason, count in reasons.most_common()]
    return bool(inside), above[0] if above else "; ".join([f"{counted(inside, 'file')} in", *out])


def _freshness(context: RequestContext, member: NamedVault) -> str:
    refresher = context.pool.refresher(member.vault.root)
    if refresher.is_watching:
        return "watched"
    return f"polling at each question, since {refresher.polling}" if refresher.polling else "swept at the next question"


def _vault_status(member: NamedVault, freshness: str, name_all: bool, notes: list[str]) -> VaultStatus:
    vault = member.vault
    with closing(vault.reader()) as reader, reader.frozen():
        meta, facts, known = reader.meta(), reader.facts(), reader.known()
    skipped, pending, present = [], 0, set(known)
    try:
        scan = vault.perimeter.scan(force=bool(meta["forced"]))
        skipped, pending, present = scan.skipped, vault.pending(scan, known), scan.admitted.keys()
    except RefusedError as error:
        notes.append(str(error))
    held = [each for each in facts if not each.skipped]
    shown = [each for each in held if each.tier < Tier.PRIVATE_SENSITIVE]
    skipped += [Skipped.from_stored(each.path, each.skipped) for each in facts if each.skipped and each.path in present]
    return VaultStatus(
        name=member.name,
        path=str(vault.root),
        dream=member.dream,
        state=("behind" if pending else "current") if meta["complete"] else "partial" if facts else "not indexed",
        files=len(held),
        chunks=sum(each.chunks for each in held),
        private=len(held) - len(shown),
        pending=pending,
        kinds=dict(Counter(sorted(each.kind for each in held)).most_common()),
        freshness=freshness,
        index=str(vault.file),
        index_bytes=sum(file.stat().st_size for file in vault.file.parent.glob(f"{vault.file.name}*")),
        skipped=_grouped(skipped, name_all),
        plain=_grouped([Skipped(each.path, each.problem) for each in shown if each.problem], name_all),
    )


def _grouped(skipped: list[Skipped], name_all: bool) -> list[SkippedGroup]:
    groups = defaultdict(list)
    for path, reason in sorted(skipped):
        groups[reason if name_all else _general(reason)].append(path)
    return [
        SkippedGroup(
            reason=reason,
            count=len(paths),
            paths=paths if name_all else [] if Tier.DO_NOT_EXTRACT.name in reason else paths[:_EXAMPLES],
        )
        for reason, paths in sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))
    ]


def _general(reason: str) -> str:
    return _PARTICULARS.sub("", reason)


ACTIONS: Actions = {"status": Action(StatusRequest, status), "explain": Action(ExplainRequest, explain)}
