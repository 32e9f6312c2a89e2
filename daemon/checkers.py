"""Builds what one request needs to check receipts and citations, and to work on handoffs.

Receipts and handoffs are imported where they are used, so that a query which meets a memory does not load them.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..layers.git.repositories import respell
from ..layers.indexing.visible_files import VisibleFiles
from ..layers.memory.staleness import CitationChecker
from ..layers.perimeter.admission import Perimeter
from ..layers.perimeter.admitted import read_admitted
from ..layers.reply import PROJECT
from ..vaults.errors import RefusedError
from ..vaults.journal.store import Journal
from ..vaults.settings import Settings, TierSettings, load_settings, settings_stamp
from .actions import RequestContext

if TYPE_CHECKING:
    from ..layers.handoff.current import HandoffProject
    from ..layers.handoff.records import Brief, HandoffMemories
    from ..layers.receipts.check import Finding, ReceiptChecker


def receipt_checker_for(context: RequestContext, *, public: bool = False, blind: bool = False) -> "ReceiptChecker":
    """Makes the checker of receipts for one request.

    It needs no index, and starts none. A `blind` one reads no settings, and opens no file.
    """
    from ..layers.receipts.check import ReceiptChecker

    root = context.project.root
    settings = Settings(tiers=TierSettings(default="do_not_extract")) if blind else load_settings(root)
    visible = VisibleFiles(
        Perimeter(root, settings), context.pool.workers, public=public, parsed=context.project.parse_cache
    )
    return ReceiptChecker(visible, context.project.journal, partial(_check_review, context))


def worktree_checker_for(context: RequestContext, root: Path) -> "ReceiptChecker":
    """Makes a checker for any worktree of the project's repository, under that one's settings. It knows no reviews."""
    from ..layers.receipts.check import ReceiptChecker

    project = context.project
    visible = VisibleFiles(Perimeter(root, load_settings(root)), context.pool.workers, parsed=project.parse_cache)
    return ReceiptChecker(visible, project.journal if root == project.root else Journal(context.pool.home, root))


def _check_review(context: RequestContext, checker: "ReceiptChecker", review_id: str) -> "Finding":
    from ..layers.review.workflow import check_review_receipt

    return check_review_receipt(partial(worktree_checker_for, context), checker, review_id)


def recalled_for(context: RequestContext, brief: "Brief") -> "HandoffMemories":
    """The memories that a handoff carries.

    It is asked each time that a handoff is written or resumed, unless that is `--public`. What does not fit is dropped.
    """
    from ..layers.git.branches import changed_lines
    from ..layers.handoff.memories import memories_for
    from ..layers.handoff.records import HandoffMemories

    store, root = context.project.memories.synced(), context.project.root
    if store is None:
        return HandoffMemories()
    return memories_for(store, citation_checker_for(context), root, brief, changed_lines(root))


def visible_files_of(context: RequestContext, folder: Path) -> VisibleFiles:
    """The files of a vault's folder, as its tiers let a reply show them."""
    return VisibleFiles(_cached_perimeter(folder, settings_stamp(folder), context.pool.home), context.pool.workers)


def citation_checker_for(context: RequestContext, *, is_query: bool = False) -> CitationChecker:
    """Makes the checker of memories' citations for one request.

    It never starts a first index. A query has just brought that up to date, and in the daemon it waits for no git.
    """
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
            files_by_term = [np.unique(corpus.file_of[searcher.lexicon.postings(clue).positions]) for clue in clues]
            files = [
                corpus.files[number] for number in (reduce(np.intersect1d, files_by_term) if files_by_term else ())
            ]
        return [file.path for file in files if file.source.name == vault]

    later = project.background.run if is_query and context.pool.resident else None
    return CitationChecker(visible_by_vault, files_with_terms, project.memories.citation_cache, later)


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


def handoff_project_for(context: RequestContext) -> "HandoffProject":
    """Gives the handoff layer what it needs of a request's project."""
    from ..layers.handoff.current import HandoffProject

    return HandoffProject(
        root=context.project.root,
        state_home=context.pool.home,
        journal=context.project.journal,
        make_checker=partial(receipt_checker_for, context),
        recall_memories=partial(recalled_for, context),
        neighbours=lambda: [
            replace(handoff_project_for(context.at(each.root)), way=respell(".", each.root, context.project.root))
            for each in context.project.neighbours(worktrees=True)
        ],
    )
