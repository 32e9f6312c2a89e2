"""Reads commits from git: their messages, the files that they changed, and the symbols that differ between versions.

A failure of git raises GitError.
"""

import posixpath
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...vaults.git import Git, GitError
from ...vaults.roots import checkout_of, common_git_folder
from ..git.repositories import Repository, read_versions
from ..indexing.visible_files import VisibleFiles
from ..indexing.workers import Opened
from ..parsing.outline import Document
from ..perimeter.admitted import size_limit
from ..text.decoding import split_lines

_MOST_MESSAGE_CHARS = 20_000
_FIELDS = "--format=%x00%x00%H %at %P%x00%an%x00%B"
_RECORD_START = re.compile(r"\0\0(?=[0-9a-f]{40,64} -?\d* [0-9a-f ]*\0)")
_FILE_OPTIONS = "--no-renames", "--no-relative", "--root", "--diff-merges=first-parent"
_TRAILER = re.compile(r"(?:[\w-]+-by|Change-Id|Cc|git-svn-id): |-{5,}$", re.IGNORECASE)


class Commit(NamedTuple):
    """A commit as git has it. Nothing here is redacted."""

    sha: str
    time: int
    author: str
    message: str
    paths: tuple[str, ...]
    """The project's files that it changed; for a merge, against its first parent."""
    parents: int = 1
    prefix: str = ""
    """That of its repository."""
    unnamed: tuple[str, ...] = ()
    """Files that count for its tier alone: those above the root, and the whole tree if it is cut."""
    is_cut: bool = False
    """This clone lacks its parent or its files, so what it changed is unknown."""

    @property
    def subject(self) -> str:
        """The message's first line."""
        return self.message.partition("\n")[0]

    @property
    def has_title_below(self) -> bool:
        """Whether it is a merge as forges write them, with the pull request's title under `Merge ...`."""
        return self.parents > 1 and self.message.startswith("Merge ") and "\n" in self.message


def read_commits(root: Path, names: Sequence[str], prefix: str = "") -> list[Commit]:
    """Reads the commits with these full hashes, in that order, from the project's repository at `prefix`."""
    if not names:
        return []
    git, in_project = Git(root / prefix), project_paths(Repository(root / prefix, prefix))

    def read(*options: str) -> list[Commit]:
        log = log_of(git, names, *options, "--encoding=UTF-8", _FIELDS)
        return [_parse_commit(record, prefix, in_project) for record in _RECORD_START.split(log)[1:]]

    try:
        commits = read("--name-only", *_FILE_OPTIONS)
    except GitError:
        if not is_partial_clone(git.folder):
            raise
        listed = git.output("ls-tree", "-r", "-z", "--name-only", "--full-tree", "HEAD").decode("utf-8", "replace")
        tree = tuple(map(in_project, listed.split("\0")[:-1]))
        return [each._replace(unnamed=tree, is_cut=True) for each in read("--no-patch")]
    oldest = shallow_commits(git.folder)
    return [
        each._replace(paths=(), unnamed=each.paths + each.unnamed, parents=1, is_cut=True)
        if each.sha in oldest and "\nparent " in git.text("cat-file", "commit", each.sha).partition("\n\n")[0]
        else each
        for each in commits
    ]


def file_changes(repository: Repository, sha: str) -> dict[str, str]:
    """The lines that a commit added to and removed from each text file, as in `+3 -1`, if this clone has them."""
    listed = log_of(Git(repository.folder, or_nothing=True), [sha], "--numstat", "--format=", *_FILE_OPTIONS)
    rows = (row.lstrip("\n").split("\t", 2) for row in listed.split("\0") if "\t" in row)
    in_project = project_paths(repository)
    return {in_project(path): f"+{added} -{removed}" for added, removed, path in rows if added.isdigit()}


def versions_at(
    visible: VisibleFiles, revision: str, paths: list[str], owner: Repository | None = None
) -> dict[str, Opened]:
    """Those of the files that a revision of `owner`, or else of the root, has. They pass the same gate as any text."""
    if owner:
        versions = Git(owner.folder).blobs([f"{revision}:./{owner.inside(path)}" for path in paths])
    else:
        versions = read_versions(visible.root, [(revision, path) for path in paths])
    found = ((path, data) for path, data in zip(paths, versions, strict=True) if data is not None)
    blobs = [visible.past_version(path, data) for path, data in found if len(data) <= size_limit(path)]
    return {blob.admitted.path: each for blob, each in zip(blobs, visible.open(blobs), strict=True)}


def changed_symbols(old: Document | None, new: Document) -> tuple[str, ...]:
    """Names the symbols that changed, then the new ones after `+` and those that are gone after `-`."""
    before, after = _own_lines(old) if old else {}, _own_lines(new)
    changed = [name for name in after if name in before and before[name] != after[name]]
    gone = [name for name in before if name not in after]
    if new.outline.error_line is not None or new.outline.problem:  # what was not parsed may only seem to be gone
        gone = [name for name in gone if name.rpartition(".")[2] not in new.text]
    added = [name for name in after if name not in before]
    return (*changed, *(f"+{name}" for name in _outermost(added)), *(f"-{name}" for name in _outermost(gone)))


def log_of(git: Git, names: Sequence[str], *options: str) -> str:
    """What `git log -z` prints of just these commits, in that order."""
    arguments = "log", "--no-walk=unsorted", "--stdin", "-z", "--no-color", "--no-notes", *options
    return git.output(*arguments, stdin="\n".join(names) + "\n").decode("utf-8", "replace")


def require_readable(git: Git) -> None:
    """Raises GitError for a damaged repository, which would else pass for one without commits."""
    git.output("rev-list", "-1", "--branches", "--")


def project_paths(repository: Repository) -> Callable[[str], str]:
    """Turns a path from the top of a repository into the project's, which begins with `../` above the root."""
    below = repository.folder.relative_to(checkout_of(repository.folder)).as_posix()
    if below == ".":
        return lambda path: repository.prefix + path
    return lambda path: posixpath.relpath(f"/{path}", f"/{below}")


def shallow_commits(folder: Path) -> set[str]:
    """The oldest commits of a shallow clone, which git shows without parents. Any other clone has none."""
    with suppress(OSError):
        return set(((common_git_folder(folder) or folder) / "shallow").read_text("ascii", "replace").split())
    return set()


def is_partial_clone(folder: Path) -> bool:
    """Whether it was cloned with `--filter`, and so lacks old files. They are never fetched."""
    return any((common_git_folder(folder) or folder).glob("objects/pack/*.promisor"))


def clip_message(text: str) -> str:
    """Cuts a very long message between words, so that no secret is left too short to be known."""
    if len(text) <= _MOST_MESSAGE_CHARS:
        return text
    return " ".join([*text[:_MOST_MESSAGE_CHARS].rsplit(maxsplit=1)[:-1], "…"])


def is_trailer(line: str) -> bool:
    """Whether a line of a message is bookkeeping, such as `Signed-off-by:`."""
    return bool(_TRAILER.match(line))


def without_trailers(message: str) -> str:
    """A message without its lines of bookkeeping."""
    return "\n".join(line for line in message.split("\n") if not is_trailer(line)).strip()


def _parse_commit(record: str, prefix: str, in_project: Callable[[str], str]) -> Commit:
    header, author, message, *names = record.split("\0")
    sha, time, *parents = header.split(" ")
    if names:
        names[0] = names[0].removeprefix("\n")
    paths = [in_project(name) for name in names if name]
    return Commit(
        sha,
        int(time) if time.isdigit() and len(time) < 12 else 0,
        author,
        clip_message(message.replace("\r\n", "\n")).strip(),
        tuple(path for path in paths if not path.startswith("../")),
        len(list(filter(None, parents))),
        prefix,
        tuple(path for path in paths if path.startswith("../")),
    )


def _outermost(names: list[str]) -> list[str]:
    """Leaves out the symbols whose parent is in the list too."""
    known = set(names)
    return [name for name in names if name.rpartition(".")[0] not in known and name.rpartition(" > ")[0] not in known]


def _own_lines(document: Document) -> dict[str, list[str]]:
    """Each symbol's lines, less those of the symbols inside it."""
    lines = list(map(str.rstrip, split_lines(document.text)))
    symbols = [(symbol.qualified, symbol.start - 1, symbol.end) for symbol in document.outline.symbols]
    own: dict[str, list[str]] = {name: [] for name, _, _ in symbols}
    for name, start, end in reversed(symbols):
        span = lines[start:end]
        own[name] += filter(None, span)
        lines[start:end] = [""] * len(span)
    return own
