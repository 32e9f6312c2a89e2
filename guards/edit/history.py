"""The changes that git knows of, for the edit check before a commit and in CI."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ...layers.repositories import fields_of
from ...layers.seals.manifest import Seals
from ...layers.text.decoding import decode
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.git import GitError, ask_git, run_git
from ...vaults.roots import top_level
from .check import Finding, check_content, check_seal

_WAIVER = "ridgeline: allow"

_FILE_MODES = ("100644", "100755")


class GitChange(NamedTuple):
    """One changed file, by the names of its blobs."""

    path: str
    old_blobs: tuple[str, ...]
    """A blob's name for each side of a merge, else one. Empty where there is no file."""
    new_blob: str


def changes_in(root: Path, since: str | None, index: Path | None = None) -> Iterator[GitChange]:
    """Lists what is staged, or with `since`, what HEAD changed after it parted from that commit."""
    if since is not None:
        is_revision = not since.startswith("-") and "\0" not in since
        base = run_git(root, "merge-base", since, "HEAD") if is_revision else None
        if not base:
            raise BadInputError(f"{since} and HEAD have no commit in common here; fetch it, with its history")
        return _diff(root, [base.decode().strip(), "HEAD"], None)
    staged = _diff(root, ["--cached"], index)
    if not run_git(root, "rev-parse", "--verify", "--quiet", "MERGE_HEAD"):
        return staged
    # What the other branch brings is not this commit's doing.
    theirs = {change.path: change.old_blobs for change in _diff(root, ["--cached", "MERGE_HEAD"], index)}
    return (
        change._replace(old_blobs=change.old_blobs + theirs[change.path]) for change in staged if change.path in theirs
    )


def check_change(root: Path, seals: Seals, change: GitChange, banned: Sequence[str]) -> list[Finding]:
    """Checks one changed file. A merge answers only for what neither side had."""
    if not change.new_blob:
        return check_seal(seals, change.path, None)
    new = _read_blob(root, change.new_blob)
    added, *added_to_other_sides = (
        check_content(change.path, _read_blob(root, old), new, banned) for old in change.old_blobs
    )
    added = [finding for finding in added if all(finding in others for others in added_to_other_sides)]
    return check_seal(seals, change.path, new) + without_waived(added, new)


def without_waived(findings: list[Finding], new: bytes) -> list[Finding]:
    """Drops the findings on lines that are marked `ridgeline: allow`.

    A person may mark a line for reviewers to see. An agent's own edit is never excused in this way.
    """
    lines = (decode(new) or "").split("\n") if findings else []
    waived = {number for number, line in enumerate(lines, 1) if _WAIVER in line}
    return [finding for finding in findings if (finding.line or 1) not in waived]


def _diff(root: Path, sides: list[str], index: Path | None) -> Iterator[GitChange]:
    options = "--raw", "-z", "--no-abbrev", "--find-renames", "--relative"
    try:
        fields = iter(fields_of(ask_git(root, "diff", *options, *sides, "--", index=index)))
    except GitError as error:
        problem = error if top_level(root) else "run this in a repository"
        raise RefusedError(f"git cannot list the changes in {root}; {problem}") from error
    for header in fields:
        old_mode, new_mode, old, new, status = header.lstrip(":").split()
        old = old if old_mode in _FILE_MODES else ""
        new = new if new_mode in _FILE_MODES else ""
        path = next(fields)
        if status.startswith("R"):  # a rename deletes the old path
            yield GitChange(path, (old,), "")
        if status.startswith(("R", "C")):  # a rename or a copy names the new path next
            path = next(fields)
        yield GitChange(path, (old,), new)


def _read_blob(root: Path, name: str) -> bytes:
    if not name:
        return b""
    data = run_git(root, "cat-file", "blob", name)
    if data is None:
        raise RefusedError(f"git cannot read the object {name}; fetch the whole repository")
    return data
