"""Threads, which are branches: the one that a folder is on, and what git says of the others."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...vaults.git import run_git
from ...vaults.roots import git_folder_of, top_level
from ..handoff.tree import position_of

_COMMIT = re.compile(r"[0-9a-f]{40,64}")


class Worktree(NamedTuple):
    root: Path
    thread: str


def thread_of(root: Path) -> str:
    """Empty outside git, and on a detached HEAD. It reads HEAD itself, since starting git costs more than a query."""
    top = top_level(root)
    records = git_folder_of(top) if top else None
    head = ""
    with suppress(OSError):
        head = (records / "HEAD").read_bytes().decode("utf-8", "replace").strip() if records else ""
    if head.endswith("/.invalid"):  # the refs are in a reftable
        return position_of(root).branch
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else ""


def worktrees_of(root: Path) -> list[Worktree]:
    """The same folder in each checkout of the repository, the main one first."""
    top = top_level(root)
    answer = os.fsdecode(run_git(root, "worktree", "list", "--porcelain") or b"") if top else ""
    tops = [Path(os.path.realpath(line[9:])) for line in answer.split("\n") if line.startswith("worktree ")]
    inner = root.relative_to(top or root)
    roots = [each / inner for each in tops if git_folder_of(each) and os.path.isdir(each / inner)]
    return [Worktree(each, thread_of(each)) for each in (roots if root in roots else [root, *roots])]


def tip_of(root: Path, thread: str) -> str:
    """Empty if there is no such branch."""
    found = run_git(root, "show-ref", "--verify", "--hash", f"refs/heads/{thread}") if "\0" not in thread else None
    return (found or b"").decode().strip()


def is_ancestor(root: Path, commit: str, of: str = "HEAD") -> bool:
    return bool(_COMMIT.fullmatch(commit)) and run_git(root, "merge-base", "--is-ancestor", commit, of) is not None


def is_on_a_branch(root: Path, commit: str) -> bool:
    """False for a commit that a rebase or a reset left behind, or that never was."""
    asked = "for-each-ref", "--count=1", "--contains", commit, "refs/heads"
    return bool(_COMMIT.fullmatch(commit) and run_git(root, *asked))


def is_committed(root: Path, path: str) -> bool:
    return not run_git(root, "status", "--porcelain", "--untracked-files=all", "--", f":(literal){path}")
