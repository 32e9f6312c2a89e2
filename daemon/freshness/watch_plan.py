"""Decides, from what a sweep saw, which folders of a vault are watched and what is looked at instead."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...layers.perimeter.admission import Perimeter, Scan
from ...layers.perimeter.file_list import exclude_files, folders_above
from ...vaults.git import run_git
from ...vaults.index.skip_causes import SkipCause
from ...vaults.limits import MAX_WATCHED_BARE_FOLDERS
from ...vaults.roots import common_git_folder, git_folder_of, top_level


class WatchPlan(NamedTuple):
    """Everything whose change can alter a vault's index. Paths are relative to the root, which is the empty string."""

    folders: frozenset[str]
    """Those to watch."""
    bare_folders: set[str]
    """Those with nothing to index yet, where there are too many to spend the system's watches on."""
    linked_files: list[str]
    """Files with several hard links. An edit is reported only under the name that it used."""
    git_records: list[Path]
    """The files, by absolute paths, in which git keeps what it tracks and what else it ignores."""


def plan_watch(perimeter: Perimeter, scan: Scan) -> WatchPlan:
    """Covers every folder in which a file could be admitted, empty ones too."""
    root = perimeter.root
    too_large = (each.path for each in scan.skipped if each.cause is SkipCause.TOO_LARGE)
    innermost = {path.rpartition("/")[0] for path in (*scan.admitted, *too_large, *scan.missing)}
    in_use = {"", *(above for folder in innermost for above in folders_above(f"{folder}/"))}
    checkouts, open_folders = {top_level(root) or root}, set()
    for folder, names in _open_folders(perimeter, _closed_folders(root, scan)):
        open_folders.add(folder)
        if ".gitignore" in names or "ridgeline.toml" in names:  # an edit would not change the folder's stamp
            in_use.add(folder)
        if ".git" in names:
            checkouts.add(root / folder)
    in_use -= {folder for folder in in_use - open_folders if not _is_watchable(root, folder)}
    bare = open_folders - in_use
    if len(bare) <= MAX_WATCHED_BARE_FOLDERS:
        in_use, bare = in_use | bare, set()
    linked = [each.path for each in scan.admitted.values() if each.links > 1]
    return WatchPlan(frozenset(in_use), bare, linked, [file for top in checkouts for file in _git_records(top)])


def rules_outside(root: Path) -> list[Path]:
    """The ignore files that apply to `root` and lie in no watched folder, and the settings that can name another."""
    top = top_level(root) or root
    above = [folder / ".gitignore" for folder in root.parents if folder.is_relative_to(top)]
    home = Path(os.path.expanduser("~"))
    settings = [home / ".gitconfig", Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "git", "config")]
    if shared := common_git_folder(root):
        settings.append(shared / "config")
    return exclude_files(top) + above + settings


def _git_records(top: Path) -> list[Path]:
    own = git_folder_of(top)
    return [own / "index", own / "config", own / "info" / "exclude"] if own else []


def _open_folders(perimeter: Perimeter, closed: set[str]) -> Iterator[tuple[str, set[str]]]:
    """The folders that no rule keeps out, each with the names in it."""
    pending = [""]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(perimeter.root / folder) as found:
                entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in found}
        except OSError:
            continue
        yield folder, set(entries)
        below = (f"{folder}/{name}" if folder else name for name, is_folder in entries.items() if is_folder)
        pending += [path for path in below if path not in closed and _is_utf8(path) and perimeter.may_enter(path)]


def _is_watchable(root: Path, folder: str) -> bool:
    return _is_utf8(folder) and os.path.isdir(root / folder)


def _is_utf8(path: str) -> bool:
    """Other names are never admitted, and watchfiles cannot take them."""
    return path.encode(errors="ignore").decode() == path


def _closed_folders(root: Path, scan: Scan) -> set[str]:
    """The folders that a scan left out whole, but for submodules, which a checkout may fill at any moment.

    git also calls a folder ignored when only its present files are, so it is asked about the folder itself.
    """
    folders = (each for each in scan.skipped if each.path.endswith("/"))
    closed = {each.path[:-1]: each.cause for each in folders if each.cause is not SkipCause.NOT_CHECKED_OUT}
    ignored = {path for path, cause in closed.items() if cause is SkipCause.IGNORED}
    if not ignored or not top_level(root):
        return set(closed)
    by_checkout: dict[Path, list[str]] = {}
    for path in ignored:  # git refuses a question about a path in a submodule
        nested = (root / above for above in reversed(folders_above(path)) if git_folder_of(root / above))
        by_checkout.setdefault(next(nested, root), []).append(path)
    confirmed = {path for checkout, paths in by_checkout.items() for path in _ignored_by_name(root, checkout, paths)}
    return (closed.keys() - ignored) | confirmed


def _ignored_by_name(root: Path, checkout: Path, paths: list[str]) -> list[str]:
    prefix = "".join(f"{name}/" for name in checkout.relative_to(root).parts)
    asked = b"".join(os.fsencode(f"./{path.removeprefix(prefix)}") + b"\0" for path in paths)
    answer = os.fsdecode(run_git(checkout, "check-ignore", "-z", "--stdin", "--no-index", stdin=asked) or b"")
    return [prefix + path.removeprefix("./") for path in answer.split("\0") if path]
