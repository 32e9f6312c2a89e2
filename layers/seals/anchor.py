"""Anchors the seals and the journal's head in a git ref of our own, each night on which either has changed.

No branch, index or tree is touched, and an ordinary push leaves the ref behind. `git log -p REF` shows the history, and
says when the journal stopped holding an earlier head.
"""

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
_STORE = "hash-object", "-w", "--stdin"
_MESSAGE = "Anchor the seals and the journal"
_REWRITTEN = "The journal no longer holds the head that was anchored before: it was recovered, replaced or rewritten."


def write_anchor(root: Path, manifest: Manifest, journal: Journal) -> str | None:
    """Commits an anchor if something changed, and returns the latest. None outside git, or with nothing to anchor."""
    if (ref := anchor_ref(root)) is None:
        return None
    git, head, last = Git(root), journal.head(), Git(root, or_nothing=True).object_named(ref)
    if not (last or manifest.files or head.seq):
        return None
    files = {_HEAD_FILE: f"{json.dumps(head._asdict())}\n".encode(), "seals.json": manifest.encode()}
    try:
        blobs = {name: git.text(*_STORE, "--no-filters", stdin=data) for name, data in files.items()}
        tree = git.text("mktree", stdin="".join(f"100644 blob {blob}\t{name}\n" for name, blob in blobs.items()))
        if last and tree == git.object_named(f"{last}^{{tree}}"):
            return last
        commit = git.text(*_STORE, "-t", "commit", stdin=_commit_text(root, journal, tree, last))
        git.output("update-ref", "--no-deref", ref, commit, last)
    except GitError as error:
        raise RefusedError(f"the anchor was not written; {error}") from error
    return commit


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


def anchored_head(root: Path) -> Head:
    """Reads the journal's head from the last anchor: that of an empty journal if there is none."""
    ref = anchor_ref(root)
    try:
        record = json.loads((ref and Git(root).blob(f"{ref}:{_HEAD_FILE}")) or b"")
        return Head(int(record["seq"]), str(record["hash"]))
    except (ValueError, LookupError, TypeError):
        return Head()


def _commit_text(root: Path, journal: Journal, tree: str, parent: str) -> str:
    """Written out, since `commit-tree` needs the user's name and may ask for their signing key."""
    author = f"Ridgeline <ridgeline@localhost> {int(journal.clock())} +0000"
    header = f"tree {tree}\nparent {parent}" if parent else f"tree {tree}"
    remark = "" if journal.holds(anchored_head(root)) else f"\n{_REWRITTEN}\n"
    return f"{header}\nauthor {author}\ncommitter {author}\n\n{_MESSAGE}\n{remark}"
