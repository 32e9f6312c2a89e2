"""A project's memories together with those of its neighbours, as one store whose paths are spelt from its root.

Each repository keeps its own journal. What is joined here is a copy in memory, and nothing is ever written through it.
"""

import hashlib
import os
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import apsw

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.journal.forgotten import Forgotten
from ...vaults.journal.location import checkout_of
from ...vaults.roots import holds_home
from ..repositories import is_outside, respell
from . import view
from .records import LESSON
from .store import MemoryStore, bare_id

_SEQS_EACH = 2**44
_DIGESTS = ("topic", "shape", "statement")
"""What makes memories supersede or contradict each other. Those of two repositories never do."""


class JoinedStore(MemoryStore):
    """All the notes of the repositories inside a project, and the outer ones' that cite its files or nothing."""

    def __init__(self, own: MemoryStore) -> None:
        super().__init__(own.journal, own.shared_folder, on_disk=False)
        self.problems: list[str] = []
        """A sentence on each neighbour whose memories cannot be read."""
        self._own, self._root = own, own.shared_folder.root
        self._others: Mapping[Path, MemoryStore] = {}
        self._other_ids: dict[tuple[Path, str], str] = {}
        """The id here of a note whose own is not the only one, as with lessons on the same runner."""

    def join(self, others: Mapping[Path, MemoryStore]) -> bool:
        """Takes these neighbours' stores, by their roots, and does as `sync`."""
        self._others = others
        return self.sync()

    def sync(self) -> bool:
        """Catches up with every store, and says whether there are any notes."""
        self._own.sync()
        others, problems = {}, []
        for folder, store in self._others.items():
            try:
                others |= {folder: store} if store.sync() else {}
            except (RefusedError, OSError) as error:
                problems.append(f"the memories of {respell('.', folder, self._root)}/ were not read: {error}")
        state = [(store.journal.root, store.notes_state()) for store in (self._own, *others.values())]
        with self._lock:
            self.problems = problems
            self.shared_files, self.forgotten_files = self._own.shared_files, self._own.forgotten_files
            if state != self._synced_state:
                with (db := self._own.copy()):
                    self._take_in(db, others)
                self._with_shared, self._synced_state = db, state
                self._clear_caches()
            return bool(self.count_all())

    def id_here(self, folder: Path, note_id: str) -> str:
        """What the note that has this id in a neighbour's store is called here."""
        return self._other_ids.get((folder, note_id), note_id)

    def origin(self, written: str) -> tuple[Path, str]:
        """The root of the project that keeps a note, or that forgot it, and its id there. Any other is the root's."""
        try:
            note = self.named(written)
        except BadInputError:
            if meant := [here for (_, theirs), here in self._other_ids.items() if theirs == bare_id(written)]:
                raise BadInputError(f"several repositories have that id; here it is {' or '.join(meant)}") from None
            name = bare_id(written)
            stores = {self._root: self._own, **self._others}
            return next((folder for folder, store in stores.items() if _forgot(store, name)), self._root), name
        theirs = next((key[1] for key, here in self._other_ids.items() if here == note.id), note.id)
        return Path(os.path.normpath(self._root / note.home)), theirs

    def _take_in(self, db: apsw.Connection, others: Mapping[Path, MemoryStore]) -> None:
        root, top, wanted = self._root, checkout_of(self._root), []
        seen = {(top, name) for (name,) in db.execute("SELECT id FROM notes")}
        for number, (folder, store) in enumerate(others.items(), 1):
            home, checkout = respell(".", folder, root), checkout_of(folder)
            for row in store.rows():
                if (checkout, row["id"]) in seen:  # the folders of one checkout share its journal
                    continue
                note = view.note_of([row[name] for name in view.COLUMNS.split(", ")])
                cites = view.respelt(note.cites, folder, root)
                is_general = not cites and note.kind not in (LESSON, "observation") and not holds_home(folder)
                if not is_outside(home) or is_general or any(one.is_own and not is_outside(one.path) for one in cites):
                    row |= {key: row[key] and f"{row[key]} {home}" for key in _DIGESTS if checkout != top}
                    row |= {"seq": number * _SEQS_EACH + note.seq, "home": home}
                    seen.add((checkout, note.id))
                    wanted.append((folder, row, note.record, cites))
        uses = Counter(name for _, name in seen)
        self._other_ids = {
            (folder, row["id"]): row["id"][0] + hashlib.sha256(f"{row['home']} {row['id']}".encode()).hexdigest()[:10]
            for folder, row, _, _ in wanted
            if uses[row["id"]] > 1
        }
        for folder, row, record, cites in wanted:
            row |= {key: self.id_here(folder, row[key]) for key in ("id", "superseded", "merged")}
            view.add_row(db, row, record.model_copy(update={"id": row["id"]} | ({"cites": cites} if cites else {})))


def _forgot(store: MemoryStore, name: str) -> bool:
    with suppress(RefusedError, OSError):
        return any(entry.key.startswith(name) for entry in store.journal.read(Forgotten))
    return False
