"""What an action's handler is given beside its request, and what it builds from that to look at the project.

Every request imports this module and few need a checker, so each is imported where it is built.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING

from ..layers.indexing.reindex import Progress
from ..layers.perimeter.admission import Perimeter
from ..layers.perimeter.admitted import read_admitted
from ..layers.reply import PROJECT
from ..vaults.errors import RefusedError
from ..vaults.journal.store import Journal
from ..vaults.settings import Settings, TierSettings, load_settings, settings_stamp
from .project import IndexState, Project
from .vault_pool import VaultPool

if TYPE_CHECKING:
    from ..layers.handoff.current import HandoffProject
    from ..layers.handoff.records import Brief, HandoffMemories
    from ..layers.indexing.visible_files import VisibleFiles
    from ..layers.memory.staleness import CitationChecker
    from ..layers.receipts.check import Finding, ReceiptChecker


@dataclass(frozen=True, slots=True)
class RequestContext:
    """What a handler works with: the project, the shared vaults, and how long the asker will wait."""

    project: Project
    pool: VaultPool
    progress: Progress | None
    patience: float | None = None
    try_channels: Callable[[], dict[str, str]] | None = None
    """For G6: maps each channel to why it gave no answer, or to "" if it gave one."""

    def at(self, folder: Path) -> RequestContext:
        """The same request, in the project that is in a folder inside or around this one."""
        return replace(self, project=self.project.at(folder))

    def refresh(self, *, sweep: bool = True, thorough: bool = False, early: bool = False) -> IndexState:
        """Brings the project's indexes up to date, for as long as the asker will wait."""
        return self.project.refresh(
            sweep=sweep, progress=self.progress, patience=self.patience, thorough=thorough, early=early
        )


def visible_files_of(context: RequestContext, folder: Path) -> VisibleFiles:
    """The files of a vault's folder, as its tiers let a reply show them."""
    from ..layers.indexing.visible_files import VisibleFiles

    home = context.pool.home
    return VisibleFiles(_cached_perimeter(folder, settings_stamp(folder), home), context.pool.workers, home=home)


def citation_checker_for(context: RequestContext, *, is_query: bool = False) -> CitationChecker:
    """Makes the checker of memories' citations for one request.

    It never starts a first index. A query has just brought that up to date, and in the daemon it waits for no git.
    """
    import numpy as np

    from ..layers.memory.staleness import CitationChecker

    project, swept = context.project, is_query
    folders = {PROJECT: project.root} | {each.name: each.folder for each in project.attached() if each.folder.is_dir()}
    visible_by_vault = {name: visible_files_of(context, folder) for name, folder in folders.items()}

    def files_with_terms(vault: str, clues: Sequence[str]) -> list[str]:
        nonlocal swept
        if not swept and not project.is_indexed():
            return _scan_for_terms(visible_by_vault[vault].perimeter, clues)
        if not swept:
            context.refresh()
            swept = True
        with project.searching() as searcher:
            corpus = searcher.corpus
            files_by_term = [np.unique(corpus.file_of[corpus.lexicon.postings(clue).positions]) for clue in clues]
            files = [
                corpus.files[number] for number in (reduce(np.intersect1d, files_by_term) if files_by_term else ())
            ]
        return [file.path for file in files if file.source.name == vault]

    later = project.background.run if is_query and context.pool.resident else None
    return CitationChecker(visible_by_vault, files_with_terms, project.memories.citation_cache, later)


def receipt_checker_for(context: RequestContext, *, public: bool = False, blind: bool = False) -> ReceiptChecker:
    """Makes the checker of receipts for one request. A `blind` one reads no settings, and opens no file."""
    from ..layers.receipts.check import ReceiptChecker

    settings = Settings(tiers=TierSettings(default="do_not_extract")) if blind else None
    visible = _files_in(context, context.project.root, settings, public=public)
    return ReceiptChecker(visible, context.project.journal, partial(_check_review, context))


def worktree_checker_for(context: RequestContext, root: Path) -> ReceiptChecker:
    """Makes a checker for any worktree of the project's repository, under that one's settings. It knows no reviews."""
    from ..layers.receipts.check import ReceiptChecker

    journal = context.project.journal if root == context.project.root else Journal(context.pool.home, root)
    return ReceiptChecker(_files_in(context, root), journal)


def files_by_worktree(context: RequestContext) -> Callable[[Path], VisibleFiles]:
    """Gives the files of any worktree of the project's repository, each of which the request reads once."""
    return cache(partial(_files_in, context))


def handoff_project_for(context: RequestContext) -> HandoffProject:
    """Gives the handoff layer what it needs of a request's project."""
    from ..layers.git.repositories import respell
    from ..layers.handoff.current import HandoffProject

    return HandoffProject(
        root=context.project.root,
        state_home=context.pool.home,
        journal=context.project.journal,
        make_checker=partial(receipt_checker_for, context),
        recall_memories=partial(_memories_for, context),
        neighbours=lambda: [
            replace(handoff_project_for(context.at(each.root)), way=respell(".", each.root, context.project.root))
            for each in context.project.neighbours(worktrees=True)
        ],
    )


@lru_cache(maxsize=32)
def _cached_perimeter(folder: Path, _settings_stamp: object, _home: Path) -> Perimeter:
    return Perimeter(folder, load_settings(folder))


def _scan_for_terms(perimeter: Perimeter, clues: Sequence[str]) -> list[str]:
    """The files that may have all these terms, found by reading every file.

    A term is a word's stem, whose last letter the word itself may lack.
    """
    starts = [clue[:-1].encode() for clue in clues if clue.isascii()]
    found = []
    with suppress(RefusedError):  # a tree too large to go through
        for path, admitted in perimeter.scan().admitted.items():
            with suppress(OSError):
                data = read_admitted(perimeter.root, admitted).lower().replace(b"_", b"")
                if all(start in data for start in starts):
                    found.append(path)
    return found


def _files_in(
    context: RequestContext, root: Path, settings: Settings | None = None, *, public: bool = False
) -> VisibleFiles:
    from ..layers.indexing.visible_files import VisibleFiles

    perimeter = Perimeter(root, settings or load_settings(root))
    return VisibleFiles(
        perimeter, context.pool.workers, public=public, parsed=context.project.parse_cache, home=context.pool.home
    )


def _check_review(context: RequestContext, checker: ReceiptChecker, review_id: str) -> Finding:
    from ..layers.review.workflow import check_review_receipt

    return check_review_receipt(partial(worktree_checker_for, context), checker, review_id)


def _memories_for(context: RequestContext, brief: Brief) -> HandoffMemories:
    from ..layers.handoff.memories import memories_for
    from ..layers.handoff.records import HandoffMemories

    store = context.project.memories.synced()
    if store is None:
        return HandoffMemories()
    return memories_for(store, citation_checker_for(context), brief)
