"""The files that agents read most, as far as a report may name them, and what their ridges cost."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ..ridges.file import fold_outline
from ..transcripts.tally import Reads, Tally
from ..visible_files import VisibleFiles
from .figures import FileReads, ReadFigures
from .privacy import may_name

LISTED_FILES = 10
_MOST_TRIED = 300
_OPENED_AT_ONCE = 15


def name_in(root: Path, path: str) -> str:
    """The name under which a read file is counted: relative to the root, through any link; absolute outside it."""
    real = Path(os.path.realpath(root / path.replace("\0", " ")))
    name = real.relative_to(root).as_posix() if real.is_relative_to(root) else str(real)
    return name.encode("utf-8", "replace").decode()


def read_figures(tally: Tally, visible: VisibleFiles) -> ReadFigures:
    """The largest and the most repeated reads, of the files that may be named."""
    unnamed: set[str] = set()

    def allowed_by_name(ranked: Iterator[Reads]) -> Iterator[Reads]:
        for each in ranked:
            if os.path.isabs(each.path) or visible.tier_by_name(each.path) > visible.ceiling:
                unnamed.add(each.path)
            else:
                yield each

    def nameable(ranked: Iterator[Reads]) -> Iterator[FileReads]:
        candidates = islice(allowed_by_name(ranked), _MOST_TRIED)
        while batch := list(islice(candidates, _OPENED_AT_ONCE)):
            visible.prepare(each.path for each in batch)
            for each in batch:
                if may_name(visible, each.path):
                    yield _with_ridge(each, tally, visible)
                else:
                    unnamed.add(each.path)

    largest = list(islice(nameable(tally.largest_reads()), LISTED_FILES))
    repeated = list(islice(nameable(tally.repeated_reads()), LISTED_FILES))
    reads, tokens = tally.all_reads()
    return ReadFigures(reads=reads, tokens=tokens, largest=largest, repeated=repeated, unnamed=len(unnamed))


def _with_ridge(reads: Reads, tally: Tally, visible: VisibleFiles) -> FileReads:
    document = visible.view(reads.path).document
    if document is None or not document.outline.symbols:
        return FileReads(**reads._asdict(), as_ridges=reads.tokens)
    ridge = fold_outline(document.outline, document.text).tokens
    return FileReads(**reads._asdict(), ridge=ridge, as_ridges=tally.tokens_if_capped(reads.path, ridge))
