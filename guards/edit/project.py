"""Runs the edit check in a project, under its settings and seals: on one file, on git's changes, or on all its code."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ...layers.parsing.languages import language_of
from ...layers.perimeter.admission import Perimeter
from ...layers.seals.manifest import MANIFEST, Seals, cause_of, read_file, read_seals
from ...layers.seals.update import is_never_opened, project_path
from ...layers.text.decoding import decode
from ...layers.text.display import counted
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.git import Git, GitError
from ...vaults.roots import top_level
from ...vaults.settings import load_settings
from ..config_integrity import may_configure_tests
from ..replies import CheckResult, RefusedLine, findings_in
from .check import Finding, check_content, check_seal, check_words

_WAIVER = "ridgeline: allow"
_FILE_MODES = ("100644", "100755")


class _Change(NamedTuple):
    """One changed file, by the names of its blobs. A name is empty where there is no file."""

    path: str
    old_blobs: tuple[str, ...]
    """One for each side of a merge, else one."""
    new_blob: str


def check_file(home: Path, root: Path, cwd: Path | None, written: str, new: bytes) -> CheckResult:
    """Checks what writing `new` to the path `written` would add to the file on disk."""
    path = project_path(root, cwd, written)
    path = project_path(root, None, str((root / path).resolve()))  # a write goes through a link
    perimeter = Perimeter(root, load_settings(root))
    if (root / path).is_dir():
        raise BadInputError(f"{written} is a folder; name the file that the edit would write")
    findings = check_seal(_require_seals(home, root), path, new)
    if not language_of(path):
        return _result(findings, 1, "this is not code in a language that we parse, so only seals were checked")
    old = b"" if is_never_opened(perimeter, path) else _current_content(root, path)
    return _result(findings + check_content(path, old, new, perimeter.banned_words(path)), 1)


def check_git_changes(home: Path, root: Path, since: str | None, index: Path | None) -> CheckResult:
    """Checks what is staged, or with `since`, what HEAD changed after it parted from that commit."""
    perimeter, git = Perimeter(root, load_settings(root)), Git(root, index=index)
    seals = _require_seals(home, root)
    try:
        changes = _staged(git) if since is None else _changed_since(git, since)
    except GitError as error:
        problem = error if top_level(root) else "run this in a repository"
        raise RefusedError(f"git cannot list the changes in {root}; {problem}") from error
    findings, file_count = [], 0
    for change in changes:
        path = change.path
        has_rules = language_of(path) or path in seals.manifest.files or may_configure_tests(path)
        if has_rules and path != MANIFEST and not is_never_opened(perimeter, path):
            file_count += 1
            findings += _check_change(git, seals, change, perimeter.banned_words(path))
    return _result(findings, file_count)


def check_all_words(root: Path) -> CheckResult:
    """Looks for banned words in every indexed code file, as if it were new."""
    settings = load_settings(root)
    perimeter = Perimeter(root, settings)
    paths = {path: perimeter.banned_words(path) for path in perimeter.scan().admitted if language_of(path)}
    if not (settings.guards.banned_words or any(paths.values())):
        raise BadInputError("no word is banned here; list some under `[guards] banned_words` in ridgeline.toml")
    findings = []
    for path, banned in paths.items():
        data = read_file(root, path)
        findings += _without_waived(check_words(path, data, banned), data)
    return _result(findings, len(paths))


def _result(findings: list[Finding], file_count: int, *notes: str) -> CheckResult:
    return CheckResult(
        result="fail" if findings else "pass",
        reason=findings_in(len(findings), counted(file_count, "file")),
        findings=[RefusedLine(**finding._asdict()) for finding in findings],
        notes=list(notes),
    )


def _check_change(git: Git, seals: Seals, change: _Change, banned: Sequence[str]) -> list[Finding]:
    """Checks one changed file. A merge answers only for what neither side had."""
    if not change.new_blob:
        return check_seal(seals, change.path, None)
    new = _read_blob(git, change.new_blob)
    added, *added_to_other_sides = (
        check_content(change.path, _read_blob(git, old), new, banned) for old in change.old_blobs
    )
    added = [finding for finding in added if all(finding in others for others in added_to_other_sides)]
    return check_seal(seals, change.path, new) + _without_waived(added, new)


def _without_waived(findings: list[Finding], new: bytes) -> list[Finding]:
    """Drops the findings on lines that are marked `ridgeline: allow`. The first line answers for the whole file.

    A person may mark a line for reviewers to see. An agent's own edit is never excused in this way.
    """
    lines = (decode(new) or "").split("\n") if findings else []
    waived = {number for number, line in enumerate(lines, 1) if _WAIVER in line}
    return [finding for finding in findings if (finding.line or 1) not in waived]


def _changed_since(git: Git, since: str) -> list[_Change]:
    is_revision = not since.startswith("-") and "\0" not in since
    if not (base := is_revision and Git(git.folder, or_nothing=True).text("merge-base", since, "HEAD")):
        raise BadInputError(f"{since} and HEAD have no commit in common here; fetch it, with its history")
    return list(_diff(git, base, "HEAD"))


def _staged(git: Git) -> list[_Change]:
    staged = list(_diff(git, "--cached"))
    if not git.object_named("MERGE_HEAD"):
        return staged
    # What the other branch brings is not this commit's doing.
    theirs = {change.path: change.old_blobs for change in _diff(git, "--cached", "MERGE_HEAD")}
    return [each._replace(old_blobs=each.old_blobs + theirs[each.path]) for each in staged if each.path in theirs]


def _diff(git: Git, *sides: str) -> Iterator[_Change]:
    fields = iter(git.fields("diff", "--raw", "--no-abbrev", "--find-renames", "--relative", *sides, "--"))
    for header in fields:
        old_mode, new_mode, old, new, status = header.lstrip(":").split()
        old = old if old_mode in _FILE_MODES else ""
        new = new if new_mode in _FILE_MODES else ""
        path = next(fields)
        if status.startswith("R"):  # a rename deletes the old path
            yield _Change(path, (old,), "")
        if status.startswith(("R", "C")):  # a rename or a copy names the new path next
            path = next(fields)
        yield _Change(path, (old,), new)


def _read_blob(git: Git, name: str) -> bytes:
    if (data := git.blob(name) if name else b"") is None:
        raise RefusedError(f"git cannot read the object {name}; fetch the whole repository")
    return data


def _require_seals(home: Path, root: Path) -> Seals:
    seals = read_seals(home, root)
    if seals.fault and not seals.manifest.files:
        raise RefusedError(f"it cannot be told what is sealed: {seals.fault}")
    return seals


def _current_content(root: Path, path: str) -> bytes:
    try:
        return read_file(root, path)
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise RefusedError(f"{path} cannot be read ({cause_of(error)}), so the edit cannot be checked") from None
