"""Where the project's memory enters a handoff."""

from collections.abc import Sequence
from contextlib import closing, suppress
from functools import lru_cache, reduce
from pathlib import Path

import numpy as np

from ..layers.handoff.records import Brief, HandoffMemories
from ..layers.memory.citations import CitationCache, CitationChecker
from ..layers.memory.for_handoff import invariants, relevant
from ..layers.memory.store import MemoryStore
from ..layers.night.log import update_log
from ..layers.perimeter.admission import Perimeter
from ..layers.perimeter.admitted import read_admitted
from ..layers.perimeter.safe_lines import cleaned
from ..layers.reply import PROJECT
from ..layers.visible_files import VisibleFiles
from ..vaults.errors import RefusedError
from ..vaults.index.locations import index_file
from ..vaults.journal.store import Journal
from ..vaults.settings import load_settings, settings_stamp
from .context import RequestContext
from .project import Project


def recalled_for(context: RequestContext, brief: Brief) -> HandoffMemories:
    """Invariants join the constraints of every handoff, and other memories join an automatic one.

    It is asked each time that a handoff is written or resumed, unless that is `--public`. What does not fit is dropped.
    """
    store = synced(context.project)
    if store is None:
        return HandoffMemories()
    citation_checker = citation_checker_for(context)
    about = " ".join([brief.goal, *brief.next_actions])
    others = relevant(store, citation_checker, context.project.root, about) if brief.automatic else []
    return HandoffMemories(
        invariants=tuple(cleaned(note.text) for note in invariants(store, citation_checker)),
        memories=tuple(cleaned(f"{note.kind}: {note.text}") for note in others),
    )


class _Kept:
    """What outlives a request."""

    def __init__(self, home: Path, root: Path) -> None:
        self.store = MemoryStore(Journal(home, root))
        self.looks: CitationCache = {}
        self.announced = False

    def close(self) -> None:
        self.store.close()


def store_of(project: Project) -> MemoryStore:
    """Not yet in step with the journal."""
    store = project.kept(_Kept).store
    store.journal = project.kept(Journal)
    return store


def synced(project: Project) -> MemoryStore | None:
    """None while there are no notes. Once there are, the daemon's clock learns where the project is."""
    store, kept = store_of(project), project.kept(_Kept)
    if not store.sync():
        kept.announced = False
        return None
    if not kept.announced:
        update_log(store.journal, project.root)
        kept.announced = True
    return store


def current(project: Project) -> MemoryStore:
    """In step with the journal, and perhaps empty."""
    return synced(project) or store_of(project)


def visible_files_of(context: RequestContext, folder: Path) -> VisibleFiles:
    return VisibleFiles(_perimeter(folder, settings_stamp(folder), context.pool.home), context.pool.workers)


def citation_checker_for(context: RequestContext, *, swept: bool = False) -> CitationChecker:
    """For one request. It never starts a first index. `swept` says that the request has just brought it up to date."""
    project = context.project
    folders = {PROJECT: project.root} | {each.name: each.folder for each in project.attached() if each.folder.is_dir()}
    visible_by_vault = {name: visible_files_of(context, folder) for name, folder in folders.items()}

    def holders(vault: str, clues: Sequence[str]) -> list[str]:
        nonlocal swept
        if not swept and not all(_is_indexed(context, folder) for folder in folders.values()):
            return _read_for(visible_by_vault[vault].perimeter, clues)
        if not swept:
            context.catch_up()
            swept = True
        with project.searching() as searcher:
            corpus = searcher.corpus
            holding = [np.unique(corpus.file_of[searcher.lexicon.postings(clue).positions]) for clue in clues]
            files = [corpus.files[number] for number in (reduce(np.intersect1d, holding) if holding else ())]
        return [file.path for file in files if file.source.name == vault]

    return CitationChecker(visible_by_vault, holders, project.kept(_Kept).looks)


@lru_cache(maxsize=32)
def _perimeter(folder: Path, _settings_stamp: object, _home: Path) -> Perimeter:
    return Perimeter(folder, load_settings(folder))


def _is_indexed(context: RequestContext, folder: Path) -> bool:
    if not index_file(context.pool.home, folder).exists():
        return False
    with closing(context.pool.vault(folder).reader()) as reader:
        return bool(reader.meta()["complete"])


def _read_for(perimeter: Perimeter, clues: Sequence[str]) -> list[str]:
    """Without an index. A term is a word's stem, whose last letter the word itself may lack."""
    starts = [clue[:-1].encode() for clue in clues if clue.isascii()]
    found = []
    with suppress(RefusedError):  # a tree too large to go through
        for path, admitted in perimeter.scan().admitted.items():
            with suppress(OSError):
                data = read_admitted(perimeter.root, admitted).lower().replace(b"_", b"")
                found += [path] * all(start in data for start in starts)
    return found
