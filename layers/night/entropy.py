"""Measures what a branch did to the syntax trees: the entropy of node types in its changed files, before and after.

It shows that structure changed, not that it improved, so it decides nothing. A parser process imports this module for
`count_node_types`, so it imports nothing heavy.
"""

import math
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...vaults.git import Git, GitError
from ...vaults.limits import MAX_FILE_BYTES, PARSE_SECONDS
from ...vaults.tiers import Tier
from ..git.repositories import changed_files, read_versions
from ..git.worktree import branch_tip
from ..parsing.grammars import parse
from ..parsing.languages import language_of
from ..perimeter.admitted import Admitted, read_admitted

if TYPE_CHECKING:
    from ..indexing.visible_files import VisibleFiles

MAX_FILES = 200
_FILES_AT_ONCE = 10


@dataclass(frozen=True)
class Entropy:
    """The entropy of a branch's changed files, before and after."""

    files: int
    left_out: int
    """Changed files past the limit."""
    before: float
    after: float
    """In bits."""


def change_in_entropy(visible: "VisibleFiles", branch: str | None, main: Git | None, since: float) -> Entropy | None:
    """Measures a `branch`, or with None the working tree of `visible`.

    It starts where that left the HEAD of the `main` worktree or, without one, at its last commit before `since`. None
    if git cannot read the files, as in a partial clone.
    """
    git = Git(visible.root, or_nothing=True)
    tip = git.commit_named("HEAD") if branch is None else branch_tip(visible.root, branch)
    if not tip:
        return None
    base = main.text("merge-base", "HEAD", tip) if main else ""
    base = base or git.text("rev-list", "-1", f"--before=@{since:.0f} +0000", tip)
    base = base or git.text("rev-list", "-1", "--max-parents=0", tip)
    try:
        return _measure(visible, base, None if branch is None else tip)
    except GitError:
        return None


def count_node_types(job: tuple[str, bytes], structure: bool) -> Counter[str]:
    """Counts the nodes in a job's source, given with its language. Punctuation and comments are not structure."""
    counts: Counter[str] = Counter()
    try:
        waiting = [parse(*job, time.monotonic() + PARSE_SECONDS).root_node] if structure else []
    except TimeoutError:
        return counts
    while waiting:
        node = waiting.pop()
        if "comment" not in node.type:
            counts[node.type] += 1
            waiting += node.named_children
    return counts


def _measure(visible: "VisibleFiles", base: str, tip: str | None) -> Entropy:
    root, options = visible.root, ("--name-only", "--relative", "--no-renames")
    listed = Git(root).fields("diff", *options, base, tip, "--") if tip else changed_files(root, base)
    changed = sorted(path for path in listed if language_of(path) and visible.tier_by_name(path) <= Tier.SEMI_PRIVATE)
    paths = changed[:MAX_FILES]
    before, after = (_entropy_of(_node_types(visible, paths, commit).values()) for commit in (base, tip))
    return Entropy(files=len(paths), left_out=len(changed) - len(paths), before=before, after=after)


def _node_types(visible: "VisibleFiles", paths: list[str], commit: str | None) -> Counter[str]:
    """Counts them in the files as a commit has them, or else as they are on disk."""
    counts: Counter[str] = Counter()
    for first in range(0, len(paths), _FILES_AT_ONCE):
        batch = paths[first : first + _FILES_AT_ONCE]
        if commit:
            sources = read_versions(visible.root, [(commit, path) for path in batch])
        else:
            sources = [_read_from_disk(visible, path) for path in batch]
        pairs = zip(batch, sources, strict=True)
        jobs = [(language_of(path) or "", source) for path, source in pairs if source and len(source) <= MAX_FILE_BYTES]
        counts = sum(filter(None, visible.workers.run(count_node_types, jobs) if jobs else ()), counts)
    return counts


def _read_from_disk(visible: "VisibleFiles", path: str) -> bytes:
    admitted = visible.perimeter.admit(path)
    try:
        return read_admitted(visible.root, admitted) if isinstance(admitted, Admitted) else b""
    except OSError:
        return b""


def _entropy_of(counts: Iterable[int]) -> float:
    """The Shannon entropy of these counts, in bits."""
    counts = list(counts)
    total = sum(counts)
    return round(sum(count / total * math.log2(total / count) for count in counts), 4)
