"""A project's memories, as they are kept open from one request to the next."""

from importlib import import_module
from pathlib import Path

from cachetools import LRUCache

from .. import layers
from ..layers.learning.book import LessonBook
from ..layers.learning.work_book import WorkBook
from ..layers.memory.shared_folder import SharedFolder
from ..layers.memory.staleness import CACHED_MATCHES, CitationCache
from ..layers.memory.store import MemoryStore
from ..layers.night.log import update_log
from ..vaults.journal.store import Journal


def load_record_kinds() -> None:
    """Imports each layer's `records` module, whose kinds say what forgetting does with them."""
    for file in sorted(Path(layers.__file__).parent.glob("*/records.py")):
        import_module(f"{layers.__name__}.{file.parent.name}.records")


class ProjectMemories:
    """The store of one project's memories, and what was last found of the code that they cite."""

    def __init__(self, journal: Journal, root: Path) -> None:
        self.store = MemoryStore(journal, SharedFolder(root))
        """It may lag behind the journal: `synced` and `current` bring it up to date."""
        self.lessons = LessonBook(self.store, root)
        self.work = WorkBook(journal)
        self.citation_cache: CitationCache = LRUCache(CACHED_MATCHES)
        self._root = root
        self._night_is_scheduled = False

    def synced(self) -> MemoryStore | None:
        """The store in step with the journal and the shared files, or None while it holds no note.

        The first note in the journal schedules the night.
        """
        if not self.store.sync():
            self._night_is_scheduled = False
            return None
        if not self._night_is_scheduled and self.store.journal.folder:
            update_log(self.store.journal, self._root)
            self._night_is_scheduled = True
        return self.store

    def current(self) -> MemoryStore:
        """The store in step with the journal, even if it is empty."""
        return self.synced() or self.store

    def close(self) -> None:
        """Closes the store's database. It opens again when it is next needed."""
        self.store.close()
        self.citation_cache = LRUCache(CACHED_MATCHES)
        self._night_is_scheduled = False
