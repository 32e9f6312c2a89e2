"""The replies of `status` and `explain`: what is indexed, what is not, and why."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel

from ...vaults.contacts import HOOKS, SERVER, last_contacts
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.index.skip_causes import SkipCause
from ...vaults.roots import same_place_in_worktrees, top_level
from ...vaults.tiers import is_shown
from ..indexing.roles import role_of
from ..indexing.vault import Vault
from ..perimeter.admitted import Skipped
from ..perimeter.release import Released
from ..reply import Reply, located, note_lines
from ..text.display import counted, one_line
from .vitals import Mode, Pulse

# Whether each installed agent is really connected: what its settings promise, beside what has been heard from it.

_UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60))


class InstalledPart(BaseModel):
    """An agent's server entry or its hooks, as the installer finds them."""

    first_step: str
    """What the user must do before this part can make contact."""
    fault: str = ""
    """Why it cannot work as it is set up, with the remedy."""


class InstalledAgent(BaseModel):
    """An agent that has Ridgeline in its settings. The asker finds these, since its environment says where they are."""

    name: str
    heard_as: str
    """A word in the name that the agent gives itself."""
    scopes: list[str]
    server: InstalledPart
    hooks: InstalledPart | None


class Contact(BaseModel):
    """When an agent's server, or its hooks, were last heard from."""

    last_heard: datetime | None = None
    """In this project or one of its worktrees. None if never."""
    last_heard_anywhere: datetime | None = None
    remedy: str
    """Empty if nothing is amiss."""

    def in_words(self) -> str:
        """The time and the remedy, for the text reply."""
        if self.last_heard:
            heard = f"last heard from {_ago(self.last_heard)}"
        elif self.last_heard_anywhere:
            heard = f"never heard from here (in another project {_ago(self.last_heard_anywhere)})"
        else:
            heard = "never heard from"
        return f"{heard}. {self.remedy}" if self.remedy else heard


class AgentConnection(BaseModel):
    """One installed agent in the reply of `status`."""

    name: str
    scopes: list[str]
    connected: bool
    """Whether all that is installed has been heard from here, and no fault in it is known."""
    server: Contact
    hooks: Contact | None = None
    """None where no hooks are installed."""

    def lines(self) -> list[str]:
        """This agent's part of the text reply."""
        if self.connected:
            state = "connected"
        elif self.hooks and not (self.hooks.remedy and self.server.remedy):
            state = "partly connected"
        else:
            state = "not connected"
        return [
            f"agent {self.name} ({', '.join(self.scopes)}): {state}",
            f"  server   {self.server.in_words()}",
            f"  hooks    {self.hooks.in_words() if self.hooks else 'not installed'}",
        ]


def agent_connections(home: Path, root: Path, installed: list[InstalledAgent]) -> list[AgentConnection]:
    """Sets each installed agent beside the contacts that were noted in this project."""
    top = top_level(root) or root  # hooks know a project by its top level
    places = [str(place) for each in {root, top} for place in (each, *same_place_in_worktrees(each))]

    def contact(agent: InstalledAgent, part: str, found: InstalledPart) -> Contact:
        here = _latest(last_contacts(str(home), places, part), agent.heard_as)
        anywhere = _latest(last_contacts(str(home), None, part), agent.heard_as)
        remedy = "" if here else found.first_step
        return Contact(last_heard=here, last_heard_anywhere=anywhere, remedy=found.fault or remedy)

    connections = []
    for agent in installed:
        server = contact(agent, SERVER, agent.server)
        hooks = contact(agent, HOOKS, agent.hooks) if agent.hooks else None
        connected = not any(part.remedy for part in (server, hooks) if part)
        connections.append(
            AgentConnection(name=agent.name, scopes=agent.scopes, connected=connected, server=server, hooks=hooks)
        )
    return connections


def _latest(contacts: dict[str, float], heard_as: str) -> datetime | None:
    times = [when for actor, when in contacts.items() if heard_as in actor]
    return datetime.fromtimestamp(int(max(times)), UTC) if times else None


def _ago(moment: datetime) -> str:
    seconds = time.time() - moment.timestamp()
    for unit, length in _UNITS:
        if seconds >= length:
            return f"{counted(int(seconds // length), unit)} ago"
    return "just now"


# The replies of `status` and `explain`: what is indexed, what is not, and why.

_MOST_EXAMPLES = 3


class SkippedGroup(BaseModel):
    """The files that share one reason."""

    reason: str
    count: int
    paths: list[str]
    """A few, unless all were asked for. What a tier keeps out is named only then."""


class VaultStatus(BaseModel):
    """One vault's index, beside the files on the disk."""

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
        """This vault's part of the text reply."""
        badge = " [dream]" if self.dream else ""
        pending = f" ({counted(self.pending, 'file')} to read at the next question)" if self.pending else ""
        lines = [f"{self.name}{badge}: {self.path}", f"  state    {self.state}{pending}"]
        if self.files:
            kinds = ", ".join(f"{kind} {count:,}" for kind, count in self.kinds.items())
            lines.append(f"  indexed  {counted(self.files, 'file')}, {counted(self.chunks, 'chunk')} ({kinds})")
            lines.append(f"  index    {self.index} ({self.index_bytes / 1e6:.1f} MB)")
        lines.append(f"  changes  {self.freshness}")
        if self.private:
            lines.append(f"  private  {counted(self.private, 'file')}, shown only with --private")
        for label, groups in (("skipped", self.skipped), ("as lines", self.plain)):
            for group in groups:
                lines.append(f"  {label:8} {group.count:,}: {group.reason}")
                lines += [f"             {path}" for path in group.paths]
        return lines


class VitalSigns(BaseModel):
    """The load on the machine, and the health of the parser processes."""

    pressure: float
    ram_percent: float
    free_disk_gb: float
    latch: str
    """`open` or `closed`."""
    worker_failures: int
    """How many parser processes in a row crashed, or were killed by the watchdog."""

    @classmethod
    def from_pulse(cls, pulse: Pulse, worker_failures: int) -> "VitalSigns":
        """A measurement, rounded for showing."""
        return cls(
            pressure=round(pulse.pressure, 2),
            ram_percent=round(pulse.ram_percent, 1),
            free_disk_gb=round(pulse.free_disk_bytes / 1e9, 1),
            latch="closed" if pulse.latched else "open",
            worker_failures=worker_failures,
        )

    def line(self) -> str:
        """The `vitals` line of the text reply."""
        watchdog = f"{counted(self.worker_failures, 'worker')} failed in a row" if self.worker_failures else "quiet"
        return (
            f"  vitals   pressure {self.pressure:.2f} (RAM {self.ram_percent:.0f}%, {self.free_disk_gb:.1f} GB of disk "
            f"free), latch {self.latch}, watchdog {watchdog}"
        )


class Status(Reply):
    """The reply of `status`."""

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
    agents: list[AgentConnection]
    """Those that have Ridgeline in their settings."""
    notes: list[str]

    def as_text(self) -> str:
        """The mode and vitals, then each vault and each agent, then the notes."""
        lines = [f"mode: {self.mode}: {self.reason}" if self.reason else f"mode: {self.mode}", self.vitals.line()]
        if self.hooks == "off":
            lines.append("  hooks    off for this project; `ridgeline hooks on` switches them on")
        if self.night:
            lines.append(f"  night    {self.night}")
        lines += [line for vault in self.vaults for line in vault.lines()]
        if any(len(group.paths) < group.count for vault in self.vaults for group in vault.skipped):
            lines.append("`ridgeline status --skipped` names every skipped file")
        lines += [line for agent in self.agents for line in agent.lines()]
        return "\n".join(map(one_line, lines + note_lines(self.notes)))


class Explanation(Reply):
    """The reply of `explain`: whether a path is in, and why."""

    vault: str
    path: str
    admitted: bool
    reason: str
    tier: str | None = None
    kind: str | None = None
    role: str | None = None

    def as_text(self) -> str:
        """One line: the path, `in` or `out`, and the reason."""
        return one_line(f"{located(self.vault, self.path)}: {'in' if self.admitted else 'out'}: {self.reason}")


def vault_status(
    vault: Vault, name: str, *, dream: bool, freshness: str, name_all: bool, notes: list[str]
) -> VaultStatus:
    """Compares a vault's index with its files, without changing either. A refused scan is added to `notes`."""
    with closing(vault.reader()) as reader, reader.frozen():
        meta, files, known = reader.meta(), reader.facts(), reader.known()
    skipped, pending, on_disk = [], 0, set(known)
    try:
        scan = vault.perimeter.scan(force=bool(meta["forced"]))
        skipped, pending, on_disk = scan.skipped, vault.pending(scan, known), scan.admitted.keys()
    except RefusedError as error:
        notes.append(str(error))
    skipped += [Skipped.from_stored(file.path, file.skipped) for file in files if file.skipped and file.path in on_disk]
    indexed = [file for file in files if not file.skipped]
    shown = [file for file in indexed if is_shown(file.tier)]
    return VaultStatus(
        name=name,
        path=str(vault.root),
        dream=dream,
        state=_index_state(is_complete=bool(meta["complete"]), has_files=bool(files), pending=pending),
        files=len(indexed),
        chunks=sum(file.chunks for file in indexed),
        private=len(indexed) - len(shown),
        pending=pending,
        kinds=dict(Counter(sorted(file.kind for file in indexed)).most_common()),
        freshness=freshness,
        index=str(vault.file),
        index_bytes=sum(file.stat().st_size for file in vault.file.parent.glob(f"{vault.file.name}*")),
        skipped=_group_skipped(skipped, name_all),
        plain=_group_by_reason(((file.path, file.problem) for file in shown if file.problem), name_all),
    )


def _index_state(*, is_complete: bool, has_files: bool, pending: int) -> str:
    if is_complete:
        return "behind" if pending else "current"
    return "partial" if has_files else "not indexed"


def _group_skipped(skipped: list[Skipped], name_all: bool) -> list[SkippedGroup]:
    """What a tier keeps out is counted, and named only when all names are asked for."""
    if name_all:
        return _group_by_reason(((each.path, each.reason) for each in skipped), name_all)
    groups = _group_by_reason(((each.path, each.short_reason) for each in skipped), name_all)
    unnamed = {each.path for each in skipped if each.cause.is_do_not_extract}
    for group in groups:
        group.paths = [path for path in group.paths if path not in unnamed]
    return groups


def _group_by_reason(paths_and_reasons: Iterable[tuple[str, str]], name_all: bool) -> list[SkippedGroup]:
    """One group for each reason, the largest first."""
    paths_by_reason = defaultdict(list)
    for path, reason in sorted(paths_and_reasons):
        paths_by_reason[reason].append(path)
    groups = [
        SkippedGroup(reason=reason, count=len(paths), paths=paths if name_all else paths[:_MOST_EXAMPLES])
        for reason, paths in paths_by_reason.items()
    ]
    return sorted(groups, key=lambda group: (-group.count, group.reason))


def explain_file(vault: Vault, vault_name: str, path: str) -> Explanation:
    """Why a file is out, or how it is read and ranked. Raises BadInputError if there is no such file."""
    opened = vault.open(path)
    if isinstance(opened, Skipped):
        if opened.cause is SkipCause.MISSING:
            raise BadInputError(f"{path}: no such file in {vault.root}")
        return Explanation(vault=vault_name, path=path, admitted=False, reason=opened.reason)
    kind, tier = opened.document.kind, opened.tier.name
    role = role_of(path, kind, opened.document.text).name.lower()
    reason = ", ".join([f"read as {kind}", f"ranked as {role}", tier, *_remarks_on_content(opened)])
    return Explanation(vault=vault_name, path=path, admitted=True, reason=reason, tier=tier, kind=kind, role=role)


def _remarks_on_content(opened: Released) -> list[str]:
    if not is_shown(opened.tier):
        return ["shown only with --private"]
    document, remarks = opened.document, []
    if document.outline.problem:
        remarks.append(f"by lines, because {document.outline.problem}")
    if document.dreams:
        remarks.append(counted(len(document.dreams), "dream"))
    return remarks + [f"flagged injection at line {line}" for line in opened.injections[:_MOST_EXAMPLES]]


def explain_folder(vault: Vault, vault_name: str, path: str) -> Explanation:
    """Why a whole folder is out, or how many of its files are in and out. An empty `path` is the vault's root."""
    scan = vault.perimeter.scan(force=bool(path))
    prefix = f"{path}/" if path else ""
    files_in = sum(file.startswith(prefix) for file in scan.admitted)
    skipped_above = [each for each in scan.skipped if each.path.endswith("/") and prefix.startswith(each.path)]
    if skipped_above:
        reason = skipped_above[0].reason
    else:
        counts = Counter(each.short_reason for each in scan.skipped if each.path.startswith(prefix))
        files_out = [f"{count:,} out: {why}" for why, count in counts.most_common()]
        reason = "; ".join([f"{counted(files_in, 'file')} in", *files_out])
    return Explanation(vault=vault_name, path=path or ".", admitted=bool(files_in), reason=reason)
