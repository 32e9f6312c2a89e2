"""Runs the edit check in a project, under its settings and seals: on one file, on git's changes, or on all its code."""

from pathlib import Path
from typing import NamedTuple

from ...layers.parsing.languages import language_of
from ...layers.perimeter.admission import Perimeter
from ...layers.seals.manifest import MANIFEST, Seals, cause_of, read_file, read_seals
from ...layers.seals.paths import is_never_opened, project_path
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.settings import load_settings
from ..config_integrity import may_configure_tests
from .check import Finding, check_content, check_seal, check_words
from .history import changes_in, check_change, without_waived


class EditReport(NamedTuple):
    """What the check refuses, and how many files it looked at."""

    findings: list[Finding]
    file_count: int
    notes: tuple[str, ...] = ()


def check_file(home: Path, root: Path, cwd: Path | None, written: str, new: bytes) -> EditReport:
    """Checks what writing `new` to the path `written` would add to the file on disk."""
    path = project_path(root, cwd, written)
    path = project_path(root, None, str((root / path).resolve()))  # a write goes through a link
    perimeter = Perimeter(root, load_settings(root))
    if (root / path).is_dir():
        raise BadInputError(f"{written} is a folder; name the file that the edit would write")
    findings = check_seal(_require_seals(home, root), path, new)
    if not language_of(path):
        return EditReport(findings, 1, ("this is not code in a language that we parse, so only seals were checked",))
    old = b"" if is_never_opened(perimeter, path) else _current_content(root, path)
    return EditReport(findings + check_content(path, old, new, perimeter.banned_words(path)), 1)


def check_git_changes(home: Path, root: Path, since: str | None, index: Path | None) -> EditReport:
    """Checks what is staged, or with `since`, what HEAD changed after it parted from that commit."""
    settings = load_settings(root)
    seals = _require_seals(home, root)
    perimeter = Perimeter(root, settings)
    findings, file_count = [], 0
    for change in changes_in(root, since, index):
        path = change.path
        has_rules = language_of(path) or path in seals.manifest.files or may_configure_tests(path)
        if has_rules and path != MANIFEST and not is_never_opened(perimeter, path):
            file_count += 1
            findings += check_change(root, seals, change, perimeter.banned_words(path))
    return EditReport(findings, file_count)


def check_all_words(root: Path) -> EditReport:
    """Looks for banned words in every indexed code file, as if it were new."""
    settings = load_settings(root)
    perimeter = Perimeter(root, settings)
    paths = {path: perimeter.banned_words(path) for path in perimeter.scan().admitted if language_of(path)}
    if not (settings.guards.banned_words or any(paths.values())):
        raise BadInputError("no word is banned here; list some under `[guards] banned_words` in ridgeline.toml")
    findings = []
    for path, banned in paths.items():
        data = read_file(root, path)
        findings += without_waived(check_words(path, data, banned), data)
    return EditReport(findings, len(paths))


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
