"""Decides which commits a reply shows, and describes one for `read`: its message and the symbols that it changed."""

import re
from collections.abc import Iterator, Sequence

from ...vaults.errors import BadInputError, RefusedError
from ..answers.read import Passage
from ..perimeter.release import Released
from ..text.escapes import one_line
from ..text.phrases import counted
from ..worktree import repository_top
from .commit_index import commit_message
from .commits import Commit, file_changes, read_commits, resolve_commit
from .matching import Match
from .present import FoundMessage, files_line, message_passage
from .privacy import CommitGate
from .question_kinds import HISTORY
from .versions import changed_symbols, versions_at

_AT_ONCE = 8
_MOST_TRIED = 48
_FILES_PARSED = 20
_MOST_SYMBOLS = 12
_PULL_NUMBER = re.compile(r" *\(#\d+\)$")


def shown_commits(gate: CommitGate, matches: Sequence[Match]) -> Iterator[tuple[Match, FoundMessage]]:
    """Those of the matches that today's tiers allow, in order. Of two that say the same, as a merge may, the first."""
    seen: dict[str, Commit] = {}
    for start in range(0, min(len(matches), _MOST_TRIED), _AT_ONCE):
        batch = matches[start : start + _AT_ONCE]
        commits = read_commits(gate.visible.root, [each.message.key for each in batch]) or []
        for match, commit in zip(batch, commits, strict=False):
            twin = seen.get(_title(commit))
            is_repeat = twin and (twin.parents > 1 or commit.parents > 1 or twin.message == commit.message)
            if not is_repeat and gate.shows(commit):
                seen[_title(commit)] = commit
                files = files_line(gate.visible_paths(commit), len(commit.paths))
                yield match, FoundMessage(HISTORY, match.message, match.weights, files=files)


def read_commit(gate: CommitGate, written: str, start: int = 1, end: int | None = None) -> Passage:
    """The commit whose hash begins with `written`: its message, then a line for each file with the changed symbols."""
    root = gate.visible.root
    top = repository_top(root)
    sha = resolve_commit(root, written) if top else None
    commit = next(iter(read_commits(root, [sha]) or []), None) if sha else None
    if commit is None:
        raise BadInputError(
            f"{written[:64]!r} is not the start of one commit's hash here; `query --vault {HISTORY}` finds commits"
        )
    if top != root and not commit.paths:
        raise RefusedError(f"commit {written} changes nothing in {root}")
    if not gate.shows(commit):
        raise RefusedError(f"commit {written} is not shown: it touches or names a private file")
    found = FoundMessage(HISTORY, commit_message(commit), {})
    return message_passage(found, [*found.lines, *_change_lines(gate, commit)], start, end)


def _title(commit: Commit) -> str:
    title, _, body = commit.message.partition("\n")
    if commit.has_title_below:
        title = body.strip().partition("\n")[0]
    return _PULL_NUMBER.sub("", title).casefold()


def _change_lines(gate: CommitGate, commit: Commit) -> list[str]:
    """A line for each file. In the first few, `+` stands before a new symbol and `-` before one that is gone."""
    paths, counts = gate.visible_paths(commit), file_changes(gate.visible.root, commit.sha)
    parsed = paths[:_FILES_PARSED]
    before, after = versions_at(gate.visible, f"{commit.sha}^", parsed), versions_at(gate.visible, commit.sha, parsed)
    lines = []
    for path in paths:
        old, new = before.get(path), after.get(path)
        line = f"changed: {path} {counts.get(path, '')}".rstrip()
        if isinstance(new, Released) and gate.allows(new.tier) and (old is None or isinstance(old, Released)):
            symbols = changed_symbols(old.document if old else None, new.document)
            named = list(symbols[:_MOST_SYMBOLS])
            if len(symbols) > len(named):
                named.append(f"{len(symbols) - len(named)} more")
            if named:
                line += f": {', '.join(named)}"
        elif old is not None and new is None:
            line += " (deleted)"
        lines.append(one_line(line))
    if len(commit.paths) > len(paths):
        lines.append(f"changed: {counted(len(commit.paths) - len(paths), 'other file')}")
    return lines
