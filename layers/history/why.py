"""Why some lines are as they are: the commits that shaped them, and the reply of `why` within its budget."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from ...vaults.git import Git, GitError, GitTimeoutError
from ...vaults.limits import WHY_SECONDS
from ..answers.pointers import CitedMemory, memory_lines
from ..git.repositories import changed_files, owner_of
from ..git.worktree import repository_top
from ..perimeter.injection import injection_lines
from ..perimeter.release import WITHHELD_NAME
from ..reply import Format, Reply, note_lines
from ..text.display import clip_to_bytes, counted, one_line
from .commit_index import SHALLOW, commit_message, safe_reason
from .commits import Commit, is_partial_clone, read_commits, require_readable, shallow_commits, without_trailers
from .messages import KEY_CHARS, author_of, utc_date
from .privacy import CommitGate

_MOST_COMMITS = 60
_SUBJECT_BYTES = 120
_BODY_BYTES = (900, 600, 400, 280, 200, 140)
"""The lengths to which reasons are cut, one after the other, before a commit is left out."""
_REASON_BYTES = 300
_MOST_SHOWN = 8
_SWEEPING_FILES = 10
_SHORTEST_REASON = 20
_BLAME_HEADER = re.compile(rb"^([0-9a-f]{40,64}) \d+ \d+ (\d+)$", re.MULTILINE)
_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)

Spans = Sequence[tuple[int, int]]
"""Ranges of lines, each from its first to its last."""

WritingKind = Literal["decision", "instructions", "agent's note"]


class ShapingCommit(BaseModel):
    """A commit that changed the lines."""

    sha: str
    date: str
    author: str
    subject: str
    body: str = ""
    """On one line, and cut to fit. `read commit:SHA` has all of it."""
    lines: int
    """How many of the lines are still as it wrote them."""
    flags: list[str]

    def as_text(self) -> str:
        """A line for the commit, and one for its reasons."""
        owned = f" ({counted(self.lines, 'line')})" if self.lines else ""
        flags = "".join(f" [{flag}]" for flag in self.flags)
        heading = one_line(f"commit:{self.sha} {self.date} {self.author}{owned}{flags}: {self.subject}")
        return f"{heading}\n  {one_line(self.body)}" if self.body else heading


class RejectedApproach(BaseModel):
    """Something that a handoff about this code says was tried and given up."""

    text: str
    handoff: int
    actor: str
    date: str

    def as_text(self) -> str:
        """One line."""
        return one_line(f"rejected ({self.actor}, {self.date}, handoff {self.handoff}): {self.text}")


class Writing(BaseModel):
    """A line that names the code, in a decision record, an instruction file or an agent's own memory."""

    kind: WritingKind
    path: str
    line: int
    text: str
    flags: list[str]

    def as_text(self) -> str:
        """One line."""
        flags = "".join(f" [{flag}]" for flag in self.flags)
        return one_line(f'{self.kind} {self.path}:{self.line}{flags}: "{self.text}"')


class PastWork(BaseModel):
    """A conversation that changed the code, or tried to. `read work:ID` has all of its record."""

    id: str
    date: str
    actor: str
    request: str
    tests: str | None = None
    commit: str | None = None
    dead_end: str | None = None

    def as_text(self) -> str:
        """One line."""
        facts = {"tests": self.tests, "commit": self.commit, "dead end:": self.dead_end and f'"{self.dead_end}"'}
        known = "".join(f"; {name} {value}" for name, value in facts.items() if value)
        return one_line(f'work:{self.id} {self.date} {self.actor}: "{self.request}"{known}')


class Why(Reply):
    """The reply to `why`."""

    target: str
    memories: list[CitedMemory]
    written: list[Writing] = Field(default_factory=list)
    work: list[PastWork] = Field(default_factory=list)
    rejected: list[RejectedApproach]
    commits: list[ShapingCommit]
    """Newest first."""
    omitted: int = 0
    """How many of all but the memories did not fit."""
    notes: list[str]

    def as_text(self) -> str:
        """The place, the memories, what is written, past work, rejected approaches, then the commits."""
        lines = [one_line(self.target), *memory_lines(self.memories)]
        lines += [each.as_text() for each in (*self.written, *self.work, *self.rejected, *self.commits)]
        if self.omitted:
            lines.append(f"and {self.omitted} more; ask about fewer lines")
        return "\n".join(lines + note_lines(list(map(one_line, self.notes))))


def shaping_commits(gate: CommitGate, path: str, spans: Spans | None) -> tuple[list[tuple[Commit, int]], list[str]]:
    """The commits that changed these lines, or with None the file, newest first. Also returns notes on them.

    Each comes with how many of today's lines it wrote. Whether it may be shown is not decided yet.
    """
    root, notes = gate.visible.root, []
    owner = owner_of(root, path)
    if not repository_top(owner.folder):
        return [], ["there are no commits: git does not know this folder"]
    try:
        owners, logged, failure = _trace(owner.folder, owner.inside(path), spans)
        uncommitted = owners.pop("", 0)
        names = list(dict.fromkeys([*logged, *(sha for sha, _ in owners.most_common(_MOST_COMMITS))]))
        commits = sorted(read_commits(root, names, owner.prefix), key=lambda commit: -commit.time)
    except GitError as error:
        return [], [f"the commits are unknown: {_explain(gate, owner.folder, error)}"]
    if failure:
        extent = "partial" if owners or spans is None else "partial, and perhaps of other lines of the file"
        notes.append(f"{extent}: {_explain(gate, owner.folder, failure)}")
    if uncommitted:
        notes.append(f"{counted(uncommitted, 'line')} not committed yet")
    elif not commits and not owners and spans is None:
        notes.append("no commit has this file")
    if oldest := shallow_commits(owner.folder):  # git credits these with all that is older
        older = [commit.sha for commit in commits if commit.is_cut and commit.sha in oldest]
        lines = sum(owners[sha] for sha in older)
        notes.append(f"the origin of {counted(lines, 'line')} is cut off: {SHALLOW}" if lines else SHALLOW)
        commits = [commit for commit in commits if commit.sha not in older]
    return [(commit, owners[commit.sha]) for commit in commits], notes


def add_commits(reply: Why, gate: CommitGate, commits: list[tuple[Commit, int]], form: Format, budget: int) -> None:
    """Fills the rest of the budget with the commits that tell most. Reasons are cut before a commit is left out."""
    by_worth = sorted(range(len(commits)), key=lambda at: -_worth(*commits[at], is_end=at in (0, len(commits) - 1)))
    allowed: dict[int, ShapingCommit] = {}
    hidden = 0
    for at in by_worth:
        if len(allowed) == _MOST_SHOWN:
            break
        if gate.shows(commits[at][0]):
            allowed[at] = _shaping_commit(*commits[at])
        else:
            hidden += 1
    if gate.undecided:
        remedy = clip_to_bytes(safe_reason(gate.visible, gate.failure), _REASON_BYTES) if gate.failure else "ask again"
        reply.notes.append(
            f"partial: {counted(gate.undecided, 'commit')} left out until the files are traced; {remedy}"
        )
    if hidden > gate.undecided:
        reply.notes.append(f"{counted(hidden - gate.undecided, 'commit')} left out for touching private files")
    omitted_before = reply.omitted
    for count in range(len(allowed), -1, -1):
        reply.omitted = omitted_before + len(commits) - hidden - count
        chosen = [allowed[at] for at in sorted(list(allowed)[:count])]
        for size in _BODY_BYTES if count > 3 else (*_BODY_BYTES, _SHORTEST_REASON):
            reply.commits = [each.model_copy(update={"body": clip_to_bytes(each.body, size)}) for each in chosen]
            if reply.size(form) <= budget:
                return


def _trace(folder: Path, path: str, spans: Spans | None) -> tuple[Counter[str], list[str], GitError | None]:
    """How many lines each commit wrote, the commits that changed them, and what kept git from telling it all.

    `git blame` tells the first. `git log -L` also finds the commits that only removed lines, and follows renames.
    """
    git, whole_file = Git(folder, seconds=WHY_SECONDS), ("--", f":(literal){path}")
    if not git.object_named(f"HEAD:./{path}"):
        require_readable(git)
        with suppress(GitError):  # one that is staged may have been renamed
            return _blamed_lines(git, path, spans), [], None
        lines = sum(end - start + 1 for start, end in spans or ())
        return Counter({"": lines} if lines else {}), [], None
    # Without its filter, such a file differs from git's copy in every line.
    at_head = ["HEAD"] if git.filtered([path]) and path not in changed_files(folder) else []
    owners, logged, failure = Counter[str](), [], None
    with ThreadPoolExecutor(1) as beside:
        blaming = beside.submit(_blamed_lines, git, path, spans, *at_head)
        try:
            if spans is None:
                logged = _logged(git, "--follow", *whole_file)
            elif spans := spans if at_head else _lines_at_head(git, path, spans):
                logged = _logged(git, *(f"-L{start},{end}:{path}" for start, end in spans))
        except GitError as error:
            failure = error
    try:
        owners = blaming.result()
    except GitError as error:
        failure = error
    if failure and not owners and not logged:
        logged = _logged(git, "--no-follow", *whole_file)  # this reads no content
    return owners, logged, failure


def _blamed_lines(git: Git, path: str, spans: Spans | None, *revision: str) -> Counter[str]:
    """How many of these lines of the file on disk each commit wrote last. An uncommitted line has the hash ""."""
    options = "--incremental", "-w", "--no-ignore-revs-file", *(f"-L{start},{end}" for start, end in spans or ())
    lines: Counter[str] = Counter()
    for sha, count in _BLAME_HEADER.findall(git.output("blame", *options, *revision, "--", path)):
        lines[sha.decode() if sha.strip(b"0") else ""] += int(count)
    return lines


def _lines_at_head(git: Git, path: str, spans: Spans) -> Spans:
    """Where HEAD has these lines of the file on disk. An edited line stands for those that it replaced."""
    diff = git.output("diff", "-U0", "--no-color", "--inter-hunk-context=0", "HEAD", "--", f":(literal){path}")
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


def _logged(git: Git, *arguments: str) -> list[str]:
    """The hashes of the newest commits that `git log` lists."""
    options = f"-{_MOST_COMMITS}", "--no-patch", "--no-merges", "--format=%H", "--no-color", "--no-notes"
    return re.findall(r"^[0-9a-f]{40,64}$", git.text("log", *options, "--encoding=UTF-8", *arguments), re.MULTILINE)


def _explain(gate: CommitGate, folder: Path, error: GitError) -> str:
    if is_partial_clone(folder) and not isinstance(error, GitTimeoutError):
        return "this clone was made with --filter and lacks old files; `git blame` on the file fetches them"
    return clip_to_bytes(safe_reason(gate.visible, error), _REASON_BYTES)


def _worth(commit: Commit, lines: int, *, is_end: bool) -> float:
    """A commit tells most if its lines survive, it gives reasons, and it is about this code and not the whole tree.

    The first commit and the latest count for more.
    """
    gives_reasons = len(without_trailers(commit.message)) - len(commit.subject) >= _SHORTEST_REASON
    worth = 1 + math.log2(1 + lines) + (1.5 if gives_reasons else 0) + (1.5 if is_end else 0)
    return worth / (1 + math.log2(max(len(commit.paths) / _SWEEPING_FILES, 1)) ** 2)


def _shaping_commit(commit: Commit, lines: int) -> ShapingCommit:
    message = commit_message(commit)
    suspect = set(injection_lines(message.text))
    text = "\n".join(WITHHELD_NAME if at in suspect else line for at, line in enumerate(message.text.split("\n"), 1))
    subject, _, body = without_trailers(text).partition("\n")
    return ShapingCommit(
        sha=commit.sha[:KEY_CHARS],
        date=utc_date(commit.time),
        author=author_of(message),
        subject=clip_to_bytes(subject, _SUBJECT_BYTES),
        body=" ".join(body.split()),
        lines=lines,
        flags=["injection"] if suspect else [],
    )
