"""What is known of each agent's conversation: the files in play, and what it has been given already.

It is kept on disk, so that a restart of the daemon repeats nothing. It holds paths and line numbers, and no words.
"""

import hashlib
import threading
import time
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ...vaults.roots import key_of
from ...vaults.state import private_folder
from .drift import Drift
from .salience import ToolGate

_MOST_IN_PLAY = 8
_FADE = 0.85
_MOST_SERVED = 5000
_MOST_SEEN = 20_000
_MOST_HELD = 32
_ACTIVE_SECONDS = 1800
_KEPT_SECONDS = 30 * 86_400


class SavedConversation(BaseModel):
    in_play: dict[str, float] = {}
    served: list[tuple[str, int, int]] = []
    offered: list[str] = []
    """The files whose ridge it has had."""

    def touch(self, paths: Iterable[str], weight: float) -> None:
        """Each event fades the earlier ones."""
        if paths := list(paths):
            weights = {path: round(old * _FADE, 3) for path, old in self.in_play.items()}
            weights |= {path: weights.get(path, 0) + weight for path in paths}
            self.in_play = dict(sorted(weights.items(), key=lambda item: -item[1])[:_MOST_IN_PLAY])

    def was_served(self, path: str, start: int, end: int) -> bool:
        return any(path == other and start <= last and first <= end for other, first, last in self.served)

    def serve(self, spans: Iterable[tuple[str, int, int]]) -> None:
        self.served = list(dict.fromkeys([*self.served, *spans]))[-_MOST_SERVED:]


class LiveConversation:
    """A conversation in memory."""

    def __init__(self, actor: str, kept: SavedConversation) -> None:
        self.actor = actor
        self.kept = kept
        self.active = time.monotonic()
        self.drift = Drift()
        self.lock = threading.RLock()
        self._seen: set[int] = set()

    def count_seen(self, terms: Set[str]) -> int:
        return len(self._seen.intersection(map(hash, terms)))

    def see(self, terms: Set[str]) -> None:
        if len(self._seen) > _MOST_SEEN:
            self._seen.clear()
        self._seen.update(map(hash, terms))


class Conversations:
    """Those of one project."""

    def __init__(self, home: Path, root: Path) -> None:
        self.gate = ToolGate()
        self._home = home
        self._key = key_of(root)
        self._held: OrderedDict[str, LiveConversation] = OrderedDict()
        self._lock = threading.Lock()

    def activate(self, name: str, actor: str) -> LiveConversation:
        """Makes it this agent's latest."""
        with self._lock:
            live = self._held.pop(name, None) or LiveConversation(actor, self._load(self._file(name)))
            self._held[name], live.active = live, time.monotonic()
            if len(self._held) > _MOST_HELD:
                self._held.popitem(last=False)
            return live

    @contextmanager
    def using(self, name: str, actor: str) -> Iterator[LiveConversation]:
        """Saves what the block changed."""
        file, live = self._file(name), self.activate(name, actor)
        with live.lock:
            before = live.kept.model_dump_json()
            yield live
            if (after := live.kept.model_dump_json()) != before:
                with suppress(OSError):  # it still holds while this process lives
                    private_folder(self._home, "conversations", self._key)
                    file.write_bytes(
                        after.encode()
                    )  # a hook cannot wait for a sync, and a torn file only starts afresh

    def latest(self, actor: str) -> str | None:
        """An MCP server is not told which conversation calls it; this agent's most recent one is the best guess."""
        since = time.monotonic() - _ACTIVE_SECONDS
        with self._lock:
            held = reversed(self._held.items())
            return next((name for name, live in held if live.actor == actor and live.active > since), None)

    def close(self) -> None:
        for file in self._file("").parent.glob("*.json") if self._held else ():
            with suppress(OSError):
                if time.time() - file.stat().st_mtime > _KEPT_SECONDS:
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
