"""What is known of each agent's conversation: the files in play, and what it has been given already.

It is kept on disk, so that a restart of the daemon repeats nothing. It holds paths, lines and ids, and no words.
"""

import hashlib
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict

from ..vaults.roots import key_of
from ..vaults.state import load_model, private_folder, remove_expired

_MAX_IN_PLAY = 8
_FADE = 0.85
_MAX_SERVED = 5000
_MAX_LIVE = 32
_ACTIVE_SECONDS = 1800
_EXPIRY_SECONDS = 30 * 86_400

_Part = TypeVar("_Part")


class SavedConversation(BaseModel):
    """The part of a conversation's state that is stored on disk."""

    model_config = ConfigDict(defer_build=True)

    in_play: dict[str, float] = {}
    served: list[tuple[str, int, int]] = []
    offered: list[str] = []
    """The files that it has had whole or as a ridge, or has edited."""
    memories: dict[str, list[str]] = {}
    """The ids of the memories that came with code, for the main agent (under no name) and for each subagent."""
    has_task: bool = False
    """It has had a request or a handoff, so that "continue" now means its own work."""
    briefed: list[str] = []
    """Those of them that have had their briefing."""
    told: dict[str, list[str]] = {}
    """For each of them, the names of the remedies that it has had."""

    def forget_tellings(self, subagent: str) -> None:
        """Makes the briefing and the remedies due again, as they are after a compaction."""
        self.briefed = [each for each in self.briefed if each != subagent]
        self.told.pop(subagent, None)

    def has_read(self, subagent: str, path: str) -> bool:
        """Whether this subagent, or without one the main agent, knows the file."""
        return _known_to(subagent, path) in self.offered

    def note_read(self, subagent: str, paths: Iterable[str]) -> None:
        """Notes that this subagent, or without one the main agent, knows the files."""
        known = (_known_to(subagent, path) for path in paths)
        self.offered = list(dict.fromkeys([*self.offered, *known]))[-_MAX_SERVED:]

    def touch(self, paths: Iterable[str], weight: float) -> None:
        """Puts files in play with this weight, and fades the earlier ones."""
        if paths := list(paths):
            weights = {path: round(old * _FADE, 3) for path, old in self.in_play.items()}
            weights |= {path: weights.get(path, 0) + weight for path in paths}
            self.in_play = dict(sorted(weights.items(), key=lambda item: -item[1])[:_MAX_IN_PLAY])

    def was_served(self, path: str, start: int, end: int) -> bool:
        """Whether the agent has had a pointer to any of these lines."""
        return any(path == other and start <= last and first <= end for other, first, last in self.served)

    def serve(self, spans: Iterable[tuple[str, int, int]]) -> None:
        """Notes the pointers that the agent was given."""
        self.served = list(dict.fromkeys([*self.served, *spans]))[-_MAX_SERVED:]


def _known_to(subagent: str, path: str) -> str:
    return f"{subagent}\0{path}" if subagent else path


class LiveConversation:
    """A conversation in memory."""

    def __init__(self, actor: str, saved: SavedConversation) -> None:
        self.actor = actor
        self.saved = saved
        self.active = time.monotonic()
        self.lock = threading.RLock()
        self._parts: dict[type, Any] = {}

    def part(self, kind: type[_Part]) -> _Part:
        """The state that one feature of the hooks keeps of it, made at its first use. It never goes to disk."""
        return self._parts.get(kind) or self._parts.setdefault(kind, kind())


class Conversations:
    """The conversations of one project."""

    def __init__(self, home: Path, root: Path) -> None:
        self._home = home
        self._key = key_of(root)
        self._live: dict[str, LiveConversation] = {}  # in order of use, which `latest` reads
        self._lock = threading.Lock()

    def activate(self, name: str, actor: str) -> LiveConversation:
        """Loads a conversation if need be, and makes it this agent's latest."""
        with self._lock:
            live = self._live.pop(name, None)
            if live is None:
                live = LiveConversation(actor, load_model(self._file(name), SavedConversation) or SavedConversation())
            live.active = time.monotonic()
            self._live[name] = live
            if len(self._live) > _MAX_LIVE:
                del self._live[next(iter(self._live))]
            return live

    @contextmanager
    def using(self, name: str, actor: str) -> Iterator[LiveConversation]:
        """Locks a conversation for the block, and saves what the block changed."""
        live = self.activate(name, actor)
        with live.lock:
            before = live.saved.model_dump_json()
            yield live
            if (after := live.saved.model_dump_json()) != before:
                with suppress(OSError):  # it still holds while this process lives
                    private_folder(self._home, "conversations", self._key)
                    # A hook cannot wait for a sync, and a torn file only starts afresh.
                    self._file(name).write_bytes(after.encode())

    def latest(self, actor: str) -> str | None:
        """This agent's most recent conversation: the best guess for an MCP server, which is not told its caller's."""
        since = time.monotonic() - _ACTIVE_SECONDS
        with self._lock:
            newest_first = reversed(self._live.items())
            return next((name for name, live in newest_first if live.actor == actor and live.active > since), None)

    def in_memory(self) -> dict[str, LiveConversation]:
        """Those that were used of late, by name."""
        with self._lock:
            return dict(self._live)

    def close(self) -> None:
        """Deletes the files of conversations that have been idle for a month."""
        if self._live:
            remove_expired(self._file("").parent.glob("*.json"), _EXPIRY_SECONDS)

    def _file(self, name: str) -> Path:
        digest = hashlib.sha256(name.encode("utf-8", "backslashreplace")).hexdigest()
        return self._home / "conversations" / self._key / f"{digest[:32]}.json"
