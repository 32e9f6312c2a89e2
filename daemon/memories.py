"""A project's memories, as they are kept open from one request to the next."""

import os
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache

from .. import layers
from ..layers.git.repositories import respell
from ..layers.learning.lesson_store import LessonStore
from ..layers.learning.past_work_store import WorkStore
from ..layers.memory.staleness import CACHED_MATCHES, CitationCache
from ..layers.memory.store import JoinedStore, MemoryStore, bare_id
from ..layers.night.log import update_log
from ..vaults.errors import BadInputError, RefusedError
from ..vaults.journal.forgotten import Forgotten
from ..vaults.journal.store import Journal
from ..vaults.roots import checkout_of


class _Joined(NamedTuple):
    store: JoinedStore
    state: object
    """Of the stores that it was made from."""


def load_record_kinds() -> None:
    """Imports each layer's `records` module, whose kinds say what forgetting does with them."""
    for file in sorted(Path(layers.__file__).parent.glob("*/records.py")):
        import_module(f"{layers.__name__}.{file.parent.name}.records")


class ProjectMemories:
    """The store of one project's memories, its neighbours' beside them, and what was last found of the cited code."""

    def __init__(self, journal: Journal, neighbours: Callable[[], dict[Path, MemoryStore]]) -> None:
        self.store = MemoryStore(journal)
        """The project's own, to write to. It may lag behind the journal: `synced` and `current` bring it up to date."""
        self.lessons = LessonStore(self.store, checkout_of(journal.root))
        self.work = WorkStore(journal)
        self.citation_cache: CitationCache = LRUCache(CACHED_MATCHES)
        self.problems: list[str] = []
        """A sentence on each neighbour whose memories the last `synced` could not read."""
        self._root, self._neighbours = journal.root, neighbours
        self._joined: _Joined | None = None
        self._night_is_scheduled = False

    def synced(self) -> MemoryStore | None:
        """All that is known here, the neighbours' memories included, or None while there is no note."""
        has_own, others, problems = self.sync_own(), {}, []
        for folder, store in self._neighbours().items():
            try:
                if store.sync():
                    others[folder] = store
            except (RefusedError, OSError) as error:
                problems.append(f"the memories of {respell('.', folder, self._root)}/ were not read: {error}")
        self.problems = problems
        if not others:
            self._joined = None
            return self.store if has_own else None
        state = [(store.journal.root, store.notes_state()) for store in (self.store, *others.values())]
        joined = self._joined
        if joined is None or joined.state != state:
            joined = self._joined = _Joined(JoinedStore(self.store, others), state)
        return joined.store if joined.store.sync() else None

    def current(self) -> MemoryStore:
        """The store in step with the journal, even if it is empty."""
        return self.synced() or self.store

    def sync_own(self) -> bool:
        """Brings `store` in step with the journal and the shared files, and says whether it holds a note.

        The first note in the journal schedules the night.
        """
        if not self.store.sync():
            self._night_is_scheduled = False
            return False
        if not self._night_is_scheduled and self.store.journal.folder:
            update_log(self.store.journal)
            self._night_is_scheduled = True
        return True

    def origin(self, written: str) -> tuple[Path, str]:
        """The root of the project that keeps a note, or that forgot it, and its id there. Any other is this one's."""
        try:
            note = self.current().named(written)
        except BadInputError:
            name = bare_id(written)
            if meant := [here for (_, theirs), here in self._other_ids().items() if theirs == name]:
                raise BadInputError(f"several repositories have that id; here it is {' or '.join(meant)}") from None
            stores = {self._root: self.store, **self._neighbours()}
            return next((folder for folder, store in stores.items() if _forgot(store, name)), self._root), written
        theirs = next((key[1] for key, here in self._other_ids().items() if here == note.id), note.id)
        return Path(os.path.normpath(self._root / note.home)), theirs

    def id_here(self, folder: Path, note_id: str) -> str:
        """What a neighbour's note was called at the last `synced`."""
        return self._other_ids().get((folder, note_id), note_id)

    def close(self) -> None:
        """Closes the store's database. It opens again when it is next needed."""
        self.store.close()
        self.citation_cache = LRUCache(CACHED_MATCHES)
        self._joined, self._night_is_scheduled = None, False

    def _other_ids(self) -> dict[tuple[Path, str], str]:
        return joined.store.other_ids if (joined := self._joined) else {}


def _forgot(store: MemoryStore, name: str) -> bool:
    with suppress(RefusedError, OSError):
        return any(entry.key.startswith(name) for entry in store.journal.read(Forgotten))
    return False
