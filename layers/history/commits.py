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
_OBJECT_HEADER = re.compile(rb"[0-9a-f]+ (\w+) (\d+)")
_LOG_OPTIONS = "--no-color", "--no-notes", "--encoding=UTF-8"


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


def read_commits(root: Path, names: Sequence[str]) -> list[Commit] | None:
    """Reads the commits with these full hashes, in that order. None if git cannot."""
    if not names:
        return []
    files = "--name-only", "--no-renames", "--relative", "--root", "--diff-merges=first-parent"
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


def blamed_lines(root: Path, path: str, start: int, end: int) -> Counter[str]:
    """How many of these lines of the file on disk each commit wrote last. An uncommitted line has the hash ""."""
    blame = run_git(root, "blame", "--incremental", "-w", "--ignore-revs-file=", f"-L{start},{end}", "--", path)
    lines: Counter[str] = Counter()
    for sha, count in _BLAME_HEADER.findall(blame or b""):
        lines[sha.decode() if sha.strip(b"0") else ""] += int(count)
    return lines


def commits_of_lines(root: Path, path: str, start: int, end: int, limit: int, seconds: float) -> list[str]:
    """The newest commits that changed these lines of the file as HEAD has it, with those that only removed some."""
    arguments = f"-{limit}", "--no-patch", "--no-merges", "--format=%H", f"-L{start},{end}:{path}"
    log = run_git(root, "log", *arguments, seconds=seconds) or b""
    return re.findall(r"^[0-9a-f]{40,64}$", log.decode("utf-8", "replace"), re.MULTILINE)


def read_versions(root: Path, wanted: Sequence[tuple[str, str]]) -> list[bytes | None]:
    """The bytes of each revision and path, or None where that revision has no such file."""
    names = [f"{revision}:./{path}" if path.isprintable() else revision for revision, path in wanted]
    answer = run_git(root, "cat-file", "--batch", stdin="\n".join(names).encode() + b"\n") if wanted else None
    if not answer:
        return [None] * len(wanted)
    found: list[bytes | None] = []
    offset = 0
    for _ in wanted:  # each has a header line, then its bytes unless it is missing
        end = answer.index(b"\n", offset)
        header = _OBJECT_HEADER.fullmatch(answer, offset, end)
        offset = end + 1
        size = int(header[2]) if header else 0
        found.append(answer[offset : offset + size] if header and header[1] == b"blob" else None)
        if header:
            offset += size + 1
    return found


def _parse_commit(record: str) -> Commit:
    header, author, message, *paths = record.split("\0")
    sha, time, *parents = header.split(" ")
    if paths:
        paths[0] = paths[0].removeprefix("\n")
    if len(message) > MAX_MESSAGE_CHARS:  # cut between lines, so that no secret is left too short to be known
        message = message[:MAX_MESSAGE_CHARS].rpartition("\n")[0] + "\n…"
    seconds = int(time) if time.isdigit() and len(time) < 12 else 0
    return Commit(sha, seconds, author, message.strip(), tuple(filter(None, paths)), len(list(filter(None, parents))))
