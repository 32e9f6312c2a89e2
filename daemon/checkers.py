"""Builds what one request needs to look at a vault's files, and to check what memories cite in them."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, reduce
from pathlib import Path

import numpy as np

from ..layers.indexing.visible_files import VisibleFiles
from ..layers.memory.staleness import CitationChecker
from ..layers.perimeter.admission import Perimeter
from ..layers.perimeter.admitted import read_admitted
from ..layers.reply import PROJECT
from ..vaults.errors import RefusedError
from ..vaults.settings import load_settings, settings_stamp
from .actions import RequestContext


def visible_files_of(context: RequestContext, folder: Path) -> VisibleFiles:
    """The files of a vault's folder, as its tiers let a reply show them."""
    home = context.pool.home
    return VisibleFiles(_cached_perimeter(folder, settings_stamp(folder), home), context.pool.workers, home=home)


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
