"""The one place that decides whether a file is in. Scan, watcher, read, fold and explain all come through here."""

import difflib
import glob
import os
import re
import stat
from collections.abc import Callable, Collection, Container, Iterable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.index.skip_causes import SkipCause
from ...vaults.limits import MAX_FILE_BYTES, MAX_IMPLICIT_FILES
from ...vaults.roots import file_stamp, is_home_or_disk
from ...vaults.settings import SETTINGS_NAME, Settings, SettingsFile, TierSettings, folder_settings, parse_settings
from ...vaults.state import state_home
from ...vaults.tiers import Tier, holds_secrets
from ..parsing.languages import OUTLINED, language_called
from .admitted import Admitted, Skipped, size_limit
from .file_list import Entries, FileList, folded, folders_above
from .globs import compile_folder_filter, compile_globs

_HOW_TO_NARROW = "set `[index] include` and `exclude` in ridgeline.toml"

_RESERVED_NAMES = {
    **dict.fromkeys((".git", ".jj", ".hg", ".sl", ".svn", ".bzr", ".pijul", "_darcs"), SkipCause.GIT_RECORDS),
    ".ridgeline": SkipCause.OWN_OUTPUT,
    "thinking_handoff.md": SkipCause.OWN_OUTPUT,
}
# git lists whatever its index holds, and an index that came in an archive may hold `../x` or `/x`.
_RESERVED_NAMES |= dict.fromkeys(("", ".", ".."), SkipCause.OUTSIDE_ROOT)
_RULES_VERSION = 2
"""Raise it when the built-in rules or redaction hide more, so that indexed commits and conversations are read again."""
_GIT_FOLDER_MARKS = ("HEAD", "objects", "refs")
"""What git knows a folder of its records by, whatever its name."""
_BINARY_KINDS = """
    png jpg jpeg gif bmp ico icns webp avif heic tif tiff psd  mp3 mp4 m4a wav flac ogg mov avi mkv webm
    zip gz tgz bz2 xz zst lzma 7z rar tar jar war whl egg apk deb rpm dmg iso  ttf otf woff woff2 eot
    exe dll so dylib o a rlib class pyc pyo pyd wasm mo  doc docx xls xlsx ppt pptx odt ods odp epub
    sqlite sqlite3 parquet npy npz pkl pickle pt onnx safetensors gguf h5  swp swo ds_store
"""
_BINARY_EXTENSIONS = frozenset(_BINARY_KINDS.split())
_UNDECODED = re.compile(r"[\ud800-\udfff]")

_TierRules = list[tuple[Tier, Callable[[str], bool]]]


class Scan(NamedTuple):
    """What a tree holds: the files that are in, and the paths that are out. Each is sorted by path."""

    admitted: dict[str, Admitted]
    skipped: list[Skipped]
    missing: list[str]
    """Files that git tracks and the disk lacks. They are in as soon as they come back, whatever git ignores."""


class _FolderRules:
    """What a folder's own settings say of the paths in it, for a root above or below it. They can only tighten."""

    def __init__(self, settings: SettingsFile, problem: str = "") -> None:
        tiers, index = settings.tiers, settings.index
        self.settings, self.problem = settings, problem
        self.is_excluded = compile_globs(index.exclude)
        self.is_included = compile_globs(index.include or ["**"])
        self._rules = _tier_rules(tiers)
        self._default = Tier[tiers.default.upper()] if "default" in tiers.model_fields_set else None

    def tier(self, path: str) -> Tier | None:
        """A folder is judged by globs alone: a file in it may be exempt from the default."""
        if self.problem:
            return Tier.DO_NOT_EXTRACT
        return _matching_tier(self._rules, path, None if path.endswith("/") else self._default)


def tier_under(old_settings: bytes, path: str) -> Tier | None:
    """The tier that an old version of a folder's settings gave a path in that folder."""
    try:
        return _FolderRules(parse_settings(Path(SETTINGS_NAME), old_settings)).tier(path)
    except BadInputError:
        return Tier.DO_NOT_EXTRACT


@lru_cache(maxsize=1024)
def _rules_of(folder: str, _stamp: object) -> _FolderRules:
    """Settings that cannot be understood close their folder, since they may have been meant to hide any of it."""
    try:
        return _FolderRules(folder_settings(Path(folder)))
    except BadInputError as error:
        return _FolderRules(SettingsFile(), _printable(str(error)))


_Governing = tuple[tuple[str, _FolderRules], ...]
"""The folders below the root that have settings and lead to a path, each with a slash at its end."""


class _Pass:
    """What one request has learnt of the folders, so that it looks at each only once."""

    def __init__(self, base: str, refuse: Callable[[str, _Governing], Skipped | None]) -> None:
        self.with_settings: list[str] = []
        self._base = base
        self._refuse = refuse
        self._governing: dict[str, _Governing] = {"": ()}
        self._refusals: dict[str, Skipped | None] = {"": None}

    def governing(self, folder: str) -> _Governing:
        """The settings below the root that govern what is in a folder."""
        for step in () if folder in self._governing else self._unknown_steps(folder, self._governing):
            found, file = self._governing[step.rpartition("/")[0]], f"{self._base}{step}/{SETTINGS_NAME}"
            if os.access(file, os.F_OK, follow_symlinks=False):
                self.with_settings.append(step)
                found += ((f"{step}/", _rules_of(self._base + step, file_stamp(Path(file)))),)
            self._governing[step] = found
        return self._governing[folder]

    def refusal(self, folder: str) -> Skipped | None:
        """What keeps a folder, or one above it, out."""
        for step in () if folder in self._refusals else self._unknown_steps(folder, self._refusals):
            parent = step.rpartition("/")[0]
            self._refusals[step] = self._refusals[parent] or self._refuse(step, self.governing(parent))
        return self._refusals[folder]

    @staticmethod
    def _unknown_steps(folder: str, known: Container[str]) -> list[str]:
        steps = []
        while folder not in known:
            steps.append(folder)
            folder = folder.rpartition("/")[0]
        return steps[::-1]


class Perimeter:
    """The rules for one root. Paths are relative to it, with forward slashes. Each answer looks at the disk anew."""

    def __init__(self, root: Path, settings: Settings) -> None:
        self.root = Path(os.path.realpath(root))
        self.default_tier = Tier[settings.tiers.default.upper()]
        self._base = os.path.join(self.root, "")
        self._name = self.root.name
        self._own_tier_rules = _tier_rules(settings.tiers)
        self._outer = [(way, _FolderRules(SettingsFile(tiers=tiers))) for way, tiers in settings.outer_tiers.items()]
        self._settings = settings
        self.inner_folders: list[str] | None = None
        """Those that have settings of their own, as of the last scan."""
        self._is_excluded = compile_globs(settings.index.exclude)
        includes = [globs for globs in (settings.index.include, settings.user_include) if globs]
        self._includes = [compile_globs(globs) for globs in includes]
        self._reaches = [compile_folder_filter(globs) for globs in includes]
        self._languages = [
            (_known_language(name), compile_globs(_with_stars(globs))) for name, globs in settings.languages.items()
        ]
        self._may_give_orders = compile_globs(settings.allow.injection)
        self._is_opened_anyway = compile_globs(settings.allow.secret_names)
        self._state_folder = os.path.join(os.path.realpath(state_home()), "")

    def admit(self, path: str) -> Admitted | Skipped:
        """Decides on one file by every rule but git's ignore rules, without opening anything."""
        return self._normalize_and_admit(path, self._new_pass())

    def admit_all(self, paths: Iterable[str]) -> list[Admitted | Skipped]:
        """`admit` for many paths, looking at each folder only once."""
        folders = self._new_pass()
        return [self._normalize_and_admit(path, folders) for path in paths]

    def may_enter(self, folder: str) -> bool:
        """Whether our own rules let anything in a folder be admitted. Those above it are not looked at."""
        return not self._refuse_folder(folder, self._governing(folder))

    def examine(self, paths: Iterable[str]) -> list[Admitted | Skipped]:
        """What `scan` would make of each path, in the order given, at the cost of about one git call."""
        verdicts = self.admit_all(paths)
        wanted = {verdict.path for verdict in verdicts if _is_admitted_but_for_size(verdict)}
        if not wanted:
            return verdicts
        entries = list(FileList(self.root, self._new_pass().refusal, wanted))
        listed = [entry for entry in entries if isinstance(entry, str)]
        unlisted = wanted.difference(listed)
        spellings = {folded(path): path for path in listed} if unlisted else {}
        refusals = {entry.path.rstrip("/"): entry for entry in entries if isinstance(entry, Skipped)}

        def second_look(verdict: Admitted | Skipped) -> Admitted | Skipped:
            path = verdict.path
            if twin := spellings.get(folded(path)):  # listed in another case or Unicode form
                if not os.path.lexists(self._base + twin):
                    return verdict
                with suppress(OSError):
                    if os.path.samefile(self._base + twin, self._base + path):
                        return self.admit(twin)
            for folder in folders_above(path):
                if folder in refusals:
                    return _refusal_for(path, refusals[folder])
            return Skipped(path, SkipCause.IGNORED)

        return [second_look(verdict) if verdict.path in unlisted else verdict for verdict in verdicts]

    def scan(self, *, force: bool = False) -> Scan:
        """Every file in the tree. Without `force`, raises RefusedError for a tree that nobody means to index."""
        if not os.path.isdir(self.root):
            raise BadInputError(f"{self.root} is not a folder. Name one with --root.")
        if not force and is_home_or_disk(self.root):
            place = "the whole disk" if self.root == self.root.parent else "your home folder"
            raise RefusedError(
                f"{self.root} is {place}, "
                f"which is never indexed unasked. "
                f"Go to a project, or {_HOW_TO_NARROW} and run `ridgeline index --force`."
            )
        folders = self._new_pass()
        admitted: dict[str, Admitted] = {}
        skipped: list[Skipped] = []
        missing: list[str] = []
        for entry in self._with_other_spellings(FileList(self.root, folders.refusal), missing, skipped):
            verdict = self._admit(entry, folders) if isinstance(entry, str) else _refusal_for(entry.path, entry)
            if isinstance(verdict, Admitted):
                admitted[verdict.path] = verdict
                if len(admitted) > MAX_IMPLICIT_FILES and not force:
                    raise RefusedError(
                        f"{self.root} holds over {MAX_IMPLICIT_FILES:,} files. "
                        f"Run `ridgeline index --force`, or {_HOW_TO_NARROW}."
                    )
            elif verdict.cause is SkipCause.MISSING:
                missing.append(verdict.path)
            else:
                skipped.append(verdict)
        skipped = [each for each in skipped if each.path not in admitted]
        self.inner_folders = sorted(folders.with_settings)
        return Scan({path: admitted[path] for path in sorted(admitted)}, sorted(skipped), sorted(missing))

    def notices(self) -> list[str]:
        """A line for each folder that the last scan found closed by settings that cannot be read."""
        problems = (rules.problem for _, rules in self._inner_rules() if rules.problem)
        return [f"{problem} Until then, nothing in its folder is shown." for problem in problems]

    def tier_rules(self) -> str:
        """All the rules on tiers, as of the last scan. What was stored under other rules must be judged again."""
        inner = [(folder, rules.settings.tiers, rules.problem) for folder, rules in self._inner_rules()]
        return repr((_RULES_VERSION, self._settings.tiers, self._settings.outer_tiers, *inner))

    def banned_words(self, path: str) -> list[str]:
        """The words that new names in this file may not hold."""
        settings = (self._settings, *(rules.settings for _, rules in self._governing(path)))
        return [word for each in settings for word in each.guards.banned_words]

    def protected(self) -> list[str]:
        """The globs, from the root, of the files that tests must leave alone."""
        inner = (
            glob.escape(folder) + each
            for folder, rules in self._inner_rules()
            for each in rules.settings.guards.protected
            if ".." not in each.split("/")
        )
        return [*self._settings.guards.protected, *inner]

    def _inner_rules(self) -> list[tuple[str, _FolderRules]]:
        if self.inner_folders is None:
            try:
                self.scan()
            except RefusedError:
                self.inner_folders = []
        folders = self._new_pass()
        return sorted(dict(each for folder in self.inner_folders or () for each in folders.governing(folder)).items())

    def _with_other_spellings(self, entries: FileList, missing: list[str], skipped: list[Skipped]) -> Entries:
        """The entries, and then the files that git tracks under another case or Unicode form than the disk has."""
        yield from entries

        @cache
        def names_in(folder: str) -> dict[str, str]:
            with suppress(OSError):
                return {folded(name): f"{folder}{name}" for name in os.listdir(self._base + folder)}
            return {}

        judged = {each.path.rstrip("/") for each in skipped if missing and each.cause is not SkipCause.IGNORED}
        for path in list(missing):
            found = "/"
            for name in path.split("/"):
                found = names_in(found.removeprefix("/")).get(folded(name), "") + "/"
                if found == "/" or found[:-1] in judged:
                    break
            else:
                yield found[:-1]

    def _normalize_and_admit(self, path: str, folders: _Pass) -> Admitted | Skipped:
        names = [name for name in path.replace(os.sep, "/").split("/") if name not in ("", ".")]
        if not names or ".." in names or "\0" in path or os.path.isabs(path) or os.path.splitdrive(path)[0]:
            return Skipped(_printable(path), SkipCause.OUTSIDE_ROOT)
        return self._admit("/".join(names), folders)

    def _admit(self, path: str, folders: _Pass) -> Admitted | Skipped:
        folder, slash, name = path.rpartition("/")
        if path.startswith("/"):
            return Skipped(_printable(path), SkipCause.OUTSIDE_ROOT)
        if slash and (refusal := folders.refusal(folder)):
            return _refusal_for(path, refusal)
        governing = folders.governing(folder)
        tier = self._rule_tier(path, governing)
        if governing and (refusal := _refuse_from_within(path, governing)):
            return _refusal_for(path, refusal)
        if (cause := self._refuse_file(path, name.lower(), tier)) is not None:
            return Skipped(_printable(path), cause)
        try:
            status = os.lstat(self._base + path)
        except OSError as error:
            return _failure(path, error)
        if not stat.S_ISREG(status.st_mode):
            return self._refuse_irregular(path, status.st_mode)
        size, modified, changed = status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if size > MAX_FILE_BYTES and size > size_limit(path):
            return Skipped(path, SkipCause.TOO_LARGE, (f"{size:,}", f"{size_limit(path):,}"))
        language, may_give_orders = self._language_of(path), self._may_give_orders(path)
        return Admitted(
            path, tier, size, stamp_of(status), max(modified, changed), status.st_nlink, language, may_give_orders
        )

    def past_version(self, path: str, size: int, tier: Tier | None) -> Admitted:
        """A version of a file that is not on disk, under the rules for its path."""
        return Admitted(
            path, tier, size, "", 0, language=self._language_of(path), may_give_orders=self._may_give_orders(path)
        )

    def has_secret_name(self, path: str) -> bool:
        """Whether a file stays closed because its name says that it holds secrets."""
        return holds_secrets(f"{self._name}/{path}") and not self._is_opened_anyway(path)

    def tier_by_name(self, path: str) -> Tier:
        """A file's tier as far as its path tells. Its front matter may change it."""
        return self.tiers_by_name([path])[0]

    def tiers_by_name(self, paths: Collection[str]) -> list[Tier]:
        """`tier_by_name` for many paths, looking at each folder only once."""
        folders = self._new_pass()
        ruled = (self._rule_tier(path, folders.governing(path.rstrip("/").rpartition("/")[0])) for path in paths)
        return [
            Tier.DO_NOT_EXTRACT if self.has_secret_name(path) else self.default_tier if tier is None else tier
            for path, tier in zip(paths, ruled, strict=True)
        ]

    def rule_tier(self, path: str) -> Tier | None:
        """The strictest tier that settings give this path: the root's, or those of any folder that holds it."""
        return self._rule_tier(path, self._governing(path))

    def _language_of(self, path: str) -> str | None:
        """The first language that the settings give a file, if any."""
        for language, matches in self._languages:
            if matches(path):
                return language
        return None

    def _governing(self, path: str) -> _Governing:
        return self._new_pass().governing(path.rstrip("/").rpartition("/")[0])

    def _rule_tier(self, path: str, governing: _Governing) -> Tier | None:
        found = _matching_tier(self._own_tier_rules, path, None) if self._own_tier_rules else None
        if self._outer or governing:
            others = [rules.tier(way_down + path) for way_down, rules in self._outer]
            others += [rules.tier(path.removeprefix(folder)) for folder, rules in governing]
            if stricter := [tier for tier in others if tier is not None and tier > Tier.PUBLIC]:
                return max(*stricter, self.default_tier if found is None else found)
        return found

    def _refuse_file(self, path: str, name: str, tier: Tier | None) -> SkipCause | None:
        """The rule on names that keeps this file out, if any."""
        if name in _RESERVED_NAMES:
            return _RESERVED_NAMES[name]
        if not path.isascii() and _UNDECODED.search(path):
            return SkipCause.NAME_NOT_UTF8
        if self.has_secret_name(path):
            return SkipCause.SECRET_NAME
        if (self.default_tier if tier is None else tier) is Tier.DO_NOT_EXTRACT:
            return SkipCause.TIER_SETTING
        if self._is_excluded(path):
            return SkipCause.EXCLUDED
        if self._includes and not all(matches(path) for matches in self._includes):
            return SkipCause.NOT_INCLUDED
        if "." in name and name.rpartition(".")[2] in _BINARY_EXTENSIONS:
            return SkipCause.BINARY_FORMAT
        return None

    def _new_pass(self) -> _Pass:
        return _Pass(self._base, self._refuse_folder)

    def _refuse_folder(self, folder: str, governing: _Governing) -> Skipped | None:
        name = folder.rpartition("/")[2].lower()
        if name in _RESERVED_NAMES:
            return Skipped(folder, _RESERVED_NAMES[name])
        if self._state_folder.startswith(self._base) and f"{self._base}{folder}/".startswith(self._state_folder):
            return Skipped(folder, SkipCause.OWN_STATE)
        if refusal := _refuse_from_within(f"{folder}/", governing):
            return refusal._replace(path=folder)
        if self._rule_tier(f"{folder}/", governing) is Tier.DO_NOT_EXTRACT:
            return Skipped(folder, SkipCause.TIER_SETTING)
        if self._is_excluded(f"{folder}/"):
            return Skipped(folder, SkipCause.EXCLUDED)
        if self._reaches and not all(reaches(folder) for reaches in self._reaches):
            return Skipped(folder, SkipCause.NOT_INCLUDED)
        try:
            mode = os.lstat(self._base + folder).st_mode
        except OSError as error:
            return _failure(folder, error)
        if stat.S_ISLNK(mode):
            return Skipped(folder, SkipCause.LINKED_FOLDER, (_printable(folder), self._refuse_link(folder).reason))
        if all(os.access(f"{self._base}{folder}/{name}", os.F_OK) for name in _GIT_FOLDER_MARKS):
            return Skipped(folder, SkipCause.GIT_RECORDS)
        return None

    def _refuse_irregular(self, path: str, mode: int) -> Skipped:
        if stat.S_ISLNK(mode):
            return self._refuse_link(path)
        return Skipped(path, SkipCause.FOLDER if stat.S_ISDIR(mode) else SkipCause.SPECIAL_FILE)

    def _refuse_link(self, path: str) -> Skipped:
        """No link is followed: one inside the root would duplicate a file, or show a private one under a new name."""
        target = Path(os.path.realpath(self._base + path))
        if not target.is_relative_to(self.root):
            return Skipped(path, SkipCause.LINK_OUT)
        return Skipped(path, SkipCause.LINK, (_printable(target.relative_to(self.root).as_posix()),))


def stamp_of(status: os.stat_result) -> str:
    """The stamp that an admitted file with this status gets."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"


def _refuse_from_within(path: str, governing: _Governing) -> Skipped | None:
    """What the settings below the root have against a file or folder, apart from its tier."""
    for folder, rules in governing:
        inside = path.removeprefix(folder)
        if rules.problem:
            return Skipped(path, SkipCause.BAD_SETTINGS, (rules.problem,))
        if rules.is_excluded(inside):
            return Skipped(path, SkipCause.EXCLUDED)
        if not path.endswith("/") and not rules.is_included(inside):
            return Skipped(path, SkipCause.NOT_INCLUDED)
    return None


def _is_admitted_but_for_size(verdict: Admitted | Skipped) -> bool:
    return isinstance(verdict, Admitted) or verdict.cause is SkipCause.TOO_LARGE


def _tier_rules(tiers: TierSettings) -> _TierRules:
    """The strictest first."""
    globs = ((tier, getattr(tiers, tier.name.lower())) for tier in sorted(Tier, reverse=True))
    return [(tier, compile_globs(listed, ignore_case=True)) for tier, listed in globs if listed]


def _matching_tier(rules: _TierRules, path: str, otherwise: Tier | None) -> Tier | None:
    return next((tier for tier, matches in rules if matches(path)), otherwise)


def _known_language(written: str) -> str:
    if language := language_called(written):
        return language
    choices = difflib.get_close_matches(written.lower()[:50], OUTLINED, 2) or OUTLINED
    raise BadInputError(
        f"the settings' [languages] has {written[:50]!r}, which is no language; "
        f'write lines such as php = ["*.inc"], for {", ".join(choices)}'
    )


def _with_stars(globs: list[str]) -> list[str]:
    """`.inc` is meant as an extension."""
    return [f"*{glob}" if glob.startswith(".") and "/" not in glob else glob for glob in globs]


def _failure(path: str, error: OSError) -> Skipped:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return Skipped(path, SkipCause.MISSING)
    return Skipped.from_error(path, error)


def _refusal_for(path: str, refusal: Skipped) -> Skipped:
    """The same refusal for `path`, under a printable name."""
    return Skipped(_printable(path), refusal.cause, refusal.details)


def _printable(path: str) -> str:
    """`path` in a form that can be stored and printed, even if its bytes are not UTF-8."""
    return _UNDECODED.sub(lambda found: f"\\x{ord(found[0]) & 0xFF:02x}", path)
