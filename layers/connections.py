"""Whether each installed agent is really connected: what its settings promise, beside what has been heard from it."""

import time
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel

from ..vaults.contacts import HOOKS, SERVER, last_contacts
from ..vaults.roots import same_place_in_worktrees, top_level
from .text.phrases import counted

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
