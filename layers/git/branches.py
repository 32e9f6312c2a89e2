"""What git knows of the work on this branch: its own commits, the lines that it changed, and when it was entered."""

import codecs
import re
from pathlib import Path

from ...vaults.git import Git, GitError
from ...vaults.roots import head_files
from ..text.decoding import storable
from .worktree import TRUNKS, current_branch, repository_top

WHOLE_FILE: tuple[int, int] = (1, 2**31 - 1)
_MOST_SWITCHES = 200
_HUNK = re.compile(rb"@@ -\S+ \+(\d+)(?:,(\d+))? @@")
_SWITCH = re.compile(r"HEAD@\{(\d+)\} checkout: moving from (\S+) to ")


def own_commit_names(root: Path, *options: str) -> list[str]:
    """The commits of this branch that its trunk lacks, newest first. On a trunk, those that are not yet pushed."""
    tips = _trunk_tips(root) if repository_top(root) else []
    listed = Git(root).text("rev-list", "--ignore-missing", *options, "HEAD", "--not", *tips, "--") if tips else ""
    return listed.split()


def branch_base(root: Path) -> str:
    """The commit at which this branch's own work begins: `HEAD` if it has no commit that its trunk lacks.

    Raises GitError if git cannot tell.
    """
    if not own_commit_names(root):
        return "HEAD"
    return Git(root).text("merge-base", "HEAD", *_trunk_tips(root)) or "HEAD"


def changed_lines(root: Path) -> dict[str, list[tuple[int, int]]]:
    """The ranges of lines, as they are numbered now, that the branch's own commits and uncommitted edits changed."""
    try:
        base = branch_base(root)
    except GitError:  # the handoff says so where it lists the changes
        return {}
    flags = "-U0", "--no-color", "--no-renames", "--relative", "--no-prefix", "--inter-hunk-context=0"
    changed: dict[str, list[tuple[int, int]]] = {}
    git = Git(root, or_nothing=True)
    for section in (b"\n" + git.output("diff", *flags, base, "--")).split(b"\ndiff --git ")[1:]:
        lines = section.split(b"\n")
        old, new = (next((line[4:] for line in lines if line.startswith(mark)), b"") for mark in (b"--- ", b"+++ "))
        if new == b"/dev/null":
            changed[_diff_path(old)] = [WHOLE_FILE]
        elif new:
            changed[_diff_path(new)] = [_hunk_range(hunk) for hunk in map(_HUNK.match, lines) if hunk]
    return changed | {storable(path): [WHOLE_FILE] for path in git.untracked()}


def branch_at(root: Path, moment: float) -> str:
    """The branch that was checked out at a past time, as far as the reflog tells."""
    log = Git(root, or_nothing=True).reflog("HEAD", "%gd %gs", f"-{_MOST_SWITCHES}")
    branch = current_branch(root)
    for number, (second, left) in enumerate(_SWITCH.findall("\n".join(log))):
        switched = int(second)
        if number == 0 and switched == int(moment):  # the reflog has whole seconds, and the file HEAD the exact time
            switched = max((file.stat().st_mtime for file in head_files(root)[:1]), default=switched)
        if switched <= moment:
            break
        branch = left
    return branch


def _trunk_tips(root: Path) -> list[str]:
    """The commits that this branch's work starts from: for a trunk, what was pushed; else the trunks."""
    branch = current_branch(root)
    patterns = [f"refs/remotes/*/{name}" for name in ("HEAD", *TRUNKS)]
    if branch not in TRUNKS:
        patterns += [f"refs/heads/{name}" for name in TRUNKS]
    tips = Git(root).text("for-each-ref", "--format=%(objectname)", *patterns).split()
    reflog = Git(root, or_nothing=True).reflog(f"refs/heads/{branch}", "%H %gs") if branch else []
    start, _, event = "".join(reflog[-1:]).partition(" ")
    is_fresh_start = event.startswith("branch: Created from ") and not event.endswith(f"/{branch}")
    return [*tips, start] if is_fresh_start else tips


def _diff_path(written: bytes) -> str:
    """A path from a diff's header, where git quotes unusual ones as C does."""
    written = written.removesuffix(b"\t")
    if written.startswith(b'"'):
        written = codecs.decode(written[1:-1], "unicode_escape").encode("latin-1")
    return written.decode("utf-8", "replace")


def _hunk_range(hunk: re.Match[bytes]) -> tuple[int, int]:
    """A hunk that only removes lines is placed on both sides of the gap."""
    first = max(int(hunk[1]), 1)
    return first, first + (int(hunk[2] or 1) or 2) - 1
