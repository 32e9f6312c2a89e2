"""The worktrees of one repository, found from the disk alone."""

import os
from contextlib import suppress
from pathlib import Path

from .roots import git_folder_of, top_level


def shared_git_folder(top: Path) -> Path | None:
    """The records that all worktrees of the checkout at `top` have in common."""
    own = git_folder_of(top)
    return own.parent.parent if own and own.parent.name == "worktrees" else own


def same_place_in_worktrees(root: Path) -> list[Path]:
    """`root` as it lies in each other worktree of its repository."""
    top = top_level(root)
    shared = shared_git_folder(top) if top else None
    if top is None or shared is None:
        return []
    tops = [shared.parent] if shared.name == ".git" else []
    for link in sorted(shared.glob("worktrees/*/gitdir")):
        with suppress(OSError, ValueError):
            other = Path(os.path.realpath(link.parent / os.fsdecode(link.read_bytes()).strip())).parent
            if git_folder_of(other) == link.parent:  # it must say so itself: these records may have come in an archive
                tops.append(other)
    return [other / root.relative_to(top) for other in tops if other != top]
