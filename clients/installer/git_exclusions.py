"""Asks git which of a project's files a teammate would get, and keeps ours out of commits."""

import os
import re
from pathlib import Path

from ...layers.text.escapes import one_line
from ...vaults.errors import RefusedError
from ...vaults.git import run_git
from ...vaults.roots import common_git_folder, git_folder_of, top_level


def is_tracked(root: Path, path: Path) -> bool:
    """Whether git tracks `path`, or a link on the way to it."""
    top = top_level(root)
    if not top or not path.is_relative_to(top):
        return False
    relative = path.relative_to(top)
    listed = run_git(top, "ls-files", "-z", "--", f":(literal){relative.parts[0]}", top=top)
    if listed is None:
        raise RefusedError(
            f"git cannot say whether it tracks {path}; make `git status` work there, or use --scope user"
        )
    tracked = set(os.fsdecode(listed).split("\0"))
    return any(each.as_posix() in tracked for each in (relative, *relative.parents))


def is_unignored(root: Path, path: Path) -> bool:
    """Whether a `!` line in a .gitignore asks for `path` to be committed. Such a line overrules our own list."""
    top = top_level(root)
    if not top or not path.is_relative_to(top):
        return False
    name = os.fsencode(path.relative_to(top)) + b"\0"
    rule = run_git(top, "check-ignore", "-v", "-z", "--no-index", "--stdin", stdin=name, top=top)
    source, _, pattern, *_ = os.fsdecode(rule or b"\0\0").split("\0")
    return pattern.startswith("!") and not os.path.isabs(source) and os.path.basename(source) == ".gitignore"


def exclusion_markers(root: Path, agent: str) -> tuple[str, str]:
    """The first and last line of our block in git's `info/exclude`.

    Worktrees share that file, so each has a block of its own, under git's name for it, which outlasts a move.
    """
    top = top_level(root) or root
    records = git_folder_of(top)
    worktree = f" of worktree {records.name}" if records and records != common_git_folder(root) else ""
    label = one_line(f"{agent} in ({root.relative_to(top).as_posix()}){worktree}")
    return f"# ridgeline:start {label}", f"# ridgeline:end {label}"


def exclusions(root: Path, paths: list[Path]) -> list[str]:
    """The ignore patterns that match exactly these paths."""
    top = top_level(root) or root
    names = sorted({path.relative_to(top).as_posix() for path in paths if path.is_relative_to(top)})
    return ["/" + re.sub(r"[\r\n]", "?", re.sub(r"[\\*?\[]", r"\\\g<0>", name)) for name in names]
