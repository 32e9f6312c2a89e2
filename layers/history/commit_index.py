"""Keeps the index of commit messages in step with the HEAD of each of a project's repositories."""

import json
import time
from pathlib import Path

from ...vaults.git import GitError, ask_git
from ...vaults.index.messages import Coverage, Message, MessageIndex
from ...vaults.limits import MAX_HISTORY_COMMITS
from ...vaults.roots import file_stamp
from ...vaults.tiers import Tier
from ..git.repositories import Repository, repositories_in
from ..indexing.visible_files import VisibleFiles
from ..perimeter.file_list import folders_above
from ..perimeter.safe_lines import redacted_line
from ..redaction.redact import redact
from ..text.decoding import storable
from ..text.terms import term_text
from .commits import Commit, read_commits, shallow_commits, without_trailers
from .hints import HISTORY, digest_of, git_records, indexed_repositories
from .privacy import CommitGate

SHALLOW = "this clone is shallow; `git fetch --unshallow` brings the older commits"
_FIRST_BATCH, _LARGEST_BATCH = 250, 4000
_PATHS_SEARCHED = 10
_PATIENT_SECONDS = 1


def update_commits(index: MessageIndex, visible: VisibleFiles, deadline: float) -> Coverage:
    """Adds the commits that each HEAD has gained, newest first, and drops those that it has lost, as after a rebase.

    It stops at `deadline`, on the monotonic clock, and goes on from there the next time. While git's files are as they
    were it starts no git, unless the caller has time to spare: then it looks for new clones all the same.
    """
    root = visible.root
    known = indexed_repositories(index)
    if index.meta("stamp") == _stamp(root, known) and deadline - time.monotonic() < _PATIENT_SECONDS:
        return Coverage(index.meta("note"))
    repositories = searched_repositories(visible)
    prefixes = [each.prefix for each in repositories]
    stamp = _stamp(root, prefixes)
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


def searched_repositories(visible: VisibleFiles) -> list[Repository]:
    """The project's repositories, but for those in folders that its settings leave out."""
    found = [each for each in repositories_in(visible.root) if each.prefix == storable(each.prefix)]
    return [each for each in found if all(map(visible.perimeter.may_enter, folders_above(each.prefix)))]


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
    return Message(
        commit.prefix + commit.sha,
        commit.sha,
        commit.time,
        int(tier),
        author,
        text,
        paths,
        term_text(title),
        term_text(body),
        context,
    )


def _prefix_of(source: str) -> str:
    return source[: source.rfind("/") + 1]


def _stamp(root: Path, prefixes: list[str]) -> str:
    """A value that changes when a HEAD moves, a clone is deepened, or a repository comes or goes beside these."""
    return digest_of([prefixes, *map(file_stamp, git_records(root, prefixes))])


def _update_repository(index: MessageIndex, gate: CommitGate, repository: Repository, deadline: float) -> Coverage:
    """A commit is indexed again if the clone was deepened, or another file has moved to a private place."""
    folder, prefix = repository
    only_here = [] if (folder / ".git").exists() else ["."]  # a project in a subfolder has the commits that touch it
    listed = ask_git(folder, "rev-list", "--ignore-missing", f"-{MAX_HISTORY_COMMITS + 1}", "HEAD", "--", *only_here)
    if not listed:
        ask_git(folder, "rev-list", "-1", "--branches", "--")  # damage is no empty history
    names, oldest = listed.decode().split(), shallow_commits(folder)
    wanted = names[:MAX_HISTORY_COMMITS]
    stamp = digest_of([sorted(oldest), gate.moved_to_private(prefix)])
    known = {source: each for source, each in index.stamps().items() if _prefix_of(source) == prefix}
    missing = [sha for sha in wanted if known.get(prefix + sha) != stamp]
    kept = {prefix + sha for sha in wanted}
    index.remove(source for source, each in known.items() if each != stamp or source not in kept)
    done, size = 0, _FIRST_BATCH
    while done < len(missing) and not (done and time.monotonic() > deadline):
        batch = missing[done : done + size]
        tiers = ((commit, gate.tier(commit)) for commit in read_commits(gate.visible.root, batch, prefix))
        messages = [
            commit_message(commit, tier, tuple(gate.visible_paths(commit)))
            for commit, tier in tiers
            if tier is not Tier.DO_NOT_EXTRACT
        ]
        index.replace({prefix + sha: stamp for sha in batch}, messages)
        done, size = done + len(batch), min(2 * size, _LARGEST_BATCH)
    moves = gate.moves_in(prefix)
    if left := max(len(missing) - done, len(moves.pending), moves.unsought):
        note = f"partial: {left:,} older commits are not indexed yet; query --vault {HISTORY} goes on with them"
        return Coverage(note, unfinished=True)
    if len(names) > len(wanted):
        return Coverage(f"only the newest {MAX_HISTORY_COMMITS:,} commits are searched")
    return Coverage(SHALLOW if oldest else "")
