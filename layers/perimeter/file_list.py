"""Which files a tree holds once ignore rules apply: git's answer in a repository, and a walk elsewhere.

The walk reads `.gitignore` files itself. rignore drops every rule after a byte that is not UTF-8, and is slower.
"""

import os
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, takewhile
from pathlib import Path
from typing import NamedTuple

from ...vaults.git import Git, GitError
from ...vaults.index.skip_causes import SkipCause
from ...vaults.limits import MAX_SETTINGS_BYTES
from ...vaults.roots import common_git_folder, git_folder_of, top_level
from .admitted import Skipped
from .globs import glob_to_regex

_INSTALLED_NAMES = {"node_modules", "__pycache__", ".tox", ".mypy_cache", ".pytest_cache", ".ruff_cache"}
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}
_MAX_PATHSPECS = 100
_SUBMODULE_MODE = "160000"
# A line without its trailing spaces. One with an open bracket or a last backslash matches nothing, as in git.
_LINE = re.compile(r"((?:\\.|\[[^\]]*+\]|[^\\\[ ]| ++(?=.))*+) *\Z")
_CLASSES = {"[:digit:]": "0-9", "[:lower:]": "a-z", "[:upper:]": "A-Z", "[:alpha:]": "a-zA-Z", "[:alnum:]": "a-zA-Z0-9"}
_WILDCARD = re.compile(r"[*?\[\\]")

Entries = Iterator[str | Skipped]
FolderCheck = Callable[[str], Skipped | None]
"""Says what keeps a folder out, if anything does."""
_Rules = tuple["_IgnoreFile", ...]
"""The ignore files that apply in a folder, the nearest first."""


def folders_above(path: str) -> list[str]:
    """The folders that lead to a path: `a` and `a/b` for `a/b/c`."""
    return list(accumulate(path.split("/")[:-1], "{}/{}".format))


def folded(path: str) -> str:
    """One spelling for all those that a file system may take for the same name: any letter case, any Unicode form."""
    return path.lower() if path.isascii() else unicodedata.normalize("NFC", path.casefold())


class FileList:
    """One pass over a tree, yielding relative paths and what was left out.

    `check_folder` gives the reason, if any, not to enter a folder. With `wanted`, the same code looks only along
    those paths, so that its answer cannot differ from that of a whole pass.
    """

    def __init__(self, root: Path, check_folder: FolderCheck, wanted: Collection[str] | None = None) -> None:
        self._root = root
        self._base = _with_slash(root)
        self._check_folder = check_folder
        self._wanted = wanted
        self._wanted_and_above = {folded(step) for path in wanted or () for step in (*folders_above(path), path)}

    def __iter__(self) -> Entries:
        top = top_level(self._root)
        # Whoever names an ignored folder as the root means to search it, as a plain folder.
        if top and (top == self._root or self._rules_down_from(top) is not None):
            return self._list_repository("", top)
        return self._walk("", _exclude_rules(self._root), in_repository=False)

    def _list_repository(self, prefix: str, top: Path, outer: _Rules = ()) -> Entries:
        """Lists a repository by asking git. `outer` holds the rules of plain folders around it, unknown to git."""
        answer = self._ask_git(prefix, top)
        if answer is None:
            rules = self._rules_down_from(top) or ()
            yield from self._walk(prefix, rules + outer, in_repository=True)
            return
        tracked, untracked, ignored = answer
        yield from (Skipped(prefix + path, SkipCause.IGNORED) for path in _outermost(ignored))
        for path, is_submodule in tracked.items():
            if is_submodule:
                yield from self._list_nested_repository(prefix + path, outer, in_repository=True)
            else:
                yield prefix + path
        moved = self._moved_worktrees(prefix, untracked)
        yield from (Skipped(prefix + folder, SkipCause.WORKTREE) for folder in moved)
        for path in untracked:
            if path.startswith(moved):
                continue
            if outer and self._ignored_from_outside(outer, prefix, path):
                yield Skipped(prefix + path, SkipCause.IGNORED)
            elif path.endswith("/"):
                yield from self._list_nested_repository(prefix + path[:-1], outer, in_repository=True)
            else:
                yield prefix + path

    def _ask_git(self, prefix: str, top: Path) -> tuple[dict[str, bool], list[str], list[str]] | None:
        """Tracked paths (and whether each is a submodule), untracked ones and ignored ones."""

        def ask(*options: str) -> list[str] | None:
            try:
                return Git(self._root / prefix, top=top).untracked(*options)
            except GitError:
                return None

        if self._wanted is None:
            with ThreadPoolExecutor(1) as pool:
                pending = pool.submit(ask, "--ignored", "--directory")
                rows = ask("-t", "--stage")
            ignored = pending.result() or []
        else:
            rows, ignored = ask("-t", "--stage", "--", *self._pathspecs(prefix, self._wanted)), []
        if rows is None:
            return None
        # A row is `? PATH` for an untracked file, else `TAG MODE HASH STAGE<tab>PATH`.
        tracked = {row.partition("\t")[2]: row.startswith(_SUBMODULE_MODE, 2) for row in rows if row[0] != "?"}
        return tracked, [row[2:] for row in rows if row[0] == "?"], ignored

    def _pathspecs(self, prefix: str, wanted: Collection[str]) -> list[str]:
        """git does not look inside another repository, so a path into one is cut short there."""
        paths = [path.split("/", prefix.count("/"))[-1] for path in wanted if folded(path).startswith(folded(prefix))]
        if len(paths) > _MAX_PATHSPECS:
            return []
        cut = {
            next((above for above in folders_above(path) if git_folder_of(self._root / prefix / above)), path)
            for path in paths
        }
        # git may spell a name otherwise, and it ignores the case of ASCII letters only. So ask for the folder above.
        stems = {"/".join(takewhile(str.isascii, path.split("/"))) for path in cut}
        return [] if "" in stems else [f":(literal,icase){stem}" for stem in sorted(stems)]

    def _moved_worktrees(self, prefix: str, untracked: list[str]) -> tuple[str, ...]:
        """Once a checkout has moved, git takes the worktrees inside it for ordinary folders."""
        parents = {path[: path.rstrip("/").rfind("/") + 1] for path in untracked}
        folders = {above for parent in parents for above in folders_above(parent)}
        marked = [folder for folder in folders if os.access(f"{self._base}{prefix}{folder}/.git", os.F_OK)]
        return tuple(
            f"{path}/" for path in marked if (own := git_folder_of(self._root / prefix / path)) and _is_worktree(own)
        )

    def _list_nested_repository(self, path: str, outer: _Rules, *, in_repository: bool) -> Entries:
        folder = self._root / path
        if self._wanted is not None and folded(path) not in self._wanted_and_above:
            return
        if refusal := self._check_folder(path):
            yield Skipped(f"{path}/", refusal.cause, refusal.details)
        elif not (own := git_folder_of(folder)):
            yield Skipped(f"{path}/", SkipCause.NOT_CHECKED_OUT)
        elif _is_worktree(own) and (in_repository or own.is_relative_to(self._root)):
            yield Skipped(f"{path}/", SkipCause.WORKTREE)
        else:
            yield from self._list_repository(f"{path}/", folder, outer)

    def _walk(self, start: str, inherited: _Rules, *, in_repository: bool) -> Entries:
        """Lists a folder without git, reading the ignore files on the way."""
        pending = [(start, inherited)]
        while pending:
            prefix, rules = pending.pop()
            try:
                with os.scandir(self._base + prefix) as found:
                    entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in found}
            except OSError as error:
                yield Skipped.from_error(prefix or "./", error)
                continue
            if prefix != start and ".git" in entries and git_folder_of(self._root / prefix):
                outer = () if in_repository else rules[: len(rules) - len(inherited)]
                yield from self._list_nested_repository(prefix[:-1], outer, in_repository=in_repository)
                continue
            if prefix != start and not _ENVIRONMENT_MARKS.isdisjoint(entries):
                yield Skipped(prefix, SkipCause.INSTALLED)
                continue
            if ".gitignore" in entries:
                rules = _with_gitignore(rules, self._base + prefix)
            for name, is_folder in entries.items():
                path = prefix + name
                if name == ".git" or (self._wanted is not None and folded(path) not in self._wanted_and_above):
                    continue
                if rules and _is_ignored(rules, self._base + path, name, is_folder):
                    yield Skipped(f"{path}/" if is_folder else path, SkipCause.IGNORED)
                elif not is_folder:
                    yield path
                elif name in _INSTALLED_NAMES:
                    yield Skipped(f"{path}/", SkipCause.INSTALLED)
                elif refusal := self._check_folder(path):
                    yield Skipped(f"{path}/", refusal.cause, refusal.details)
                else:
                    pending.append((f"{path}/", rules))

    def _ignored_from_outside(self, outer: _Rules, prefix: str, path: str) -> bool:
        steps = [(above, True) for above in folders_above(path)] + ([] if path.endswith("/") else [(path, False)])
        return any(
            _is_ignored(outer, self._base + prefix + step, step.rpartition("/")[2], is_folder)
            for step, is_folder in steps
        )

    def _rules_down_from(self, top: Path) -> _Rules | None:
        """What a walk of the repository at `top` starts with, or None if those rules ignore the root itself."""
        rules, folder = _exclude_rules(top), top
        for name in self._root.parts[len(top.parts) :]:
            rules = _with_gitignore(rules, _with_slash(folder))
            folder /= name
            if _is_ignored(rules, folder.as_posix(), name, True):
                return None
        return rules


def exclude_files(top: Path) -> list[Path]:
    """The user's own ignore file, then that of the repository at `top`, if it is one."""
    named = os.fsdecode(Git(top, or_nothing=True).output("config", "--path", "core.excludesFile")).strip()
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git", "ignore")
    shared = common_git_folder(top) if git_folder_of(top) else None
    return [top / named if named else usual, *([shared / "info" / "exclude"] if shared else [])]


def _exclude_rules(top: Path) -> _Rules:
    rules: _Rules = ()
    for file in exclude_files(top):
        rules = _with_ignore_file(rules, _with_slash(top), file)
    return rules


def _outermost(paths: list[str]) -> list[str]:
    """git names a folder that holds only ignored files, and then each of those files."""
    outermost: list[str] = []
    for path in sorted(paths):
        if not (outermost and outermost[-1].endswith("/") and path.startswith(outermost[-1])):
            outermost.append(path)
    return outermost


def _with_slash(folder: Path) -> str:
    return folder.as_posix().rstrip("/") + "/"


def _is_worktree(git_folder: Path) -> bool:
    """True also after the checkout was moved, when the path leads nowhere. A submodule has objects of its own."""
    return git_folder.parent.name == "worktrees" and not os.path.isdir(git_folder / "objects")


class _Rule(NamedTuple):
    """One line of an ignore file, as a regular expression. A negated line starts with `!`."""

    source: str
    is_negated: bool
    folders_only: bool


class _IgnoreFile:
    """The rules of one file, for the absolute paths under `folder`."""

    def __init__(self, folder: str, lines: Iterable[str]) -> None:
        self._start = len(folder)
        self._rules: list[_Rule] = []
        # Most paths match no rule, and these show that without trying each rule in turn.
        self._names: set[str] = set()
        endings, name_patterns, path_patterns = [], [], []
        for line in lines:
            glob = line.removeprefix("!").removesuffix("/")
            if not glob.strip("/") or line.startswith("#") or "." in glob.split("/"):
                continue
            self._rules.append(_Rule(glob_to_regex(glob, whole=True), line.startswith("!"), line.endswith("/")))
            if "/" in glob:
                path_patterns.append(self._rules[-1].source)
            elif not _WILDCARD.search(glob):
                self._names.add(glob)
            elif glob.startswith("*") and not _WILDCARD.search(glob, 1):
                endings.append(glob[1:])
            else:
                name_patterns.append(glob_to_regex(f"/{glob}", whole=True))
        self._endings = tuple(endings)
        self._matches_name = re.compile("|".join(name_patterns) or "(?!)").match
        self._matches_path = re.compile("|".join(path_patterns) or "(?!)").match

    def ignores(self, path: str, name: str, is_folder: bool) -> bool | None:
        """What the last matching rule says, or None if no rule matches."""
        subject = path[self._start :] + "/"
        if (
            name in self._names
            or name.endswith(self._endings)
            or self._matches_name(name + "/")
            or self._matches_path(subject)
        ):
            for rule in reversed(self._rules):
                if (is_folder or not rule.folders_only) and re.match(rule.source, subject):
                    return not rule.is_negated
        return None


def _with_ignore_file(rules: _Rules, folder: str, file: Path) -> _Rules:
    """`rules` with those of `file` in front. Like git, this passes over a file that cannot be read."""
    try:
        if not file.is_file():
            return rules
        with file.open("rb") as opened:
            text = os.fsdecode(opened.read(MAX_SETTINGS_BYTES).removeprefix(b"\xef\xbb\xbf"))
    except OSError:
        return rules
    for name, members in _CLASSES.items():
        text = text.replace(name, members)
    lines = [found[1] for line in re.split(r"\r?\n", text) if (found := _LINE.match(line))]
    return (_IgnoreFile(folder, lines), *rules)


def _with_gitignore(rules: _Rules, folder: str) -> _Rules:
    """`rules` with those of this folder's `.gitignore` in front. Like git, this follows no link."""
    file = Path(folder, ".gitignore")
    return rules if os.path.islink(file) else _with_ignore_file(rules, folder, file)


def _is_ignored(rules: _Rules, path: str, name: str, is_folder: bool) -> bool:
    """Whether the nearest ignore file with a matching rule ignores this absolute path."""
    for file in rules:
        if (verdict := file.ignores(path, name, is_folder)) is not None:
            return verdict
    return False
