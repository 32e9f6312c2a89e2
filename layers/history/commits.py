"""Reads commits from git: their messages, the files that they changed, and which of them shaped some lines.

A failure of git raises GitError.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...vaults.git import GitError, ask_git, run_git
from ...vaults.roots import common_git_folder, top_level
from ..git.repositories import Repository

MAX_MESSAGE_CHARS = 20_000
BRANCHES = "--ignore-missing", "HEAD", "--branches", "--remotes"
_FIELDS = "--format=%x00%x00%H %at %P%x00%an%x00%B"
_RECORD_START = re.compile(r"\0\0(?=[0-9a-f]{40,64} -?\d* [0-9a-f ]*\0)")
_BLAME_HEADER = re.compile(rb"^([0-9a-f]{40,64}) \d+ \d+ (\d+)$", re.MULTILINE)
_LOG_OPTIONS = "--no-color", "--no-notes", "--encoding=UTF-8"
_FILE_OPTIONS = "--no-renames", "--no-relative", "--root", "--diff-merges=first-parent"
_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_TRAILER = re.compile(r"(?:[\w-]+-by|Change-Id|Cc|git-svn-id): |-{5,}$", re.IGNORECASE)

Spans = Sequence[tuple[int, int]]
"""Ranges of lines, each from its first to its last."""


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
    folder, in_project = root / prefix, project_paths(Repository(root / prefix, prefix))

    def read(*options: str) -> list[Commit]:
        asked = "\n".join(names).encode() + b"\n"
        log = ask_git(
            folder, "log", "--no-walk=unsorted", "--stdin", "-z", *options, *_LOG_OPTIONS, _FIELDS, stdin=asked
        )
        records = _RECORD_START.split(log.decode("utf-8", "replace"))[1:]
        return [_parse_commit(record, prefix, in_project) for record in records]

    try:
        commits = read("--name-only", *_FILE_OPTIONS)
    except GitError:
        if not is_partial_clone(folder):
            raise
        listed = ask_git(folder, "ls-tree", "-r", "-z", "--name-only", "--full-tree", "HEAD")
        tree = tuple(map(in_project, listed.decode("utf-8", "replace").split("\0")[:-1]))
        return [each._replace(unnamed=tree, is_cut=True) for each in read("--no-patch")]
    oldest = shallow_commits(folder)
    return [
        each._replace(paths=(), unnamed=each.paths + each.unnamed, parents=1, is_cut=True)
        if each.sha in oldest and b"\nparent " in ask_git(folder, "cat-file", "commit", each.sha).partition(b"\n\n")[0]
        else each
        for each in commits
    ]


def project_paths(repository: Repository) -> Callable[[str], str]:
    """Turns a path from the top of a repository into the project's, which begins with `../` above the root."""
    below = repository.folder.relative_to(top_level(repository.folder) or repository.folder).as_posix()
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


def resolve_commit(folder: Path, written: str) -> str:
    """The full hash of the one commit whose hash begins so. Empty if there is none."""
    if not re.fullmatch(r"[0-9a-fA-F]{4,64}", written):
        return ""
    return ask_git(folder, "rev-parse", "-q", "--verify", f"{written}^{{commit}}", may_say_no=True).decode().strip()


def clip_message(text: str) -> str:
    """Cuts a very long message between words, so that no secret is left too short to be known."""
    if len(text) <= MAX_MESSAGE_CHARS:
        return text
    return " ".join([*text[:MAX_MESSAGE_CHARS].rsplit(maxsplit=1)[:-1], "…"])


def is_trailer(line: str) -> bool:
    """Whether a line of a message is bookkeeping, such as `Signed-off-by:`."""
    return bool(_TRAILER.match(line))


def without_trailers(message: str) -> str:
    """A message without its lines of bookkeeping."""
    return "\n".join(line for line in message.split("\n") if not is_trailer(line)).strip()


def file_changes(root: Path, commit: Commit) -> dict[str, str]:
    """The lines that a commit added to and removed from each text file, as in `+3 -1`, if this clone has them."""
    folder = root / commit.prefix
    listed = run_git(folder, "log", "-1", "--numstat", "-z", "--format=", *_FILE_OPTIONS, commit.sha, "--") or b""
    rows = (row.lstrip("\n").split("\t", 2) for row in listed.decode("utf-8", "replace").split("\0") if "\t" in row)
    in_project = project_paths(Repository(folder, commit.prefix))
    return {in_project(path): f"+{added} -{removed}" for added, removed, path in rows if added.isdigit()}


def blamed_lines(root: Path, path: str, spans: Spans | None, seconds: float, *revision: str) -> Counter[str]:
    """How many of these lines of the file on disk each commit wrote last. An uncommitted line has the hash "".

    Without `spans` it is the whole file.
    """
    options = "--incremental", "-w", "--no-ignore-revs-file", *(f"-L{start},{end}" for start, end in spans or ())
    blame = ask_git(root, "blame", *options, *revision, "--", path, seconds=seconds)
    lines: Counter[str] = Counter()
    for sha, count in _BLAME_HEADER.findall(blame):
        lines[sha.decode() if sha.strip(b"0") else ""] += int(count)
    return lines


def lines_at_head(root: Path, path: str, spans: Spans) -> Spans:
    """Where HEAD has these lines of the file on disk. An edited line stands for those that it replaced."""
    options = "-U0", "--no-color", "--inter-hunk-context=0"
    diff = ask_git(root, "diff", *options, "HEAD", "--", f":(literal){path}")
    hunks = [[int(number or 1) for number in hunk] for hunk in _HUNK.findall(diff)]

    def at_head(line: int, *, is_last: bool) -> int:
        shift = 0
        for old, removed, new, added in hunks:
            if line < (new if added else new + 1):  # a side without lines is numbered by the line before it
                break
            if line < new + added:
                first = old if removed else old + 1
                return first + removed - 1 if is_last else first
            shift += removed - added
        return line + shift

    moved = [(at_head(start, is_last=False), at_head(end, is_last=True)) for start, end in spans]
    return [(start, end) for start, end in moved if start <= end]


def commits_of_lines(root: Path, path: str, spans: Spans, limit: int, seconds: float) -> list[str]:
    """The newest commits that changed these lines of the file as HEAD has it, with those that only removed some."""
    if not spans:
        return []
    return _logged(root, limit, seconds, *(f"-L{start},{end}:{path}" for start, end in spans))


def commits_of_file(root: Path, path: str, limit: int, seconds: float, *, follow: bool = True) -> list[str]:
    """The newest commits that changed a file; with `follow`, also under its earlier names."""
    return _logged(root, limit, seconds, "--follow" if follow else "--no-follow", "--", f":(literal){path}")


def _logged(root: Path, limit: int, seconds: float, *arguments: str) -> list[str]:
    options = f"-{limit}", "--no-patch", "--no-merges", "--format=%H", *_LOG_OPTIONS
    log = ask_git(root, "log", *options, *arguments, seconds=seconds)
    return re.findall(r"^[0-9a-f]{40,64}$", log.decode("utf-8", "replace"), re.MULTILINE)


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
