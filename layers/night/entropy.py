"""Asks the syntax tree what a thread did: the entropy of node types in the files that it changed, before and after.

It shows that structure changed, not that it improved, so it decides nothing.
"""

import math
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from ...vaults.git import GitError, ask_git
from ...vaults.limits import MAX_FILE_BYTES
from ..parsing.languages import language_of
from ..perimeter.admitted import Admitted, read_admitted
from ..repositories import changed_files, fields_of, read_versions
from ..tiers import Tier
from ..visible_files import VisibleFiles
from .node_types import count_node_types

MAX_FILES = 200
_FILES_AT_ONCE = 10


class Entropy(BaseModel):
    """The entropy of a thread's changed files, before and after."""

    files: int
    left_out: int
    """Changed files past the limit."""
    before: float
    after: float
    """In bits."""


def entropy_of(counts: Iterable[int]) -> float:
    """The Shannon entropy of these counts, in bits."""
    counts = list(counts)
    total = sum(counts)
    return round(sum(count / total * math.log2(total / count) for count in counts), 4)


def change_in_entropy(visible: VisibleFiles, base: str, tip: str | None) -> Entropy | None:
    """Measures the files that changed from the commit `base` to the commit `tip`, or else to the working tree.

    None if git cannot read them, as in a partial clone.
    """
    try:
        return _measure(visible, base, tip)
    except GitError:
        return None


def _measure(visible: VisibleFiles, base: str, tip: str | None) -> Entropy:
    root = visible.root
    options = "--name-only", "--relative", "--no-renames", "-z"
    listed = fields_of(ask_git(root, "diff", *options, base, tip, "--")) if tip else changed_files(root, base)
    changed = sorted(path for path in listed if language_of(path))
    changed = [path for path in changed if visible.tier_by_name(path) <= Tier.SEMI_PRIVATE]
    paths = changed[:MAX_FILES]
    before: Counter[str] = Counter()
    after: Counter[str] = Counter()
    for first in range(0, len(paths), _FILES_AT_ONCE):
        batch = paths[first : first + _FILES_AT_ONCE]
        before += _node_types(visible, batch, _read_committed(root, base, batch))
        sources = _read_committed(root, tip, batch) if tip else [_read_from_disk(visible, path) for path in batch]
        after += _node_types(visible, batch, sources)
    return Entropy(
        files=len(paths),
        left_out=len(changed) - len(paths),
        before=entropy_of(before.values()),
        after=entropy_of(after.values()),
    )


def _node_types(visible: VisibleFiles, paths: list[str], sources: list[bytes]) -> Counter[str]:
    pairs = zip(paths, sources, strict=True)
    jobs = [(language_of(path) or "", source) for path, source in pairs if 0 < len(source) <= MAX_FILE_BYTES]
    return sum(filter(None, visible.workers.run(count_node_types, jobs) if jobs else ()), Counter[str]())


def _read_committed(root: Path, commit: str, paths: list[str]) -> list[bytes]:
    """The files' contents in a commit. Empty for a file that it does not have."""
    return [data or b"" for data in read_versions(root, [(commit, path) for path in paths])]


def _read_from_disk(visible: VisibleFiles, path: str) -> bytes:
    admitted = visible.perimeter.admit(path)
    try:
        return read_admitted(visible.root, admitted) if isinstance(admitted, Admitted) else b""
    except OSError:
        return b""
