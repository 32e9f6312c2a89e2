"""The changes that git knows of, for the edit check before a commit and in CI."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...layers.text.decoding import decode
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.git import run_git
from .check import Finding

WAIVER = "ridgeline: allow"

_FILE_MODES = ("100644", "100755")


class Change(NamedTuple):
    path: str
    old: str
    """A blob's name, or empty where there is no file."""
    new: str


def changes_in(root: Path, since: str | None, index: Path | None = None) -> Iterator[Change]:
    """What is staged; with `since`, what HEAD changed after it parted from that commit. A move keeps its past."""
    if since is None:
        sides = ["--cached"]
    elif since.startswith("-") or "\0" in since or not (base := run_git(root, "merge-base", since, "HEAD")):
        raise BadInputError(f"{since} and HEAD have no commit in common here; fetch it, with its history")
    else:
        sides = [base.decode().strip(), "HEAD"]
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
            yield from [Change(path, old, "")] * (status[0] == "R")
            path = next(fields)
        yield Change(path, old, new)


def blob(root: Path, name: str) -> bytes:
    if (data := run_git(root, "cat-file", "blob", name) if name else b"") is None:
        raise RefusedError(f"git cannot read the object {name}; fetch the whole repository")
    return data


def without_waived(findings: list[Finding], new: bytes) -> list[Finding]:
    """A person may mark a line for reviewers to see. An agent's own edit is never excused in this way."""
    lines = (decode(new) or "").split("\n") if findings else []
    return [each for each in findings if not (each.line and WAIVER in "".join(lines[each.line - 1 : each.line]))]
