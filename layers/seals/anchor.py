"""Anchors the seals and the journal's head in a git ref of our own. No branch, index or tree is touched."""

import json
import re
from pathlib import Path

from ...vaults.errors import RefusedError
from ...vaults.git import Git, GitError
from ...vaults.journal.chain import Head
from ...vaults.journal.store import Journal
from ...vaults.roots import common_git_folder, git_folder_of, top_level
from .manifest import Manifest

_HEAD_FILE = "journal-head.json"
_MESSAGE = "Anchor the seals and the journal"
_REWRITTEN = "The journal no longer holds the head that was anchored before: it was recovered, replaced or rewritten."


def anchor_ref(root: Path) -> str | None:
    """Names the ref that holds a project's anchors.

    Each worktree has its own seals, so its own ref. None outside git.
    """
    top = top_level(root)
    git_folder = git_folder_of(top) if top else None
    if top is None or git_folder is None:
        return None
    checkout = "main" if git_folder == common_git_folder(root) else f"worktree-{git_folder.name}"
    name = re.sub(r"[^A-Za-z0-9_-]", "_", "-".join([checkout, *root.relative_to(top).parts]))
    return f"refs/ridgeline/anchors/{name}"


def write_anchor(root: Path, manifest: Manifest, journal: Journal) -> str | None:
    """Commits an anchor if something changed, and returns the latest. None outside git, or with nothing to anchor."""
    if (ref := anchor_ref(root)) is None:
        return None
    head = journal.head()
    last = Git(root, or_nothing=True).object_named(ref)
    if not (last or manifest.files or head.seq):
        return None
    files = {_HEAD_FILE: f"{json.dumps(head._asdict())}\n".encode(), "seals.json": manifest.encode()}
    blobs = {
        name: _git(root, "hash-object", "-w", "--no-filters", "--stdin", stdin=data) for name, data in files.items()
    }
    tree = _git(root, "mktree", stdin="".join(f"100644 blob {blob}\t{name}\n" for name, blob in blobs.items()).encode())
    if last and tree == _git(root, "rev-parse", f"{last}^{{tree}}"):
        return last
    # Written out, since `commit-tree` needs the user's name and may ask for their signing key.
    author = f"Ridgeline <ridgeline@localhost> {int(journal.clock())} +0000"
    lines = [f"tree {tree}"]
    if last:
        lines.append(f"parent {last}")
    lines += [f"author {author}", f"committer {author}", "", _MESSAGE, ""]
    if not journal.holds(anchored_head(root)):
        lines += [_REWRITTEN, ""]
    commit = _git(root, "hash-object", "-w", "-t", "commit", "--stdin", stdin="\n".join(lines).encode())
    _git(root, "update-ref", "--no-deref", ref, commit, last)
    return commit


def anchored_head(root: Path) -> Head:
    """Reads the journal's head from the last anchor: that of an empty journal if there is none."""
    ref = anchor_ref(root)
    try:
        record = json.loads((ref and Git(root).blob(f"{ref}:{_HEAD_FILE}")) or b"")
        return Head(int(record["seq"]), str(record["hash"]))
    except (ValueError, LookupError, TypeError):
        return Head()


def _git(root: Path, *args: str, stdin: bytes = b"") -> str:
    try:
        return Git(root).text(*args, stdin=stdin)
    except GitError as error:
        raise RefusedError(f"the anchor was not written; {error}") from error
