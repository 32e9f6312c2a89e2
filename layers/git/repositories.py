"""A project's repositories: which one owns a file, which files changed in them, and what the files held before.

A project may be a repository, a folder in one, one with submodules, or a plain folder of clones. Paths are from the
project's root throughout, and a failure of git raises GitError, so an empty answer means that there is nothing.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from ...vaults.git import Git, GitError
from ...vaults.roots import git_folder_of
from .worktree import is_work, repository_top

Change = Literal["changed", "new", "deleted", "conflict"]

_CONFLICTS = ("DD", "AU", "UD", "UA", "DU", "AA", "UU")
_INSTALLED_NAMES = {"node_modules", "__pycache__"}
_INSTALLED_MARKS = {"pyvenv.cfg", "conda-meta"}
_SUBMODULE_ROW = re.compile(rb"\x00160000 \S+ \d\t([^\0]+)")
_STAGED_STAMP = re.compile(rb"([^\0]+)\0  ctime: .*\n  mtime: (\d+):(\d+)\n.*\n.*\n  size: (\d+)\t.*\n")
_MOST_COMMITS = 100
"""How far back a rename is sought."""
_RENAMES = ("-M", "--diff-filter=R", "--name-status", "--relative")


class Repository(NamedTuple):
    """A repository, as far as it lies in a project."""

    folder: Path
    """Where to run git: the top of a submodule or clone, or else the project's root."""
    prefix: str = ""
    """What the project's paths into it begin with, such as `libs/core/`."""

    def inside(self, path: str) -> str:
        """One of the project's paths, from `folder`."""
        return path.removeprefix(self.prefix)


def owner_of(root: Path, path: str) -> Repository:
    """The innermost submodule or clone that holds a file, or else the root, in git or not. It starts no git."""
    folder = path.rpartition("/")[0]
    while folder and not git_folder_of(root / folder):
        folder = folder.rpartition("/")[0]
    return Repository(root / folder, f"{folder}/") if folder else Repository(root)


def by_owner(root: Path, paths: Iterable[str]) -> dict[Repository, list[str]]:
    """Sorts files by the repository that owns them."""
    owned = defaultdict(list)
    for path in paths:
        owned[owner_of(root, path)].append(path)
    return owned


def sole_owner(root: Path, paths: Iterable[str]) -> Path:
    """The top of the one submodule or clone that holds all these files, or else the root."""
    owners = {owner_of(root, "" if is_outside(path) else path).folder for path in paths}
    return owners.pop() if len(owners) == 1 else root


def respell(path: str, written_in: Path, read_in: Path) -> str:
    """A path from one folder, as it is spelt from another."""
    return os.path.relpath(os.path.join(written_in, path), read_in).replace(os.sep, "/")


def is_outside(path: str) -> bool:
    """Whether a respelt path leaves its folder."""
    return path == ".." or path.startswith("../")


def repositories_in(root: Path) -> list[Repository]:
    """The root's own repository, if it has one, then each submodule and clone below it that git does not ignore."""
    return list(_repositories(Repository(root)))


def changed_files(root: Path, base: str = "HEAD") -> dict[str, Change]:
    """How the files on disk differ from a commit, in all of a project's repositories. Empty outside git.

    New files count, and Ridgeline's own do not. A rename is a deleted file and a new one. A submodule is compared
    with the commit that `base` records for it, and is itself listed if it lacks that commit.
    """
    return dict(sorted(_changes(Repository(root), base)))


def line_counts(root: Path, paths: Iterable[str]) -> dict[str, tuple[int, int]]:
    """The lines added to and removed from each of these text files since HEAD."""
    counts = {}
    for owner, owned in by_owner(root, paths).items():
        git = Git(owner.folder)
        if base := git.commit_named(_revision_in(root, owner, "HEAD")):
            pathspecs = [f":(literal){owner.inside(path)}" for path in owned]
            listed = git.fields("diff", "--numstat", "--no-renames", "--relative", base, "--", *pathspecs)
            rows = (row.split("\t", 2) for row in listed)
            counts |= {owner.prefix + path: (int(more), int(fewer)) for more, fewer, path in rows if more.isdigit()}
    return counts


def read_versions(root: Path, wanted: Sequence[tuple[str, str]]) -> list[bytes | None]:
    """The bytes of each revision and path, or None where the revision has no such file.

    Revisions are the root's. In a submodule or clone they mean what they do to `changed_files`.
    """
    asked = defaultdict(list)
    for revision, path in wanted:
        asked[owner_of(root, path), revision].append(path)
    names = defaultdict(dict)
    for (owner, revision), paths in asked.items():
        there = _revision_in(root, owner, revision)
        names[owner] |= {(revision, path): f"{there}:./{owner.inside(path)}" for path in paths}
    found = {}
    for owner, named in names.items():
        found |= zip(named, Git(owner.folder).blobs(list(named.values())), strict=True)
    return [found[each] for each in wanted]


def renamed_to(root: Path, path: str) -> str:
    """The name that recent commits and staged changes have given to `path`, which is `path` if they gave it none."""
    owner = owner_of(root, path)
    git, path = Git(owner.folder, or_nothing=True), owner.inside(path)
    commits = git.output("rev-list", "--no-merges", "--reverse", f"--max-count={_MOST_COMMITS}", "HEAD")
    fields = git.fields("diff-tree", "--stdin", "-r", "--no-commit-id", *_RENAMES, stdin=commits)
    fields += git.fields("diff", "--cached", *_RENAMES)
    for old, new in zip(fields[1::3], fields[2::3], strict=True):  # each has a status first
        if old == path:
            path = new
    return owner.prefix + path


def _repositories(outer: Repository) -> Iterator[Repository]:
    if top := repository_top(outer.folder):
        yield outer
        inner = []
        with suppress(GitError):  # whoever uses that repository meets the same error
            listed = Git(outer.folder, top=top).untracked()
            inner = _checkouts(outer, [*_submodules(outer.folder), *(path[:-1] for path in listed if path[-1] == "/")])
    else:
        inner = _clones_in_plain_folder(outer)
    for each in inner:
        yield from _repositories(each)


def _submodules(folder: Path) -> list[str]:
    return list(map(os.fsdecode, _SUBMODULE_ROW.findall(b"\0" + Git(folder).output("ls-files", "-z", "--stage"))))


def _checkouts(outer: Repository, folders: Iterable[str]) -> list[Repository]:
    """Those of the folders that are checked out, but for more worktrees of a repository that the project has."""
    found = []
    for name in sorted(set(folders)):
        folder = outer.folder / name
        records = None if folder.is_symlink() else git_folder_of(folder)
        if records is None:
            continue
        is_worktree = records.parent.name == "worktrees" and not (records / "objects").is_dir()
        if not (is_worktree and (records.is_relative_to(outer.folder) or repository_top(outer.folder))):
            found.append(Repository(folder, f"{outer.prefix}{name}/"))
    return found


def _clones_in_plain_folder(outer: Repository) -> list[Repository]:
    clones = []
    for folder, folders, files in os.walk(outer.folder):
        if ".git" in (*folders, *files) and git_folder_of(Path(folder)):
            clones.append(Path(folder).relative_to(outer.folder).as_posix())
            folders.clear()
        elif _INSTALLED_MARKS.intersection((*folders, *files)):
            folders.clear()
        folders[:] = [name for name in folders if name[0] != "." and name not in _INSTALLED_NAMES]
    return _checkouts(outer, clones)


def _changes(outer: Repository, base: str) -> Iterator[tuple[str, Change]]:
    top = repository_top(outer.folder)
    if top is None:
        for clone in _clones_in_plain_folder(outer):
            yield from _changes(clone, Git(clone.folder).commit_named(base) or "HEAD")
        return
    changes = _own_changes(outer.folder, top, base)
    folders = [path[:-1] for path in changes if path[-1] == "/"]
    for inner in _checkouts(outer, [*_submodules(outer.folder), *folders]):
        name = outer.inside(inner.prefix)[:-1]
        recorded = Git(outer.folder).object_named(f"{base}:./{name}")
        inner_base = Git(inner.folder).commit_named(recorded or base)
        if inner_base or not recorded:
            changes.pop(name, None)
        yield from _changes(inner, inner_base or "HEAD")
    for path, change in changes.items():
        if path[-1] != "/":
            yield outer.prefix + path, change


def _own_changes(folder: Path, top: Path, base: str) -> dict[str, Change]:
    """The changes in one repository. A clone inside it is one path, which ends in a slash."""
    git = Git(folder, top=top)
    rows: dict[str, str] = {}
    if base != "HEAD":
        options = "--name-status", "--no-renames", "--no-relative"
        fields = git.fields("diff", *options, "--end-of-options", base, "HEAD", "--", ".")
        rows = dict(zip(fields[1::2], fields[::2], strict=True))
    # `diff` would list every file that was only touched or copied, so `status` speaks for the working tree.
    uncommitted = git.fields("status", "--porcelain", "--no-renames", "--untracked-files=all", "--", ".")
    modified = [row[3:] for row in uncommitted if row[:2] == " M"]
    unchanged = _only_seem_changed(top, modified) if modified and git.own_filter_keys else set()
    conflicts = {row[3:] for row in uncommitted if row[:2] in _CONFLICTS}
    for row in uncommitted:
        if row[3:] not in unchanged:
            rows[row[3:]] = rows.get(row[3:], "") + row[:2].strip()
    above = "" if folder == top else f"{folder.relative_to(top).as_posix()}/"
    changes: dict[str, Change | None] = {
        path: _change(rows[path], path in conflicts) for path in rows if is_work(top, path)
    }
    return {path.removeprefix(above): change for path, change in changes.items() if change and path != above}


def _change(letters: str, in_conflict: bool) -> Change | None:
    """What git's letters for a file come to, from the base to the disk. None for one that came and went."""
    if in_conflict:
        return "conflict"
    if letters[-1] == "D":
        return None if letters[0] == "A" else "deleted"
    return "new" if letters[0] in "A?" else "changed"


def _only_seem_changed(top: Path, paths: list[str]) -> set[str]:
    """The files that are as they were staged, but differ from git's copy since the repository's filter was not run."""
    git, same = Git(top), set()
    filtered = set(git.filtered(paths))
    for name, *staged in _STAGED_STAMP.findall(git.output("ls-files", "-z", "--debug")) if filtered else ():
        if (path := os.fsdecode(name)) in filtered:
            status = os.lstat(top / path)
            if [*divmod(status.st_mtime_ns, 10**9), status.st_size] == list(map(int, staged)):
                same.add(path)
    return same


def _revision_in(root: Path, owner: Repository, revision: str) -> str:
    """What a revision of the root means below it: the commit that it records, or that of the same name, or HEAD."""
    if not owner.prefix:
        return revision
    outer = owner_of(root, owner.prefix[:-1])
    revision = _revision_in(root, outer, revision)
    name = f"{revision}:./{outer.inside(owner.prefix)[:-1]}"
    recorded = Git(outer.folder).object_named(name) if repository_top(outer.folder) else ""
    return Git(owner.folder).commit_named(recorded or revision) or "HEAD"
