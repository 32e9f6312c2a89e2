"""Builds what one request needs to check receipts and citations against a project's files."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, reduce
from pathlib import Path

import numpy as np

from ..layers.handoff.records import Brief, HandoffMemories
from ..layers.memory.citations import CitationChecker
from ..layers.memory.for_handoff import invariants, relevant
from ..layers.perimeter.admission import Perimeter
from ..layers.perimeter.admitted import read_admitted
from ..layers.perimeter.safe_lines import cleaned
from ..layers.receipts.check import ReceiptChecker
from ..layers.reply import PROJECT
from ..layers.visible_files import VisibleFiles
from ..vaults.errors import RefusedError
from ..vaults.settings import Settings, TierSettings, load_settings, settings_stamp
from .context import RequestContext


def receipt_checker_for(context: RequestContext, *, public: bool = False, blind: bool = False) -> ReceiptChecker:
    """For one request. It needs no index, and starts none. A `blind` one reads no settings, and opens no file."""
    root = context.project.root
    settings = Settings(tiers=TierSettings(default="do_not_extract")) if blind else load_settings(root)
    visible = VisibleFiles(
        Perimeter(root, settings), context.pool.workers, public=public, parsed=context.project.parse_cache
    )
    return ReceiptChecker(visible, context.project.journal)


def recalled_for(context: RequestContext, brief: Brief) -> HandoffMemories:
    """Invariants join the constraints of every handoff, and other memories join an automatic one.

    It is asked each time that a handoff is written or resumed, unless that is `--public`. What does not fit is dropped.
    """
    store = context.project.memories.synced()
    if store is None:
        return HandoffMemories()
    citation_checker = citation_checker_for(context)
    about = " ".join([brief.goal, *brief.next_actions])
    others = relevant(store, citation_checker, context.project.root, about) if brief.automatic else []
    return HandoffMemories(
        invariants=tuple(cleaned(note.text) for note in invariants(store, citation_checker)),
        memories=tuple(cleaned(f"{note.kind}: {note.text}") for note in others),
    )


def visible_files_of(context: RequestContext, folder: Path) -> VisibleFiles:
    return VisibleFiles(_perimeter(folder, settings_stamp(folder), context.pool.home), context.pool.workers)


def citation_checker_for(context: RequestContext, *, swept: bool = False) -> CitationChecker:
    """For one request. It never starts a first index. `swept` says that the request has just brought it up to date."""
    project = context.project
    folders = {PROJECT: project.root} | {each.name: each.folder for each in project.attached() if each.folder.is_dir()}
    visible_by_vault = {name: visible_files_of(context, folder) for name, folder in folders.items()}

    def holders(vault: str, clues: Sequence[str]) -> list[str]:
        nonlocal swept
        if not swept and not project.is_indexed():
            return _read_for(visible_by_vault[vault].perimeter, clues)
        if not swept:
            context.catch_up()
            swept = True
        with project.searching() as searcher:
            corpus = searcher.corpus
            holding = [np.unique(corpus.file_of[searcher.lexicon.postings(clue).positions]) for clue in clues]
            files = [corpus.files[number] for number in (reduce(np.intersect1d, holding) if holding else ())]
        return [file.path for file in files if file.source.name == vault]

    return CitationChecker(visible_by_vault, holders, project.memories.citation_cache)


@lru_cache(maxsize=32)
def _perimeter(folder: Path, _settings_stamp: object, _home: Path) -> Perimeter:
    return Perimeter(folder, load_settings(folder))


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
