"""A project's memories, as they are kept open from one request to the next."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from cachetools import LRUCache

from .. import layers
from ..layers.learning.lesson_store import LessonStore
from ..layers.learning.past_work_store import WorkStore
from ..layers.memory.staleness import CACHED_MATCHES, CitationCache
from ..layers.memory.store import JoinedStore, MemoryStore
from ..layers.night.log import update_log
from ..vaults.journal.location import checkout_of
from ..vaults.journal.store import Journal


def load_record_kinds() -> None:
    """Imports each layer's `records` module, whose kinds say what forgetting does with them."""
    for file in sorted(Path(layers.__file__).parent.glob("*/records.py")):
        import_module(f"{layers.__name__}.{file.parent.name}.records")


class ProjectMemories:
    """The store of one project's memories, and what was last found of the code that they cite."""

    def __init__(self, journal: Journal, root: Path, neighbours: Callable[[], dict[Path, MemoryStore]]) -> None:
        self.store = MemoryStore(journal)
        """The project's own, to write to. It may lag behind the journal: `synced` and `current` bring it up to date."""
        self._neighbours, self._joined = neighbours, JoinedStore(self.store)
        self.lessons = LessonStore(self.store, checkout_of(root))
        self.work = WorkStore(journal)
        self.citation_cache: CitationCache = LRUCache(CACHED_MATCHES)
        self._root = root
        self._night_is_scheduled = False

    def synced(self) -> MemoryStore | None:
        """All that is known here, the neighbours' memories included, or None while there is no note."""
        has_own, others = self.sync_own(), self._neighbours()
        if not others:
            self._joined.problems = []
            return self.store if has_own else None
        self._joined.others = others
        return self._joined if self._joined.sync() else None

    @property
    def problems(self) -> list[str]:
        """What kept neighbours out of the last `synced`."""
        return self._joined.problems

    def origin(self, written: str) -> tuple[Path, str]:
        """The root of the project that keeps a note, and what it is called there."""
        self.synced()
        return self._joined.origin(written) if self._neighbours() else (self._root, written)

    def id_here(self, folder: Path, note_id: str) -> str:
        """What a neighbour's note was called at the last `synced`."""
        return self._joined.id_here(folder, note_id)

    def sync_own(self) -> bool:
        """Brings `store` in step with the journal and the shared files, and says whether it holds a note.

        The first note in the journal schedules the night.
        """
        if not self.store.sync():
            self._night_is_scheduled = False
            return False
        if not self._night_is_scheduled and self.store.journal.folder:
            update_log(self.store.journal, self._root)
            self._night_is_scheduled = True
        return True

    def current(self) -> MemoryStore:
        """The store in step with the journal, even if it is empty."""
        return self.synced() or self.store

    def close(self) -> None:
        """Closes the store's database. It opens again when it is next needed."""
        self.store.close()
        self._joined.close()
        self.citation_cache = LRUCache(CACHED_MATCHES)
        self._night_is_scheduled = False
