"""Reads commits from git: their messages, the files that they changed, and which of them shaped some lines."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...vaults.git import run_git

MAX_MESSAGE_CHARS = 20_000
_FIELDS = "--format=%x00%x00%H %at %P%x00%an%x00%B"
_RECORD_START = re.compile(r"\0\0(?=[0-9a-f]{40,64} -?\d* [0-9a-f ]*\0)")
_BLAME_HEADER = re.compile(rb"^([0-9a-f]{40,64}) \d+ \d+ (\d+)$", re.MULTILINE)
_LOG_OPTIONS = "--no-color", "--no-notes", "--encoding=UTF-8"
_FILE_OPTIONS = "--no-renames", "--relative", "--root", "--diff-merges=first-parent"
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
    """The files under the root that it changed; for a merge, against its first parent."""
    parents: int = 1

    @property
    def subject(self) -> str:
        """The message's first line."""
        return self.message.partition("\n")[0]

    @property
    def has_title_below(self) -> bool:
        """Whether it is a merge as forges write them, with the pull request's title under `Merge ...`."""
        return self.parents > 1 and self.message.startswith("Merge ") and "\n" in self.message


def read_commits(root: Path, names: Sequence[str]) -> list[Commit] | None:
    """Reads the commits with these full hashes, in that order. None if git cannot."""
    if not names:
        return []
    files = "--name-only", *_FILE_OPTIONS
    listed = "\n".join(names).encode() + b"\n"
    log = run_git(root, "log", "--no-walk=unsorted", "--stdin", "-z", *files, *_LOG_OPTIONS, _FIELDS, stdin=listed)
    if log is None:
        return None
    return list(map(_parse_commit, _RECORD_START.split(log.decode("utf-8", "replace"))[1:]))


def resolve_commit(root: Path, written: str) -> str | None:
    """The full hash of the one commit whose hash begins so."""
    if not re.fullmatch(r"[0-9a-fA-F]{4,64}", written):
        return None
    found = run_git(root, "rev-parse", "-q", "--verify", f"{written}^{{commit}}")
    return found.decode().strip() if found else None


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


def file_changes(root: Path, sha: str) -> dict[str, str]:
    """The lines that a commit added to and removed from each text file, as in `+3 -1`."""
    listed = run_git(root, "log", "-1", "--numstat", "-z", "--format=", *_FILE_OPTIONS, sha, "--") or b""
    rows = (row.lstrip("\n").split("\t", 2) for row in listed.decode("utf-8", "replace").split("\0") if "\t" in row)
    return {path: f"+{added} -{removed}" for added, removed, path in rows if added.isdigit()}


def blamed_lines(root: Path, path: str, spans: Spans | None, seconds: float) -> Counter[str] | None:
    """How many of these lines of the file on disk each commit wrote last. An uncommitted line has the hash "".

    Without `spans` it is the whole file. None if git cannot tell in time.
    """
    options = "--incremental", "-w", "--ignore-revs-file=", *(f"-L{start},{end}" for start, end in spans or ())
    blame = run_git(root, "blame", *options, "--", path, seconds=seconds)
    if blame is None:
        return None
    lines: Counter[str] = Counter()
    for sha, count in _BLAME_HEADER.findall(blame):
        lines[sha.decode() if sha.strip(b"0") else ""] += int(count)
    return lines


def lines_at_head(root: Path, path: str, spans: Spans) -> Spans:
    """Where HEAD has these lines of the file on disk. An edited line stands for those that it replaced."""
    options = "-U0", "--no-color", "--inter-hunk-context=0"
    diff = run_git(root, "diff", *options, "HEAD", "--", f":(literal){path}") or b""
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


def commits_of_lines(root: Path, path: str, spans: Spans, limit: int, seconds: float) -> list[str] | None:
    """The newest commits that changed these lines of the file as HEAD has it, with those that only removed some."""
    if not spans:
        return []
    return _logged(root, limit, seconds, *(f"-L{start},{end}:{path}" for start, end in spans))


def commits_of_file(root: Path, path: str, limit: int, seconds: float) -> list[str] | None:
    """The newest commits that changed a file, also under its earlier names."""
    return _logged(root, limit, seconds, "--follow", "--", f":(literal){path}")


def _logged(root: Path, limit: int, seconds: float, *arguments: str) -> list[str] | None:
    options = f"-{limit}", "--no-patch", "--no-merges", "--format=%H", *_LOG_OPTIONS
    log = run_git(root, "log", *options, *arguments, seconds=seconds)
    return None if log is None else re.findall(r"^[0-9a-f]{40,64}$", log.decode("utf-8", "replace"), re.MULTILINE)


def _parse_commit(record: str) -> Commit:
    header, author, message, *paths = record.split("\0")
    sha, time, *parents = header.split(" ")
    if paths:
        paths[0] = paths[0].removeprefix("\n")
    message = clip_message(message.replace("\r\n", "\n"))
    seconds = int(time) if time.isdigit() and len(time) < 12 else 0
    return Commit(sha, seconds, author, message.strip(), tuple(filter(None, paths)), len(list(filter(None, parents))))
