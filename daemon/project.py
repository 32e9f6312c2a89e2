"""A project: its own vault, those attached to it, its neighbours, and what is held in memory to search them.

Neighbours are the projects inside and around it that know something of its files: clones, submodules and outer folders.
They are found from the disk alone. An ordinary project has none, and pays a look at a few stamps for knowing so.
"""

import logging
import os
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ..layers.indexing.reindex import Progress
from ..layers.indexing.vault import Vault
from ..layers.perimeter.admission import Perimeter
from ..layers.perimeter.file_list import folders_above
from ..layers.reply import PROJECT
from ..layers.text.decoding import storable
from ..layers.text.display import one_line
from ..vaults.errors import BadInputError, RidgelineError, describe_fault
from ..vaults.home import SHARED_MEMORIES
from ..vaults.journal.location import find_folder, places_below
from ..vaults.journal.store import Journal
from ..vaults.registry import CONVERSATIONS, HISTORY, Attachment, attachments, follow_move, registry_file
from ..vaults.roots import checkout_of, common_git_folder, file_stamp, git_folder_of, holds_home, top_level
from ..vaults.settings import load_settings, settings_stamp
from ..vaults.tiers import is_shown
from ..vaults.usage import UsageCounter
from .freshness.refresher import IndexRefresher
from .vault_pool import VaultPool

if TYPE_CHECKING:
    from ..layers.history.hints import ProjectHistory
    from ..layers.indexing.workers import ParseCache
    from ..layers.retrieval.corpus import File
    from ..layers.retrieval.ranking import Searcher
    from .conversations import Conversations
    from .memories import ProjectMemories


MEMORY = "memory"
"""The vault that has no folder."""

_Part = TypeVar("_Part")
_log = logging.getLogger("ridgeline")

_SUBMODULE = re.compile(rb'^\s*path\s*=\s*"?([^"\r\n\0]+?)"?\s*$', re.MULTILINE)
_PLAIN_LEVELS, _MOST_ENTRIES, _MOST_FOLDERS = 3, 1000, 300
_TRUSTED_SECONDS = 10
"""A clone that comes deep in the tree changes no stamp."""


class NamedVault(NamedTuple):
    """A vault under the name that one project gives it."""

    name: str
    vault: Vault
    dream: bool
    refresher: IndexRefresher


class IndexState(NamedTuple):
    """A project's vaults as one request sees them, after their indexes were brought up to date."""

    members: list[NamedVault]
    partial: bool = False
    """An index is still being built."""
    missing_vaults: tuple[str, ...] = ()
    """The names of the attached vaults whose folders are gone."""


class Project:
    """Everything that the service holds for one project. Sweeps may run in any thread; searches take turns."""

    def __init__(self, root: Path, pool: VaultPool) -> None:
        self.root = root
        self._pool = pool
        self._lock = threading.RLock()
        follow_move(pool.home, root)
        self._registry = registry_file(pool.home)
        self._attached: tuple[object, list[Attachment]] | None = None
        self._searcher: Searcher | None = None
        self._searched_vaults: list[NamedVault] = []
        self._was_searched = False
        self.was_hooked = False
        """Whether a hook has come since it was opened."""
        self.journal = Journal(pool.home, root)
        self.usage = UsageCounter(pool.home, root)
        self.background = _BackgroundJobs()
        self._parts: dict[Callable[..., Any], Any] = {}
        """What only some requests need, by its class. Each is imported and made on first use, and has a `close`."""
        self._parts_lock = threading.Lock()
        self.around = Neighbours(pool.home, root)
        self._nearby: dict[Path, Project] = {}

    @property
    def memories(self) -> "ProjectMemories":
        """The project's memories."""
        from .memories import ProjectMemories

        return self._part(
            ProjectMemories, self.journal, lambda: {each.root: each.memories.store for each in self.neighbours()}
        )

    @property
    def history(self) -> "ProjectHistory":
        """Its open index of commits."""
        from ..layers.history.hints import ProjectHistory

        return self._part(ProjectHistory, self._pool.resident)

    @property
    def conversations(self) -> "Conversations":
        """What its live conversations have been shown."""
        from .conversations import Conversations

        return self._part(Conversations, self._pool.home, self.root)

    @property
    def parse_cache(self) -> "ParseCache":
        """The files that were parsed to check receipts."""
        from ..layers.indexing.workers import ParseCache

        return self._part(ParseCache)

    def may_have_memories(self) -> bool:
        """Whether it or a neighbour has a journal or shared memories. Without any, their imports are spared."""
        return self.around.has_memories(self.root) or bool(self.neighbours())

    def neighbours(self, *, worktrees: bool = False) -> list["Project"]:
        """The repositories inside it and the folders around it that have memories. None if the tiers are unknown."""
        with suppress(BadInputError):
            return list(map(self.at, self.around.folders(worktrees=worktrees)))
        return []

    def at(self, folder: Path) -> "Project":
        """The project in this folder or in one that is inside or around it. It is closed with this one."""
        with self._parts_lock:
            if folder != self.root and folder not in self._nearby:
                self._nearby[folder] = Project(folder, self._pool)
                self._nearby[folder].journal.clock = self.journal.clock
            return self._nearby.get(folder, self)

    def close(self) -> None:
        """Finishes the background jobs, then lets go of what they use. A later request opens it all again."""
        self.background.finish()
        with self._parts_lock:
            parts = [*self._parts.values(), *self._nearby.values()]
        for part in parts:
            part.close()
        self.usage.close()
        self.journal.close()
        self.unload()

    def is_indexed(self) -> bool:
        """Whether every vault has a complete index, for callers that must never start a first one."""
        folders = [self.root, *(each.folder for each in self.attached() if os.path.isdir(each.folder))]
        return all(self._pool.is_indexed(folder) for folder in folders)

    def attached(self) -> list[Attachment]:
        """The vaults attached to this project, read again when the registry changes."""
        stamp = file_stamp(self._registry)
        if self._attached is None or self._attached[0] != stamp:
            self._attached = stamp, attachments(self._pool.home, self.root)
        return self._attached[1]

    def message_vaults(self) -> list[str]:
        """The names of the vaults of commits and of conversations. A folder that is attached as one keeps the name."""
        attached = {each.name for each in self.attached()}
        return [name for name in (HISTORY, CONVERSATIONS) if name not in attached]

    def forget_attached(self) -> None:
        """Makes the next use read the registry again."""
        self._attached = None

    def members(self, names: Iterable[str] = ()) -> list[NamedVault]:
        """The project's vault, then the attached ones whose folders exist. `names` are checked against them."""
        attached = self.attached()
        known = [PROJECT, *(each.name for each in attached), MEMORY]
        for name in names:
            if name not in known and name in self.message_vaults():
                raise BadInputError(f"the vault {name} has no files; use `query --vault {name}` or `read {name}:ID`")
            if name not in known:
                known = list(dict.fromkeys([*known, HISTORY]))
                raise BadInputError(f"there is no vault called {name}; this project has: {', '.join(known)}")
        members = []
        for each in (Attachment(PROJECT, self.root), *(each for each in attached if os.path.isdir(each.folder))):
            refresher = self._pool.refresher(each.folder)
            members.append(NamedVault(each.name, refresher.vault, each.dream, refresher))
        return members

    def refresh(
        self,
        *,
        sweep: bool,
        progress: Progress | None,
        patience: float | None = None,
        thorough: bool = False,
        early: bool = False,
    ) -> IndexState:
        """Brings every vault's index up to date, within `patience` seconds. `thorough` trusts no watcher.

        With `early`, a long sweep is awaited only until source, tests and prose are in.
        """
        deadline = None if patience is None else time.monotonic() + patience
        members, partial = self.members(), False
        present = {member.name for member in members}
        for member in members:
            seconds_left = None if deadline is None else max(0, deadline - time.monotonic())
            if not member.refresher.catch_up(
                sweep=sweep, thorough=thorough, patience=seconds_left, progress=progress, early=early
            ):
                partial = True
        return IndexState(members, partial, tuple(each.name for each in self.attached() if each.name not in present))

    @contextmanager
    def searching(self, members: list[NamedVault] | None = None) -> Iterator["Searcher"]:
        """Yields a searcher over the indexes as they are now. They do not change for it until the block ends."""
        with self._lock, ExitStack() as transactions:
            searcher = self._load(members or self.members())
            for source in searcher.corpus.sources:
                transactions.enter_context(source.reader.frozen())
            try:
                searcher.corpus.refresh()
            except BaseException:  # half loaded
                self._searcher = None
                raise
            self._was_searched = True
            yield searcher

    def outdated(self, members: list[NamedVault], files: Iterable["File"]) -> set[tuple[str, str]]:
        """Those of `files` that no longer match the disk, each as its vault and path. They are indexed again.

        A file that keeps changing still matches if it has only grown. No other search waits for any of this.
        """
        by_vault = defaultdict(list)
        for file in files:
            by_vault[file.source.name].append(file.stored)
        found = set()
        for name, vault, _, refresher in members:
            if stored := by_vault[name]:
                held = refresher.busy.held()
                suspects = [file for file in stored if file.path not in held or not vault.has_only_grown(file)]
                found.update((name, path) for path in vault.recheck(suspects))
        return found

    def held_back(self) -> set[tuple[str, str]]:
        """The files that keep changing, each as its vault and path."""
        return {(member.name, path) for member in self.members() for path in member.refresher.busy.held()}

    def index_unreported_edits(self) -> bool:
        """Indexes the files that changed without an event, as through a new hard link. Says if there were any."""
        with self.searching() as searcher:
            stored = {
                source.name: [file.stored for file in source.files.values()] for source in searcher.corpus.sources
            }
        found = False
        for name, vault, _, refresher in self.members():
            if refresher.is_watching:
                paths = {file.path for file in vault.restamped(stored.get(name, ()))} - refresher.busy.held()
                found |= bool(paths and refresher.reindex(sorted(paths)))
        return found

    def notices(self) -> list[str]:
        """Remarks for a person on the settings and on where the indexes are."""
        found = []
        for member in self.members():
            found += map(one_line, [*member.vault.settings.notices, *member.vault.perimeter.notices()])
            if member.vault.temporary:
                found.append(f"{self._pool.home} cannot be written, so the index is temporary; see RIDGELINE_HOME")
        return list(dict.fromkeys(found))

    def repair(self) -> None:
        """Empties the damaged indexes; all of them, if SQLite sees no damage where we did."""
        with self._lock:
            self.unload()
            vaults = [member.vault for member in self.members()]
            were_damaged = [vault.repair() for vault in vaults]
            if not any(were_damaged):
                for vault in vaults:
                    vault.repair(regardless=True)

    def trim(self) -> None:
        """Frees what was worked out for past questions, and keeps the index loaded."""
        with self._lock:
            if self._searcher and self._was_searched:
                self._searcher.corpus.forget_derived()
            self._was_searched = False

    def unload(self) -> bool:
        """Frees what was loaded for searching, and says whether anything was. The next search loads it again."""
        with self._lock:
            loaded, self._searcher = self._searcher, None
            for source in loaded.corpus.sources if loaded else ():
                source.reader.close()
            return loaded is not None

    def _part(self, kind: Callable[..., _Part], *arguments: object) -> _Part:
        with self._parts_lock:
            if kind not in self._parts:
                self._parts[kind] = kind(*arguments)
            return self._parts[kind]

    def _load(self, members: list[NamedVault]) -> "Searcher":
        if self._searcher is None or self._searched_vaults != members:
            from ..layers.retrieval.corpus import Corpus, Source  # these load numpy, which only searching needs
            from ..layers.retrieval.ranking import Searcher

            self.unload()
            sources = [
                Source(each.name, each.vault.reader(), each.dream, _inner_folders(each, members)) for each in members
            ]
            self._searcher, self._searched_vaults = Searcher(Corpus(sources)), members
        return self._searcher


class Neighbours:
    """Finds one project's neighbours, and keeps what it found while nothing says otherwise."""

    def __init__(self, home: Path, root: Path) -> None:
        self._home, self._root = home, root
        self._found: tuple[object, float, list[Path]] = None, 0, []
        self._rules: tuple[object, Perimeter] | None = None

    def folders(self, *, worktrees: bool = False) -> list[Path]:
        """The roots of those that have a journal or shared memories: the inner ones, then the outer, nearest first.

        A worktree whose main checkout is among them has the same memories, so it comes only with `worktrees`.
        """
        root, (known, until, found) = self._root, self._found
        stamps = file_stamp(self._home / "journals"), file_stamp(root)
        if stamps != known or time.monotonic() > until:
            inner = () if holds_home(root) else {*_checkouts_in(root), *places_below(self._home, root)}
            found = list(filter(self._is_no_twin, [*sorted(inner), *filter(self.has_memories, root.parents)]))
            self._found = stamps, time.monotonic() + _TRUSTED_SECONDS, found
        found = [each for each in found if self.has_memories(each) and self.is_open(each)]
        records = {each: git_folder_of(checkout_of(each)) for each in found}
        mains = set(filter(None, records.values()))
        return [each for each in found if worktrees or common_git_folder(each) not in mains - {records[each]}]

    def holds_checkouts(self) -> bool:
        """Whether there is a clone or a submodule inside, with memories or without."""
        return not holds_home(self._root) and any(_checkouts_in(self._root))

    def has_memories(self, folder: Path) -> bool:
        """Whether a folder has a journal or shared memories."""
        with suppress(RidgelineError, OSError):  # whoever reads the memories meets the same error
            return os.path.isdir(folder / SHARED_MEMORIES) or bool(
                os.path.isdir(folder) and find_folder(self._home, folder)
            )
        return True

    def is_open(self, folder: Path) -> bool:
        """Whether a folder is neither left out of the project nor private, and is reached through no link."""
        if not folder.is_relative_to(self._root) or folder == self._root:
            return True
        stamp, path = settings_stamp(self._root), f"{folder.relative_to(self._root).as_posix()}/*"
        if self._rules is None or self._rules[0] != stamp:
            self._rules = stamp, Perimeter(self._root, load_settings(self._root))
        perimeter = self._rules[1]
        is_in = path == storable(path) and all(map(perimeter.may_enter, folders_above(path)))
        return is_in and is_shown(perimeter.tier_by_name(path))

    def _is_no_twin(self, folder: Path) -> bool:
        """Another worktree of the project's own repository knows nothing more."""
        own = common_git_folder(self._root)
        return own is None or own != common_git_folder(folder) or top_level(folder) == top_level(self._root)


class _BackgroundJobs:
    """Runs one project's background jobs, in order, in one thread."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1, "background")

    def run(self, job: Callable[..., object], *arguments: Any) -> Future[None]:
        """Queues a job. If it fails, that is logged."""
        return self._pool.submit(_logging_faults, job, *arguments)

    def finish(self) -> None:
        """Waits for the jobs that were handed in so far."""
        finishing, self._pool = self._pool, ThreadPoolExecutor(1, "background")
        finishing.shutdown()


def _inner_folders(outer: NamedVault, members: list[NamedVault]) -> tuple[str, ...]:
    """The other vaults' folders inside `outer`. A file belongs to the innermost vault, so it is found once."""
    root = outer.vault.root
    inside = (each.vault.root for each in members if each is not outer and each.vault.root.is_relative_to(root))
    return tuple(f"{folder.relative_to(root).as_posix()}/" for folder in inside)


def _logging_faults(job: Callable[..., object], *arguments: Any) -> None:
    try:
        job(*arguments)
    except Exception as error:
        _log.info("%s met %s", job.__name__, describe_fault(error))


def _checkouts_in(root: Path) -> Iterator[Path]:
    """The submodules, the clones right inside a repository, and those a few levels down a plain folder."""
    pending = [(str(root), 1 if top_level(root) else _PLAIN_LEVELS)]  # as text: making paths would cost the most
    for folder, levels in islice(pending, _MOST_FOLDERS):
        inner: list[str] = []
        with suppress(OSError), os.scandir(folder) as entries:
            inner += (each.path for each in islice(entries, _MOST_ENTRIES) if each.is_dir(follow_symlinks=False))
            if os.path.isfile(listed := f"{folder}/.gitmodules"):
                names = map(os.fsdecode, _SUBMODULE.findall(Path(listed).read_bytes()))
                inner += (str(Path(folder, name)) for name in names if name[0] != "/" and ".." not in name.split("/"))
        for each in sorted(set(inner) - {folder}):
            if os.access(f"{each}/.git", os.F_OK) and git_folder_of(Path(each)):
                yield Path(each)
                pending.append((each, 1))
            elif levels > 1 and (name := os.path.basename(each))[0] != "." and name != "node_modules":
                pending.append((each, levels - 1))
