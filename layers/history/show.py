"""Decides which commits a reply shows, and describes one for `read`: its message and the symbols that it changed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.git import GitError
from ..answers.read import Passage
from ..git.repositories import Repository
from ..perimeter.release import Released
from ..text.display import counted, one_line
from .commit_index import commit_message, safe_reason, searched_repositories
from .commits import Commit, file_changes, read_commits, resolve_commit
from .hints import HISTORY
from .messages import FoundMessage, Match, files_line, message_passage
from .privacy import CommitGate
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
        commits: dict[str, Commit] = {}
        for prefix in dict.fromkeys(each.message.source.removesuffix(each.message.key) for each in batch):
            names = [each.message.key for each in batch if each.message.source == prefix + each.message.key]
            with suppress(GitError):  # the index's coverage says that git fails there
                commits |= {prefix + each.sha: each for each in read_commits(gate.visible.root, names, prefix)}
        for match in batch:
            if (commit := commits.get(match.message.source)) is None:
                continue
            twin = seen.get(_title(commit))
            is_repeat = twin and _repeats(commit, twin)
            if not is_repeat and gate.shows(commit):
                seen[_title(commit)] = commit
                files = files_line(gate.visible_paths(commit), len(commit.paths))
                yield match, FoundMessage(HISTORY, match.message, match.weights, files=files)


def read_commit(gate: CommitGate, written: str, start: int = 1, end: int | None = None) -> Passage:
    """The commit whose hash begins with `written`: its message, then a line for each file with the changed symbols."""
    root = gate.visible.root
    commit = _find_commit(gate, written)
    if commit.unnamed and not commit.paths and not commit.is_cut:
        raise RefusedError(f"commit {written} changes nothing in {root}")
    if not gate.shows(commit):
        if gate.failure:
            raise GitError(safe_reason(gate.visible, gate.failure))
        if gate.undecided:
            raise RefusedError(
                f"commit {written} is not shown until its files are traced; ask again to go on with that"
            )
        why = "this clone lacks what it changed, which may be" if commit.is_cut else "it touches or names"
        raise RefusedError(f"commit {written} is not shown: {why} a private file")
    found = FoundMessage(HISTORY, commit_message(commit), {})
    return message_passage(found, [*found.lines, *_change_lines(gate, commit)], start, end)


def _find_commit(gate: CommitGate, written: str) -> Commit:
    """The one commit that has such a hash in any of the project's repositories."""
    prefixes: dict[str, str] = {}
    failure = None
    for folder, prefix in searched_repositories(gate.visible):
        try:
            prefixes.setdefault(resolve_commit(folder, written), prefix)
        except GitError as error:
            failure = error
    prefixes.pop("", None)
    if len(prefixes) == 1:
        sha, prefix = prefixes.popitem()
        return read_commits(gate.visible.root, [sha], prefix)[0]
    raise failure or BadInputError(
        f"{written[:64]!r} is not the start of one commit's hash here; `query --vault {HISTORY}` finds commits"
    )


def _repeats(commit: Commit, twin: Commit) -> bool:
    """Whether a commit says nothing beyond another of the same title. In another repository it is another change."""
    if commit.prefix != twin.prefix:
        return commit.sha == twin.sha
    return twin.parents > 1 or commit.parents > 1 or twin.message == commit.message


def _title(commit: Commit) -> str:
    title, _, body = commit.message.partition("\n")
    if commit.has_title_below:
        title = body.strip().partition("\n")[0]
    return _PULL_NUMBER.sub("", title).casefold()


def _change_lines(gate: CommitGate, commit: Commit) -> list[str]:
    """A line for each file. In the first few, `+` stands before a new symbol and `-` before one that is gone."""
    if commit.is_cut:
        return ["changed: unknown, since this clone is shallow or partial"]
    visible, paths = gate.visible, gate.visible_paths(commit)
    counts, owner = file_changes(visible.root, commit), Repository(visible.root / commit.prefix, commit.prefix)
    parsed = paths[:_FILES_PARSED] if counts else []  # a partial clone may lack the files
    before, after = (versions_at(visible, revision, parsed, owner) for revision in (f"{commit.sha}^", commit.sha))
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
