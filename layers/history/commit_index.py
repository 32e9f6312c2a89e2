"""Keeps the index of commit messages in step with HEAD."""

import time
from pathlib import Path

from ...vaults.git import run_git
from ...vaults.index.messages import Coverage, Message, MessageIndex
from ...vaults.limits import MAX_HISTORY_COMMITS
from ...vaults.roots import common_git_folder, file_stamp
from ..perimeter.redaction import redact
from ..perimeter.safe_lines import redacted_line
from ..text.decoding import storable
from ..text.terms import term_text
from ..tiers import Tier
from ..visible_files import VisibleFiles
from ..worktree import git_problem, repository_top
from .commits import Commit, read_commits, without_trailers
from .privacy import CommitGate
from .question_kinds import HISTORY

_FIRST_BATCH, _LARGEST_BATCH = 250, 4000
_PATHS_SEARCHED = 10


def update_commits(index: MessageIndex, visible: VisibleFiles, deadline: float) -> Coverage:
    """Adds the commits that HEAD has gained, newest first, and drops those that it has lost, as after a rebase.

    It stops at `deadline`, on the monotonic clock, and goes on from there the next time.
    """
    root = visible.root
    top = repository_top(root)
    head = (run_git(root, "rev-parse", "-q", "--verify", "HEAD") or b"").decode().strip() if top else ""
    depth = file_stamp((common_git_folder(top) or top) / "shallow") if top else None
    state = f"{head} {depth}"
    if index.meta("head") != state:
        wanted = _list_commits(root, head, whole_repository=top == root)
        if wanted is None:
            return Coverage("partial: git could not list the commits", unfinished=True)
        index.set_meta("head", "")
        known = index.stamps()
        index.remove(known.keys() - wanted[:MAX_HISTORY_COMMITS])
        missing = [sha for sha in wanted[:MAX_HISTORY_COMMITS] if sha not in known]
        if left := _add_commits(index, visible, missing, deadline):
            note = f"partial: {left:,} older commits are not indexed yet; query --vault {HISTORY} goes on with them"
            return Coverage(note, unfinished=True)
        index.set_meta("cut", "yes" if len(wanted) > MAX_HISTORY_COMMITS else "")
        index.set_meta("head", state)
    if not head:
        return Coverage(git_problem(root) or "there is no history: this folder has no git commits")
    if index.meta("cut"):
        return Coverage(f"only the newest {MAX_HISTORY_COMMITS:,} commits are searched")
    return Coverage("this clone is shallow; `git fetch --unshallow` brings the older commits" if depth else "")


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
        commit.sha, commit.sha, commit.time, int(tier), author, text, paths, term_text(title), term_text(body), context
    )


def _list_commits(root: Path, head: str, *, whole_repository: bool) -> list[str] | None:
    """The newest commits, and one more if there are too many. A project in a subfolder has those that touch it."""
    if not head:
        return []
    listed = run_git(root, "rev-list", f"-{MAX_HISTORY_COMMITS + 1}", head, "--", *([] if whole_repository else ["."]))
    return None if listed is None else listed.decode().split()


def _add_commits(index: MessageIndex, visible: VisibleFiles, names: list[str], deadline: float) -> int:
    """Indexes commits in growing batches, each one transaction. Returns how many are left."""
    gate, done, size = CommitGate(visible, private=True), 0, _FIRST_BATCH
    while done < len(names) and not (done and time.monotonic() > deadline):
        batch = names[done : done + size]
        commits = read_commits(visible.root, batch)
        if commits is None:
            break
        tiers = ((commit, gate.tier(commit)) for commit in commits)
        messages = [
            commit_message(commit, tier, tuple(gate.visible_paths(commit)))
            for commit, tier in tiers
            if tier is not Tier.DO_NOT_EXTRACT
        ]
        index.replace(dict.fromkeys(batch, ""), messages)
        done, size = done + len(batch), min(2 * size, _LARGEST_BATCH)
    return len(names) - done
