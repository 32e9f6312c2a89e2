"""What is known of each agent's conversation: the files in play, and what it has been given already.

It is kept on disk, so that a restart of the daemon repeats nothing. It holds paths, lines and ids, and no words.
"""

import hashlib
import threading
import time
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict, ValidationError

from ...vaults.roots import key_of
from ...vaults.state import private_folder
from .drift import Drift

if TYPE_CHECKING:
    from ..learning.trail import Trail
    from ..transcripts.taint import LiveTaint

_MAX_IN_PLAY = 8
_FADE = 0.85
_MAX_SERVED = 5000
_MAX_SEEN_TERMS = 20_000
_MAX_LIVE = 32
_ACTIVE_SECONDS = 1800
_EXPIRY_SECONDS = 30 * 86_400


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
        self.drift = Drift()
        self.lock = threading.RLock()
        self.terminal_is_off: bool | None = None
        """`RIDGELINE_OFF` in the terminal that shows it, where that is not the hook's own environment."""
        self.delegated_to = ""
        """A name for the subagent that is at work, for a client that gives none."""
        self.task_pointers: list[str] = []
        """For each subagent that is about to start, in order, the pointers that could not be put into its task."""
        self.unfinished_commands: list[str] = []
        """The tool calls whose exit codes are still to be found in the transcript."""
        self.memories_ahead: dict[str, tuple[str, list[str]]] = {}
        """For each tool call that has begun, the text and ids of the memories to add when it ends."""
        self.ridges_due: dict[str, str] = {}
        """For the agent and each subagent, the ridge of a read that was cut short, until a hook is in time for it."""
        self.names_looked_up: set[str] = set()
        """The files and symbols that its plans have treated as existing."""
        self.plan_warnings: list[str] = []
        """Those that wait for an event which can carry them."""
        self.trail: Trail | None = None
        """The commands and edits that lessons are learnt from."""
        self.taint: LiveTaint | None = None
        """Whether it was shown a private file, whose words its commands may repeat."""
        self._seen_terms: set[int] = set()

    def count_seen(self, terms: Set[str]) -> int:
        """How many of the terms have come up before."""
        return len(self._seen_terms.intersection(map(hash, terms)))

    def mark_seen(self, terms: Set[str]) -> None:
        """Notes that the terms have come up."""
        if len(self._seen_terms) > _MAX_SEEN_TERMS:
            self._seen_terms.clear()
        self._seen_terms.update(map(hash, terms))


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
            live = self._live.pop(name, None) or LiveConversation(actor, self._load(self._file(name)))
            live.active = time.monotonic()
            self._live[name] = live
            if len(self._live) > _MAX_LIVE:
                del self._live[next(iter(self._live))]
            return live

    @contextmanager
    def using(self, name: str, actor: str) -> Iterator[LiveConversation]:
        """Locks a conversation for the block, and saves what the block changed."""
        file, live = self._file(name), self.activate(name, actor)
        with live.lock:
            before = live.saved.model_dump_json()
            yield live
            if (after := live.saved.model_dump_json()) != before:
                with suppress(OSError):  # it still holds while this process lives
                    private_folder(self._home, "conversations", self._key)
                    # A hook cannot wait for a sync, and a torn file only starts afresh.
                    file.write_bytes(after.encode())

    def latest(self, actor: str) -> str | None:
        """This agent's most recent conversation: the best guess for an MCP server, which is not told its caller's."""
        since = time.monotonic() - _ACTIVE_SECONDS
        with self._lock:
            newest_first = reversed(self._live.items())
            return next((name for name, live in newest_first if live.actor == actor and live.active > since), None)

    def close(self) -> None:
        """Deletes the files of conversations that have been idle for a month."""
        if not self._live:
            return
        for file in self._file("").parent.glob("*.json"):
            with suppress(OSError):
                if time.time() - file.stat().st_mtime > _EXPIRY_SECONDS:
                    file.unlink()

    def _file(self, name: str) -> Path:
        digest = hashlib.sha256(name.encode("utf-8", "backslashreplace")).hexdigest()
        return self._home / "conversations" / self._key / f"{digest[:32]}.json"

    @staticmethod
    def _load(file: Path) -> SavedConversation:
        try:
            return SavedConversation.model_validate_json(file.read_bytes())
        except (OSError, ValidationError):
            return SavedConversation()
