"""Why some lines are as they are: the commits that shaped them, and the reply of `why` within its budget."""

import math
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from pydantic import BaseModel

from ...vaults.limits import WHY_SECONDS
from ..answers.pointers import CitedMemory, memory_lines
from ..perimeter.injection import injection_lines
from ..perimeter.release import WITHHELD_NAME
from ..reply import Format, Reply, note_lines
from ..text.escapes import one_line
from ..text.phrases import clip_to_bytes, counted
from .commit_index import commit_message
from .commits import (
    Commit,
    blamed_lines,
    commits_of_file,
    commits_of_lines,
    lines_at_head,
    read_commits,
    without_trailers,
)
from .present import KEY_CHARS, author_of, day_of
from .privacy import CommitGate

_MOST_COMMITS = 60
_SUBJECT_BYTES = 120
_BODY_BYTES = (900, 600, 400, 280, 200, 140)
"""The lengths to which reasons are cut, one after the other, before a commit is left out."""
_MOST_SHOWN = 8
_SWEEPING_FILES = 10
_SHORTEST_REASON = 20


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


class Why(Reply):
    """The reply to `why`."""

    target: str
    memories: list[CitedMemory]
    rejected: list[RejectedApproach]
    commits: list[ShapingCommit]
    """Newest first."""
    omitted: int = 0
    """How many rejected approaches and commits did not fit."""
    notes: list[str]

    def as_text(self) -> str:
        """The place, the memories, the rejected approaches, then the commits."""
        lines = [one_line(self.target), *memory_lines(self.memories)]
        lines += [each.as_text() for each in (*self.rejected, *self.commits)]
        if self.omitted:
            lines.append(f"and {self.omitted} more; ask about fewer lines")
        return "\n".join(lines + note_lines(list(map(one_line, self.notes))))


def shaping_commits(
    gate: CommitGate, path: str, spans: Sequence[tuple[int, int]] | None
) -> tuple[list[tuple[Commit, int]], list[str]]:
    """The commits that changed these lines, or with None the file, newest first. Also returns notes on them.

    Each comes with how many of today's lines it wrote. Whether it may be shown is not decided yet.
    """
    root, notes = gate.visible.root, []
    with ThreadPoolExecutor(1) as beside:
        blaming = beside.submit(blamed_lines, root, path, spans, WHY_SECONDS)
        if spans is None:
            logged = commits_of_file(root, path, _MOST_COMMITS, WHY_SECONDS)
        else:
            logged = commits_of_lines(root, path, lines_at_head(root, path, spans), _MOST_COMMITS, WHY_SECONDS)
    blamed = blaming.result()
    if blamed is None and not logged:
        return [], ["git has no history of this file, or did not find it in time"]
    if blamed is None or logged is None:
        notes.append("partial: git did not trace all of the history in time")
    owners = blamed or Counter[str]()
    if uncommitted := owners.pop("", 0):
        notes.append(f"{counted(uncommitted, 'line')} not committed yet")
    names = list(dict.fromkeys([*(logged or ()), *(sha for sha, _ in owners.most_common(_MOST_COMMITS))]))
    commits = sorted(read_commits(root, names) or [], key=lambda commit: -commit.time)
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
    if hidden:
        reply.notes.append(f"{counted(hidden, 'commit')} left out for touching private files")
    omitted_before = reply.omitted
    for count in range(len(allowed), -1, -1):
        reply.omitted = omitted_before + len(commits) - hidden - count
        chosen = [allowed[at] for at in sorted(list(allowed)[:count])]
        for size in _BODY_BYTES if count > 3 else (*_BODY_BYTES, _SHORTEST_REASON):
            reply.commits = [each.model_copy(update={"body": clip_to_bytes(each.body, size)}) for each in chosen]
            if reply.size(form) <= budget:
                return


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
        date=day_of(commit.time),
        author=author_of(message),
        subject=clip_to_bytes(subject, _SUBJECT_BYTES),
        body=" ".join(body.split()),
        lines=lines,
        flags=["injection"] if suspect else [],
    )
