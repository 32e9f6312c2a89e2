"""Keeps the index of commit messages in step with the HEAD of each of a project's repositories, and shows its commits.

A project in a subfolder has the commits that touch that folder. Tiers are checked when a commit is stored, and again
before it is shown.
"""

import json
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.git import Git, GitError
from ...vaults.index.messages import Coverage, Message, MessageIndex
from ...vaults.limits import MAX_HISTORY_COMMITS
from ...vaults.registry import HISTORY
from ...vaults.tiers import Tier
from ..answers.read import Passage
from ..git.repositories import Repository, repositories_in
from ..indexing.visible_files import VisibleFiles
from ..perimeter.file_list import folders_above
from ..perimeter.release import Released
from ..perimeter.safe_lines import redacted_line
from ..redaction.redact import redact
from ..text.decoding import storable
from ..text.display import counted, one_line
from ..text.terms import term_text
from .commits import (
    Commit,
    changed_symbols,
    file_changes,
    read_commits,
    require_readable,
    shallow_commits,
    versions_at,
    without_trailers,
)
from .hints import digest_of, git_stamp, indexed_repositories
from .messages import FoundMessage, index_in_steps, message_passage
from .privacy import CommitGate

SHALLOW = "this clone is shallow; `git fetch --unshallow` brings the older commits"
_FIRST_BATCH, _LARGEST_BATCH = 250, 4000
_PATHS_SEARCHED = 10
_PATIENT_SECONDS = 1
_AT_ONCE = 8
_MOST_TRIED = 48
_FILES_NAMED, _FILES_PARSED = 3, 20
_MOST_SYMBOLS = 12
_HASH = re.compile(r"[0-9a-fA-F]{4,64}")
_PULL_NUMBER = re.compile(r" *\(#\d+\)$")


def update_commits(index: MessageIndex, visible: VisibleFiles, deadline: float) -> Coverage:
    """Adds the commits that each HEAD has gained, newest first, and drops those that it has lost, as after a rebase.

    It stops at `deadline`, on the monotonic clock, and goes on from there the next time. While git's files are as they
    were it starts no git, unless the caller has time to spare: then it looks for new clones all the same.
    """
    root = visible.root
    known = indexed_repositories(index)
    if index.meta("stamp") == git_stamp(root, known) and deadline - time.monotonic() < _PATIENT_SECONDS:
        return Coverage(index.meta("note"))
    repositories = _searched_repositories(visible)
    prefixes = [each.prefix for each in repositories]
    stamp = git_stamp(root, prefixes)
    if index.meta("stamp") == stamp:
        return Coverage(index.meta("note"))
    index.set_meta("stamp", "")
    index.set_meta("repositories", json.dumps(prefixes))
    index.remove(source for source in index.stamps() if _prefix_of(source) not in prefixes)
    gate, coverages = CommitGate(visible, private=True, deadline=deadline), []
    for repository in repositories:
        try:
            coverage = _update_repository(index, gate, repository, deadline)
        except GitError as error:
            coverage = Coverage(f"partial: the commits cannot be read; {safe_reason(visible, error)}", unfinished=True)
        if coverage.note and repository.prefix and visible.shows(visible.tier_by_name(f"{repository.prefix}*")):
            coverage = coverage._replace(note=f"{coverage.note} (in {repository.prefix})")
        coverages.append(coverage)
    worst = max(coverages, key=lambda each: (each.unfinished, bool(each.note)), default=Coverage())
    if not worst.unfinished:
        worst = worst if index.stamps() else Coverage("there is no history: this folder has no git commits")
        index.set_meta("note", worst.note)
        index.set_meta("stamp", stamp)
    return worst


def shown_commits(gate: CommitGate, matches: Sequence[FoundMessage]) -> Iterator[FoundMessage]:
    """Those of the matches that today's tiers allow, in order. Of two that say the same, as a merge may, the first."""
    seen: dict[str, Commit] = {}
    for start in range(0, min(len(matches), _MOST_TRIED), _AT_ONCE):
        batch = {match.message.source: match for match in matches[start : start + _AT_ONCE]}
        commits: dict[str, Commit] = {}
        for prefix in dict.fromkeys(map(_prefix_of, batch)):
            names = [source.removeprefix(prefix) for source in batch if _prefix_of(source) == prefix]
            with suppress(GitError):  # the index's coverage says that git fails there
                commits |= {prefix + each.sha: each for each in read_commits(gate.visible.root, names, prefix)}
        for source, match in batch.items():
            if (
                (commit := commits.get(source))
                and not _repeats(commit, seen.get(_title(commit)))
                and gate.shows(commit)
            ):
                seen[_title(commit)] = commit
                yield match._replace(files=_files_line(gate.visible_paths(commit), len(commit.paths)))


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


def safe_reason(visible: VisibleFiles, error: GitError) -> str:
    """Why git failed, unless its words name a private file."""
    return "git failed" if visible.names_private(str(error)) else redacted_line(str(error))


def commit_message(commit: Commit, tier: Tier = Tier.SEMI_PRIVATE, paths: tuple[str, ...] = ()) -> Message:
    """A commit as it is stored and shown: redacted, and with only the `paths` that may be named."""
    text = redact(storable(commit.message))
    title, _, body = without_trailers(text).partition("\n")
    if commit.has_title_below:
        merge_line, (title, _, body) = title, body.strip().partition("\n")
        body = f"{merge_line}\n{body}"
    context = term_text(" ".join(paths)) if len(paths) <= _PATHS_SEARCHED else ""
    author = redacted_line(commit.author)
    terms = term_text(title), term_text(body), context
    return Message(commit.prefix + commit.sha, commit.sha, commit.time, int(tier), author, text, paths, *terms)


def _searched_repositories(visible: VisibleFiles) -> list[Repository]:
    """The project's repositories, but for those in folders that its settings leave out."""
    found = [each for each in repositories_in(visible.root) if each.prefix == storable(each.prefix)]
    return [each for each in found if all(map(visible.perimeter.may_enter, folders_above(each.prefix)))]


def _prefix_of(source: str) -> str:
    return source[: source.rfind("/") + 1]


def _update_repository(index: MessageIndex, gate: CommitGate, repository: Repository, deadline: float) -> Coverage:
    """A commit is indexed again if the clone was deepened, or another file has moved to a private place."""
    folder, prefix = repository
    only_here = [] if (folder / ".git").exists() else ["."]  # a project in a subfolder has the commits that touch it
    git, oldest = Git(folder), shallow_commits(folder)
    names = git.text("rev-list", "--ignore-missing", f"-{MAX_HISTORY_COMMITS + 1}", "HEAD", "--", *only_here).split()
    if not names:
        require_readable(git)
    stamp = digest_of([sorted(oldest), gate.moved_to_private(prefix)])
    wanted = {prefix + sha: stamp for sha in names[:MAX_HISTORY_COMMITS]}
    known = index.stamps().items()
    index.remove(source for source, each in known if _prefix_of(source) == prefix and wanted.get(source) != each)

    def read(sources: list[str]) -> list[Message]:
        commits = read_commits(gate.visible.root, [source.removeprefix(prefix) for source in sources], prefix)
        return [
            commit_message(commit, tier, tuple(gate.visible_paths(commit)))
            for commit in commits
            if (tier := gate.tier(commit)) is not Tier.DO_NOT_EXTRACT
        ]

    unread = index_in_steps(index, wanted, read, deadline, (_FIRST_BATCH, _LARGEST_BATCH))
    moves = gate.moves_in(prefix)
    if left := max(unread, len(moves.pending), moves.unsought):
        note = f"partial: {left:,} older commits are not indexed yet; query --vault {HISTORY} goes on with them"
        return Coverage(note, unfinished=True)
    if len(names) > len(wanted):
        return Coverage(f"only the newest {MAX_HISTORY_COMMITS:,} commits are searched")
    return Coverage(SHALLOW if oldest else "")


def _find_commit(gate: CommitGate, written: str) -> Commit:
    """The one commit that has such a hash in any of the project's repositories."""
    prefixes: dict[str, str] = {}
    failure = None
    for folder, prefix in _searched_repositories(gate.visible) if _HASH.fullmatch(written) else ():
        try:
            prefixes.setdefault(Git(folder).commit_named(written), prefix)
        except GitError as error:
            failure = error
    prefixes.pop("", None)
    if len(prefixes) == 1:
        sha, prefix = prefixes.popitem()
        return read_commits(gate.visible.root, [sha], prefix)[0]
    raise failure or BadInputError(
        f"{written[:64]!r} is not the start of one commit's hash here; `query --vault {HISTORY}` finds commits"
    )


def _repeats(commit: Commit, twin: Commit | None) -> bool:
    """Whether a commit says nothing beyond another of the same title. In another repository it is another change."""
    if twin is None:
        return False
    if commit.prefix != twin.prefix:
        return commit.sha == twin.sha
    return twin.parents > 1 or commit.parents > 1 or twin.message == commit.message


def _title(commit: Commit) -> str:
    title, _, body = commit.message.partition("\n")
    if commit.has_title_below:
        title = body.strip().partition("\n")[0]
    return _PULL_NUMBER.sub("", title).casefold()


def _files_line(paths: Sequence[str], count: int) -> str:
    """Names the first few of the `count` files that a commit changed."""
    return one_line(f"changed: {_first_few(paths[:_FILES_NAMED], count)}") if paths else ""


def _first_few(names: Sequence[str], count: int) -> str:
    more = [f"{count - len(names):,} more"] if count > len(names) else []
    return ", ".join([*names, *more])


def _change_lines(gate: CommitGate, commit: Commit) -> list[str]:
    """A line for each file. In the first few, `+` stands before a new symbol and `-` before one that is gone."""
    if commit.is_cut:
        return ["changed: unknown, since this clone is shallow or partial"]
    visible, paths = gate.visible, gate.visible_paths(commit)
    owner = Repository(visible.root / commit.prefix, commit.prefix)
    counts = file_changes(owner, commit.sha)
    parsed = paths[:_FILES_PARSED] if counts else []  # a partial clone may lack the files
    before, after = (versions_at(visible, revision, parsed, owner) for revision in (f"{commit.sha}^", commit.sha))
    lines = []
    for path in paths:
        old, new = before.get(path), after.get(path)
        line = f"changed: {path} {counts.get(path, '')}".rstrip()
        if isinstance(new, Released) and gate.allows(new.tier) and (old is None or isinstance(old, Released)):
            if symbols := changed_symbols(old.document if old else None, new.document):
                line += f": {_first_few(symbols[:_MOST_SYMBOLS], len(symbols))}"
        elif old is not None and new is None:
            line += " (deleted)"
        lines.append(one_line(line))
    if len(commit.paths) > len(paths):
        lines.append(f"changed: {counted(len(commit.paths) - len(paths), 'other file')}")
    return lines
