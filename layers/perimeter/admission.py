"""The one place that decides whether a file is in. Scan, watcher, read, fold and explain all come through here."""

import os
import re
import stat
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.limits import MAX_FILE_BYTES, MAX_IMPLICIT_FILES
from ...vaults.settings import Settings, TierSettings
from ...vaults.state import state_home
from ..tiers import Tier, holds_secrets
from .admitted import Admitted, Skipped, size_limit
from .file_list import IGNORED, FileList, folders_above
from .globs import compile_globs, compile_reach

__all__ = ["MISSING", "Admitted", "Perimeter", "Scan", "Skipped"]

MISSING = "no such file"

_OUTSIDE = "not a path inside the root"
_OURS = "Ridgeline's own output"
_GIT = "git's own records"
_EXCLUDED = "matches [index] exclude in ridgeline.toml"
_NOT_INCLUDED = "matches nothing in [index] include in ridgeline.toml"
_NEVER_OPENED = "DO_NOT_EXTRACT by [tiers] in ridgeline.toml"
_NARROW = "set `[index] include` and `exclude` in ridgeline.toml"

_RESERVED_NAMES = {".git": _GIT, ".ridgeline": _OURS, "thinking_handoff.md": _OURS}
# git lists whatever its index holds, and an index that came in an archive may hold `../x` or `/x`.
_RESERVED_NAMES |= dict.fromkeys(("", ".", ".."), _OUTSIDE)
_BINARY_KINDS = """
    png jpg jpeg gif bmp ico icns webp avif heic tif tiff psd  mp3 mp4 m4a wav flac ogg mov avi mkv webm
    zip gz tgz bz2 xz zst lzma 7z rar tar jar war whl egg apk deb rpm dmg iso  ttf otf woff woff2 eot
    exe dll so dylib o a rlib class pyc pyo pyd wasm mo  doc docx xls xlsx ppt pptx odt ods odp epub
    sqlite sqlite3 parquet npy npz pkl pickle pt onnx safetensors gguf h5  swp swo ds_store
"""
_BINARY = frozenset(_BINARY_KINDS.split())
_UNDECODED = re.compile(r"[\ud800-\udfff]")

_TierRules = list[tuple[Tier, Callable[[str], bool]]]


class Scan(NamedTuple):
    """Both are in the order of their paths."""

    admitted: dict[str, Admitted]
    skipped: list[Skipped]


class Perimeter:
    """The rules for one root. Paths are relative to it, with forward slashes. It remembers nothing of the disk."""

    def __init__(self, root: Path, settings: Settings) -> None:
        self.root = Path(os.path.realpath(root))
        self.default_tier = Tier[settings.tiers.default.upper()]
        self._base = os.path.join(self.root, "")
        self._name = self.root.name
        self._tiers = _tier_rules(settings.tiers)
        self._outer = [
            (way, _tier_rules(tiers), Tier[tiers.default.upper()]) for way, tiers in settings.outer_tiers.items()
        ]
        self._has_tiers = bool(self._tiers or self._outer)
        self._excluded = compile_globs(settings.index.exclude)
        includes = [globs for globs in (settings.index.include, settings.user_include) if globs]
        self._includes = [compile_globs(globs) for globs in includes]
        self._reaches = [compile_reach(globs) for globs in includes]
        self._state = os.path.join(os.path.realpath(state_home()), "")

    def admit(self, path: str) -> Admitted | Skipped:
        """Applies every rule but git's ignore rules, without opening anything."""
        return self._admit_written(path, self._way_in())

    def admit_all(self, paths: Iterable[str]) -> list[Admitted | Skipped]:
        refuse_way = self._way_in()
        return [self._admit_written(path, refuse_way) for path in paths]

    def may_enter(self, folder: str) -> bool:
        """Whether our own rules let anything in a folder be admitted. Those above it are not looked at."""
        return not self._refuse_folder(folder)

    def examine(self, paths: Iterable[str]) -> list[Admitted | Skipped]:
        """What `scan` would make of each path, in the order given, at the cost of about one git call."""
        verdicts = self.admit_all(paths)
        wanted = {verdict.path for verdict in verdicts if isinstance(verdict, Admitted)}
        if not wanted:
            return verdicts
        entries = list(FileList(self.root, self._way_in(), wanted))
        unlisted = wanted.difference(entry for entry in entries if isinstance(entry, str))
        reasons = {entry.path.rstrip("/"): entry.reason for entry in entries if isinstance(entry, Skipped)}

        def left_out(path: str) -> Skipped:
            return Skipped(path, next((reasons[above] for above in folders_above(path) if above in reasons), IGNORED))

        return [left_out(verdict.path) if verdict.path in unlisted else verdict for verdict in verdicts]

    def scan(self, *, force: bool = False) -> Scan:
        """Every file in the tree. Without `force`, raises RefusedError for a tree that nobody means to index."""
        if not os.path.isdir(self.root):
            raise BadInputError(f"{self.root} is not a folder. Name one with --root.")
        if not force and self.root in (self.root.parent, Path(os.path.realpath(os.path.expanduser("~")))):
            raise RefusedError(
                f"{self.root} is {'the whole disk' if self.root == self.root.parent else 'your home folder'}, "
                f"which is never indexed unasked. Go to a project, or {_NARROW} and run `ridgeline index --force`."
            )
        refuse_way = self._way_in()
        admitted: dict[str, Admitted] = {}
        skipped: list[Skipped] = []
        for entry in FileList(self.root, refuse_way):
            verdict = self._admit(entry, refuse_way) if isinstance(entry, str) else _skip(*entry)
            if isinstance(verdict, Admitted):
                admitted[verdict.path] = verdict
                if len(admitted) > MAX_IMPLICIT_FILES and not force:
                    raise RefusedError(
                        f"{self.root} holds over {MAX_IMPLICIT_FILES:,} files. "
                        f"Run `ridgeline index --force`, or {_NARROW}."
                    )
            elif verdict.reason != MISSING:
                skipped.append(verdict)
        return Scan({path: admitted[path] for path in sorted(admitted)}, sorted(skipped))

    def _admit_written(self, path: str, refuse_way: Callable[[str], str]) -> Admitted | Skipped:
        names = [name for name in path.replace(os.sep, "/").split("/") if name not in ("", ".")]
        if not names or ".." in names or "\0" in path or os.path.isabs(path) or os.path.splitdrive(path)[0]:
            return _skip(path, _OUTSIDE)
        return self._admit("/".join(names), refuse_way)

    def _admit(self, path: str, refuse_way: Callable[[str], str]) -> Admitted | Skipped:
        folder, slash, name = path.rpartition("/")
        tier = self.rule_tier(path) if self._has_tiers else None
        if reason := (slash and refuse_way(folder)) or self._refuse_file(path, name.lower(), tier):
            return _skip(path, reason)
        try:
            status = os.lstat(self._base + path)
        except OSError as error:
            return Skipped(path, _failure(error))
        if not stat.S_ISREG(status.st_mode):
            return Skipped(path, self._not_a_file(path, status.st_mode))
        size, modified, changed = status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if size > MAX_FILE_BYTES and size > size_limit(path):
            return Skipped(path, f"too large ({size:,} bytes; the limit is {size_limit(path):,})")
        return Admitted(path, tier, size, f"{size}:{modified}:{changed}:{status.st_ino}", max(modified, changed))

    def rule_tier(self, path: str) -> Tier | None:
        found = _matching(self._tiers, path, None)
        for way, rules, default in self._outer:
            # A folder is judged by globs alone: a file in it may be exempt from the default.
            outer = _matching(rules, way + path, None if path.endswith("/") else default)
            if outer is not None and outer > Tier.SEMI_PRIVATE:
                found = max(outer, self.default_tier if found is None else found)
        return found

    def _refuse_file(self, path: str, name: str, tier: Tier | None) -> str:
        """The rule on names that keeps this file out, if any."""
        if name in _RESERVED_NAMES:
            return _RESERVED_NAMES[name]
        if not path.isascii() and _UNDECODED.search(path):
            return "its name is not UTF-8 (rename it)"
        if holds_secrets(f"{self._name}/{path}"):
            return "DO_NOT_EXTRACT: a name that usually holds secrets"
        if (self.default_tier if tier is None else tier) is Tier.DO_NOT_EXTRACT:
            return _NEVER_OPENED
        if self._excluded(path):
            return _EXCLUDED
        if self._includes and not all(matches(path) for matches in self._includes):
            return _NOT_INCLUDED
        return "a binary format" if "." in name and name.rpartition(".")[2] in _BINARY else ""

    def _way_in(self) -> Callable[[str], str]:
        """What keeps out a folder or any above it. Each is looked at once, so the result serves one request only."""
        known: dict[str, str] = {}

        def refuse_way(folder: str) -> str:
            if folder not in known:
                reason = step = ""
                for name in folder.split("/"):
                    step += name
                    if step not in known:
                        known[step] = reason or self._refuse_folder(step)
                    reason = known[step]
                    step += "/"
            return known[folder]

        return refuse_way

    def _refuse_folder(self, folder: str) -> str:
        if (name := folder.rpartition("/")[2].lower()) in _RESERVED_NAMES:
            return _RESERVED_NAMES[name]
        if self._state.startswith(self._base) and f"{self._base}{folder}/".startswith(self._state):
            return "Ridgeline's own state"
        if self._has_tiers and self.rule_tier(f"{folder}/") is Tier.DO_NOT_EXTRACT:
            return _NEVER_OPENED
        if self._excluded(f"{folder}/"):
            return _EXCLUDED
        if self._reaches and not all(reaches(folder) for reaches in self._reaches):
            return _NOT_INCLUDED
        try:
            is_link = stat.S_ISLNK(os.lstat(self._base + folder).st_mode)
        except OSError as error:
            return _failure(error)
        return f"{_readable(folder)} is {self._link(folder)}" if is_link else ""

    def _not_a_file(self, path: str, mode: int) -> str:
        if stat.S_ISLNK(mode):
            return self._link(path)
        return "a folder, not a file" if stat.S_ISDIR(mode) else "not a regular file"

    def _link(self, path: str) -> str:
        """No link is followed: one inside the root would duplicate a file, or show a private one under a new name."""
        target = Path(os.path.realpath(self._base + path))
        if not target.is_relative_to(self.root):
            return "a link out of the root (to search there: ridgeline vault add)"
        return f"a link to {_readable(target.relative_to(self.root).as_posix())}"


def _tier_rules(tiers: TierSettings) -> _TierRules:
    """The strictest first."""
    globs = ((tier, getattr(tiers, tier.name.lower())) for tier in sorted(Tier, reverse=True))
    return [(tier, compile_globs(listed, ignore_case=True)) for tier, listed in globs if listed]


def _matching(rules: _TierRules, path: str, otherwise: Tier | None) -> Tier | None:
    return next((tier for tier, matches in rules if matches(path)), otherwise)


def _failure(error: OSError) -> str:
    return (
        MISSING if isinstance(error, FileNotFoundError | NotADirectoryError) else f"cannot be read ({error.strerror})"
    )


def _skip(path: str, reason: str) -> Skipped:
    return Skipped(_readable(path), reason)


def _readable(path: str) -> str:
    """`path` in a form that can be stored and printed, even if its bytes are not UTF-8."""
    return _UNDECODED.sub(lambda found: f"\\x{ord(found[0]) & 0xFF:02x}", path)
