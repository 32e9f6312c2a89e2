"""What git says of a working tree: its branch and the work on it, its other worktrees, and which files count."""

import codecs
import functools
import math
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...vaults.git import FULL_HASH, Git, GitError
from ...vaults.roots import (
    common_git_folder,
    head_files,
    linked_worktree_name,
    own_git_folder,
    same_place_in_worktrees,
    top_level,
)
from ...vaults.state import state_home
from ..text.decoding import storable

HANDOFF_FILE = "THINKING_HANDOFF.md"
TRUNKS = ("main", "master", "trunk", "develop")
WHOLE_FILE: tuple[int, int] = (1, 2**31 - 1)

_OURS = re.compile(rf"(?:^|/)(?:\.?{re.escape(HANDOFF_FILE)}[^/]*\Z|\.ridgeline/|crystals/[^/]+/[^/]+\.md\Z)")
_CACHES = re.compile(r"(?:^|/)__pycache__/")
_NAMING_EVENT = re.compile(
    r"\S+@\{(?P<second>\d+)\} \w+ [Bb]ranch: "
    r"(?:Created from |copied |Reset to (?P<reset>\S+)|renamed refs/heads/(?P<former>\S+) to )"
)
_MOST_SWITCHES = 200
_HUNK = re.compile(rb"@@ -\S+ \+(\d+)(?:,(\d+))? @@")
_SWITCH = re.compile(r"HEAD@\{(\d+)\} checkout: moving from (\S+) to ")


class GitPosition(NamedTuple):
    """Where in a repository something was done."""

    place: str
    """Which worktree, and which folder in it. It stays the same when the repository moves."""
    branch: str
    commit: str
    """Both are empty where git has none."""


class Worktree(NamedTuple):
    """A project's root in one checkout, and the branch that is checked out there."""

    root: Path
    thread: str


def repository_top(root: Path) -> Path | None:
    """Finds the top of the checkout that knows the files in `root`. One that ignores the whole folder does not."""
    top = top_level(root)
    if top and top != root and Git(root, top=top, or_nothing=True).ignored(["."]):
        return None
    return top


def git_problem(root: Path) -> str:
    """Says why git cannot read this checkout. Empty if it can, and outside git."""
    return Git(root).refusal() if top_level(root) else ""


def worktree_key(root: Path) -> str:
    """Names a worktree and the folder in it, in a way that stays the same when the repository moves."""
    top = top_level(root)
    if top is None:
        return ":."
    return storable(f"{linked_worktree_name(root)}:{root.relative_to(top).as_posix()}")


def git_position(root: Path) -> GitPosition:
    """Finds the worktree, branch and commit that `root` is on."""
    return GitPosition(worktree_key(root), current_branch(root), Git(root, or_nothing=True).object_named("HEAD"))


def list_worktrees(root: Path) -> list[Worktree]:
    """Lists the same folder in each checkout of the repository, the main one first."""
    roots = [root, *filter(os.path.isdir, same_place_in_worktrees(root))]
    roots.sort(key=lambda each: (bool(linked_worktree_name(each)), each))
    return [Worktree(each, current_branch(each)) for each in roots]


def current_branch(root: Path) -> str:
    """Finds the branch that is checked out, or is being rebased or bisected. Empty outside git, and without one.

    It reads HEAD itself, since starting git costs more than a query.
    """
    records = own_git_folder(root)
    if records is None:
        return ""
    head = _text_of(records / "HEAD")
    if head.endswith("/.invalid"):  # the refs are in a reftable, which only git can read
        head = Git(root, or_nothing=True).text("symbolic-ref", "-q", "HEAD")
    if "refs/heads/" not in head:
        head = _text_of(records / "rebase-merge/head-name") or _text_of(records / "rebase-apply/head-name")
    if not head and not FULL_HASH.fullmatch(bisected := _text_of(records / "BISECT_START")):
        return bisected
    return head.partition("refs/heads/")[2]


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


def branch_tip(root: Path, thread: str) -> str:
    """Finds the commit that a branch points at. Empty if there is no such branch."""
    return Git(root, or_nothing=True).text("show-ref", "--verify", "--hash", f"refs/heads/{thread}")


class LineOfWork:
    """A branch through its renames and rebases, as its reflog tells. An earlier branch of the same name is another."""

    def __init__(self, root: Path, branch: str) -> None:
        self._root, self._branch = root, branch
        self._git = Git(root, or_nothing=True)

    def holds(self, branch: str, commit: str, time: float) -> bool:
        """Whether what was recorded at that time, on that branch and commit, belongs to this line of work."""
        if branch == f"heads/{self._branch}" and not branch_tip(self._root, branch):
            branch = self._branch  # older records have this where a tag had the branch's name too
        if branch == self._branch and (not branch or branch in TRUNKS):
            return True
        for name, start, end in self._names:
            if name == branch and start <= time < end + 1 and (time >= start + 1 or self._was_begun(commit, time)):
                return True
        return branch == self._branch and self._alone_has(commit)

    def was_called(self, branch: str) -> bool:
        """Whether this is the branch's name, or was."""
        return any(name == branch for name, _, _ in self._names)

    def begun_after(self, time: float) -> float | None:
        """The second in which the branch was created, if that was after this time. A trunk has always been there."""
        start = self._names[-1][1]
        is_later = time < start or (time < start + 1 and not self._was_begun("", time))
        return start if is_later and self._branch not in TRUNKS else None

    @functools.cached_property
    def _reflog(self) -> list[str]:
        """Newest first. It is deleted and renamed with its branch."""
        return self._git.reflog(f"refs/heads/{self._branch}", "%gd %H %gs") if self._branch else []

    @functools.cached_property
    def _names(self) -> list[tuple[str, float, float]]:
        """Each name that the branch has had, with the first and the last second in which it had it."""
        names, name, end = [], self._branch, math.inf
        for event in filter(None, map(_NAMING_EVENT.match, self._reflog)):
            if event["reset"] and event["reset"].endswith(f"/{name}"):  # to its own copy on a remote
                continue
            names.append((name, int(event["second"]), end))
            if not event["former"]:
                return names
            name, end = event["former"], int(event["second"])
        return [*names, (name, -math.inf, end)]

    def _was_begun(self, commit: str, time: float) -> bool:
        """Whether a record from the very second in which the branch got its name came after that."""
        if len(self._reflog) == 1:  # then the file has the exact time
            with suppress(OSError):
                log = (common_git_folder(self._root) or self._root) / "logs/refs/heads" / self._branch
                return log.stat().st_mtime <= time
        return any(commit in line for line in self._reflog)

    def _alone_has(self, commit: str) -> bool:
        """Whether the commit is this branch's own work, as when a deleted branch is checked out again."""
        if not is_ancestor(self._root, commit):
            return False
        refs = self._git.text("for-each-ref", "--format=%(refname)", "--contains", commit, "refs/heads", "refs/remotes")
        return bool(refs) and all(ref.endswith(f"/{self._branch}") for ref in refs.split())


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


def is_ancestor(root: Path, commit: str, of: str = "HEAD") -> bool:
    """Whether `commit`, a full hash, is in the history of `of`."""
    git = Git(root, or_nothing=True)
    return bool(FULL_HASH.fullmatch(commit)) and git.says_yes("merge-base", "--is-ancestor", commit, of)


def is_on_a_branch(root: Path, commit: str) -> bool:
    """Whether any branch has the commit. Not one that a rebase or a reset left behind, or that never was."""
    arguments = "for-each-ref", "--count=1", "--contains", commit, "refs/heads"
    return bool(FULL_HASH.fullmatch(commit) and Git(root, or_nothing=True).output(*arguments))


def is_committed(root: Path, path: str) -> bool:
    """Whether the file has no uncommitted change. Not if git fails to tell."""
    top = top_level((root / path).parent)
    arguments = "status", "--porcelain", "--untracked-files=all", "--", f":(literal){root / path}"
    with suppress(GitError):
        return top is None or not Git(top, top=top).output(*arguments)
    return False


def is_work(top: Path, path: str) -> bool:
    """Whether a file is the user's work: not our own output, nor a Python cache, which comes and goes."""
    return not is_own_output(top, path) and not _CACHES.search(path)


def is_own_output(top: Path, path: str) -> bool:
    """Whether Ridgeline wrote the file: a handoff, a crystal, or anything in its own folders."""
    if _OURS.search(path):
        return True
    state_prefix = _prefix_within(top, state_home())
    return bool(state_prefix) and path.startswith(state_prefix)


@functools.lru_cache(maxsize=32)
def _prefix_within(top: Path, folder: Path) -> str:
    """What the paths of the files in `folder` begin with, from `top`. Empty if it lies outside."""
    real = Path(os.path.realpath(folder))
    return f"{real.relative_to(top).as_posix()}/" if real.is_relative_to(top) else ""


def _text_of(file: Path) -> str:
    with suppress(OSError):
        return file.read_bytes().decode("utf-8", "replace").strip()
    return ""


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
