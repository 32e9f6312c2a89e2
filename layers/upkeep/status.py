"""The reply of `status`: whether Ridgeline works, and whether each installed agent is really connected."""

import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from ...vaults.contacts import HOOKS, SERVER, last_contacts
from ...vaults.roots import checkout_of, same_place_in_worktrees
from ..reply import Reply, note_lines
from ..text.display import counted, one_line
from .coverage import VaultStatus
from .vitals import GB, Mode, Pulse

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

    @property
    def state(self) -> str:
        """How far it is connected, in words."""
        if self.connected:
            return "connected"
        return "partly connected" if self.hooks and not (self.hooks.remedy and self.server.remedy) else "not connected"

    @property
    def remedy(self) -> str:
        """The next thing to do about it. Empty if it is connected."""
        return self.server.remedy or (self.hooks.remedy if self.hooks else "")

    def lines(self) -> list[str]:
        """This agent's part of the verbose reply."""
        return [
            f"agent {self.name} ({', '.join(self.scopes)}): {self.state}",
            f"  server   {self.server.in_words()}",
            f"  hooks    {self.hooks.in_words() if self.hooks else 'not installed'}",
        ]


def agent_connections(home: Path, root: Path, installed: list[InstalledAgent]) -> list[AgentConnection]:
    """Sets each installed agent beside the contacts that were noted in this project."""
    top = checkout_of(root)  # hooks know a project by its top level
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
            ram_percent=round(pulse.readings.ram_percent, 1),
            free_disk_gb=round(pulse.readings.free_disk_bytes / GB, 1),
            latch="closed" if pulse.latched else "open",
            worker_failures=worker_failures,
        )

    def line(self) -> str:
        """The `vitals` line of the verbose reply."""
        parsers = f"parsers failed {counted(self.worker_failures, 'time')} in a row" if self.worker_failures else ""
        machine = f"{self.ram_percent:.0f}% of RAM in use, {self.free_disk_gb:.1f} GB of disk free"
        return f"  vitals   {machine}, {parsers or 'no parser is failing'}"


class Status(Reply):
    """The reply of `status`. Its text has a few lines for anyone, unless the details are asked for."""

    summary: str = ""
    """Whether Ridgeline works here; if not fully, the first thing that is wrong and what to do."""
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
    memories: int | None = None
    """None if they cannot be read."""
    broken_seals: int = 0
    vaults: list[VaultStatus]
    agents: list[AgentConnection]
    """Those that have Ridgeline in their settings."""
    notes: list[str]
    details: Literal["", "skipped", "all"] = Field("", exclude=True)
    """What the text has beyond its few lines."""

    @model_validator(mode="after")
    def _sum_up(self) -> Self:
        self.summary = self.summary or self._verdict()
        return self

    def as_text(self) -> str:
        """The summary, the state of each part, and the notes."""
        lines = [self.summary, *(self._details() if self.details == "all" else self._overview())]
        if self.details == "skipped":
            lines += [line for vault in self.vaults for line in vault.lines()]
        lines += note_lines([note for note in self.notes if note not in self.summary])
        if not self.details:
            lines.append("`ridgeline status --verbose` says more, and `--skipped` names every skipped file")
        return "\n".join(map(one_line, lines))

    def _verdict(self) -> str:
        """The worst thing comes first."""
        if refusal := next((vault.refusal for vault in self.vaults if vault.refusal), ""):
            return f"Ridgeline does not work here: {refusal}"
        if any(vault.temporary for vault in self.vaults):  # ahead of a halt, whose remedies must write there
            return "Ridgeline answers questions, but stores nothing: set RIDGELINE_HOME to a folder that you can write"
        if self.mode == "FAIL_CLOSED_HALT":
            return f"Ridgeline answers questions, but does nothing by itself: {self.reason}"
        if self.mode == "DEGRADED":
            return f"Ridgeline works, but slowly and without its night: {self.reason}"
        if self.broken_seals:
            broken = counted(self.broken_seals, "broken seal")
            return f"Ridgeline works, but without its night: `ridgeline seal --check` says how to mend {broken}"
        if not self.agents:
            return "Ridgeline works, but no agent has it yet: run `ridgeline install`"
        if not any(agent.connected for agent in self.agents):
            first = self.agents[0]
            return f"Ridgeline works, but {first.name} is {first.state}. {first.remedy}"
        if self.hooks == "off":
            return "Ridgeline works, but its hooks are off in this project: `ridgeline hooks on` switches them on"
        return "Ridgeline works."

    def _overview(self) -> list[str]:
        own, *attached = self.vaults
        rows = [("index", own.summary()), *(("vault", f"{each.name}: {each.summary()}") for each in attached)]
        rows.append(("memories", "cannot be read" if self.memories is None else f"{self.memories:,}"))
        if self.night:
            rows.append(("night", self.night))
        for agent in self.agents:
            remedy = "" if agent.remedy in self.summary else f". {agent.remedy}"
            rows.append(("agent", f"{agent.name}: {agent.state}{remedy}"))
        if self.hooks == "off":
            rows.append(("hooks", "off in this project"))
        rows.append(("daemon", "running" if self.daemon else "not in use; each command does its own work"))
        return [f"  {label:9} {text}" for label, text in rows]

    def _details(self) -> list[str]:
        lines = [*self._overview(), f"mode: {self.mode}: {self.reason or 'all runs normally'}"]
        lines.append(self.vitals.line())
        lines += [line for vault in self.vaults for line in vault.lines()]
        return lines + [line for agent in self.agents for line in agent.lines()]
