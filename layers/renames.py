"""Asks git what a file that is gone was renamed to."""

import os
from pathlib import Path

from ..vaults.git import run_git
from .repositories import owner_of

_MOST_COMMITS = 100
_RENAMES = ("-M", "--diff-filter=R", "--name-status", "--relative", "-z")


def renamed_to(root: Path, path: str) -> str:
    """The name that recent commits and staged changes have given to `path`, which is `path` if they gave it none."""
    owner = owner_of(root, path)
    root, path = owner.folder, owner.inside(path)
    commits = run_git(root, "rev-list", "--no-merges", "--reverse", f"--max-count={_MOST_COMMITS}", "HEAD")
    committed = run_git(root, "diff-tree", "--stdin", "-r", "--no-commit-id", *_RENAMES, stdin=commits)
    staged = run_git(root, "diff", "--cached", *_RENAMES)
    words = os.fsdecode((committed or b"") + (staged or b"")).split("\0")  # a status, the old path, the new path
    for old, new in zip(words[1::3], words[2::3], strict=False):
        if old == path:
            path = new
    return owner.prefix + path
