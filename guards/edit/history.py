"""The changes that git knows of, for the edit check before a commit and in CI."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ...layers.seals.manifest import Seals
from ...layers.text.decoding import decode
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.git import run_git
from .check import Finding, check_content, check_seal

_WAIVER = "ridgeline: allow"

_FILE_MODES = ("100644", "100755")


class GitChange(NamedTuple):
    path: str
    olds: tuple[str, ...]
    """A blob's name for each side of a merge, else one. Empty where there is no file."""
    new: str


def changes_in(root: Path, since: str | None, index: Path | None = None) -> Iterator[GitChange]:
    """What is staged; with `since`, what HEAD changed after it parted from that commit. A move keeps its past."""
    if since is not None:
        if since.startswith("-") or "\0" in since or not (base := run_git(root, "merge-base", since, "HEAD")):
            raise BadInputError(f"{since} and HEAD have no commit in common here; fetch it, with its history")
        return _between(root, [base.decode().strip(), "HEAD"], None)
    staged = _between(root, ["--cached"], index)
    if not run_git(root, "rev-parse", "--verify", "--quiet", "MERGE_HEAD"):
        return staged
    # What the other branch brings is not this commit's doing.
    theirs = {change.path: change.olds for change in _between(root, ["--cached", "MERGE_HEAD"], index)}
    return (change._replace(olds=change.olds + theirs[change.path]) for change in staged if change.path in theirs)


def check_change(root: Path, seals: Seals, change: GitChange, banned: Sequence[str]) -> list[Finding]:
    if not change.new:
        return check_seal(seals, change.path, None)
    new = _blob(root, change.new)
    added, *by_others = (check_content(change.path, _blob(root, old), new, banned) for old in change.olds)
    added = [finding for finding in added if all(finding in others for others in by_others)]
    return check_seal(seals, change.path, new) + without_waived(added, new)


def without_waived(findings: list[Finding], new: bytes) -> list[Finding]:
    """A person may mark a line for reviewers to see. An agent's own edit is never excused in this way."""
    lines = (decode(new) or "").split("\n") if findings else []
    waived = {number for number, line in enumerate(lines, 1) if _WAIVER in line}
    return [finding for finding in findings if (finding.line or 1) not in waived]


def _between(root: Path, sides: list[str], index: Path | None) -> Iterator[GitChange]:
    listed = run_git(
        root, "diff", "--raw", "-z", "--no-abbrev", "--find-renames", "--relative", *sides, "--", index=index
    )
    if listed is None:
        raise RefusedError(f"git cannot list the changes in {root}; run this in a repository")
    fields = iter(os.fsdecode(listed).split("\0")[:-1])
    for header in fields:
        old_mode, new_mode, old, new, status = header.lstrip(":").split()
        old, new, path = old * (old_mode in _FILE_MODES), new * (new_mode in _FILE_MODES), next(fields)
        if status[0] in "RC":
            yield from [GitChange(path, (old,), "")] * (status[0] == "R")
            path = next(fields)
        yield GitChange(path, (old,), new)


def _blob(root: Path, name: str) -> bytes:
    if (data := run_git(root, "cat-file", "blob", name) if name else b"") is None:
        raise RefusedError(f"git cannot read the object {name}; fetch the whole repository")
    return data
