"""The settings in `ridgeline.toml`: the project's file laid over the user's own.

A project may have been cloned from a stranger, so its file can only tighten the rules.
"""

import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from .errors import BadInputError
from .home import settings_folder
from .roots import file_stamp
from .settings_file import plain_name, read_model

SETTINGS_NAME = "ridgeline.toml"

TierName = Literal["public", "semi_private", "private_sensitive", "do_not_extract"]
_TIERS: tuple[TierName, ...] = get_args(TierName)


def _as_list(value: Any) -> Any:
    """A string stands for a list, whose items are parted by commas (outside braces) or line ends."""
    if isinstance(value, str):
        return [item for item in re.findall(r"(?:\{[^{}\n]*\}|[^,\n])+", value) if item.strip()]
    return value


def _as_number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("input should be a number")
    return re.sub(r"(?i)(%|gb)$", "", value.strip()).strip() if isinstance(value, str) else value


def _checked_glob(glob: str) -> str:
    """Refuses what would match nothing, or not what was meant, since either could expose files."""
    if glob.startswith("!"):
        raise ValueError(f"{glob!r} starts with '!', but a glob cannot undo another")
    if re.search(r"[\x00-\x1f]", glob):
        raise ValueError(f"{glob!r} holds a control character (write / between folders, not \\)")
    if re.search(r"[\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]", glob):
        raise ValueError(f"{glob!r} holds an invisible character")
    return glob.replace("\\", "/")


_Glob = Annotated[str, Field(min_length=1, max_length=1000), AfterValidator(_checked_glob)]
_Globs = Annotated[list[_Glob], BeforeValidator(_as_list)]
_Number = Annotated[float, BeforeValidator(_as_number)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, allow_inf_nan=False, defer_build=True)


class IndexSettings(_Table):
    """The `[index]` table: which files are indexed."""

    include: _Globs = []
    """Empty means everything."""
    exclude: _Globs = []


class TierSettings(_Table):
    """The `[tiers]` table: how private each file is."""

    default: Annotated[TierName, BeforeValidator(lambda value: plain_name(str(value)))] = "semi_private"
    public: _Globs = []
    semi_private: _Globs = []
    private_sensitive: _Globs = []
    do_not_extract: _Globs = []


class GuardSettings(_Table):
    """The `[guards]` table: the guards' thresholds and lists."""

    max_ram_percent: _Number = Field(default=92, gt=0, le=100)
    min_disk_gb: _Number = Field(default=5, ge=0)
    banned_words: Annotated[list[Annotated[str, Field(min_length=1)]], BeforeValidator(_as_list)] = []
    protected: _Globs = []
    """What tests must leave alone, beside our own state and the sealed files."""


class AllowSettings(_Table):
    """The `[allow]` table: where a built-in caution is lifted. It counts only in the user's own file."""

    secret_names: _Globs = []
    """Opened although their names say that they hold secrets. Their values are still redacted."""
    injection: _Globs = []
    """Never flagged `injection`."""


class SettingsFile(_Table):
    """What one file may hold. The defaults skip validation, so that a start without any file builds no validator."""

    index: IndexSettings = IndexSettings.model_construct()
    tiers: TierSettings = TierSettings.model_construct()
    guards: GuardSettings = GuardSettings.model_construct()
    allow: AllowSettings = AllowSettings.model_construct()
    languages: dict[str, _Globs] = {}
    """The files to read as each language, whatever their names say."""


class Settings(SettingsFile):
    """The rules in force for one root."""

    user_include: list[str] = []
    """The user's `include` where the project has its own. A file must then match both."""
    outer_tiers: dict[str, TierSettings] = {}
    """Those of the folders above, each by its way down to the root: naming a subfolder must not get around them."""
    notices: list[str] = []
    """The rules that were found but are not in force, one line each."""


def user_settings_file() -> Path:
    """The user's own settings file, which applies to every project."""
    return Path(settings_folder(), SETTINGS_NAME)


def settings_stamp(root: Path) -> tuple[tuple[int, ...] | None, ...]:
    """A value that changes whenever any of the files does, found without reading them."""
    return tuple(map(file_stamp, _names_of_all_files(settings_folder(), root)))


@lru_cache  # every query asks, and making the paths costs more than looking at the files
def _names_of_all_files(user_folder: str, root: Path) -> list[str]:
    return [os.path.join(folder, SETTINGS_NAME) for folder in (user_folder, root, *root.parents)]


def load_settings(root: Path) -> Settings:
    """Reads and combines the settings that apply to `root`.

    Raises BadInputError if a file cannot be understood: to carry on without its rules could expose files.
    """
    user_file, project_file = user_settings_file(), root / SETTINGS_NAME
    settings = Settings.model_construct(**dict(_read(user_file, root)))
    real_root = Path(os.path.realpath(root))
    for folder in real_root.parents:
        outer_file = folder / SETTINGS_NAME
        if os.path.lexists(outer_file) and str(outer_file) != os.path.realpath(user_file):
            way_down = real_root.relative_to(folder).as_posix()
            settings.outer_tiers[f"{way_down}/"] = folder_settings(folder).tiers
    if os.path.realpath(project_file) == os.path.realpath(user_file):
        return settings
    project = folder_settings(root)
    ignored = [*_drop_outside(project), *_tighten_tiers(settings.tiers, project.tiers)]
    ignored += _tighten_guards(settings.guards, project.guards)
    ignored += [f"[allow] {key}" for key, globs in project.allow if globs]
    settings.notices += [
        f"{SETTINGS_NAME}: {what} is ignored: a project can only tighten the rules for its own files. "
        f"To apply it, put it in {user_file}."
        for what in ignored
    ]
    for language, globs in project.languages.items():
        settings.languages[language] = settings.languages.get(language, []) + globs
    settings.index.exclude += project.index.exclude
    if project.index.include:
        settings.user_include, settings.index.include = settings.index.include, project.index.include
    return settings


def folder_settings(folder: Path) -> SettingsFile:
    """What a folder's own file says. It can only tighten the rules, so a link is followed wherever it leads."""
    file = folder / SETTINGS_NAME
    try:
        return _read(file, folder)
    except BadInputError:
        if Path(os.path.realpath(file)).is_relative_to(os.path.realpath(folder)):
            raise
        # The cause would quote a file that a stranger chose.
        raise BadInputError(
            f"{file}: is a link to something that is no settings file. Correct it or remove it."
        ) from None


def _read(file: Path, root: Path) -> SettingsFile:
    found = read_model(file, SettingsFile)
    for _, globs in _glob_lists(found):
        globs += [inside for glob in globs if (inside := _from_root(glob, root))]
    return found


def _glob_lists(file: SettingsFile) -> list[tuple[str, list[str]]]:
    tables = {"index": file.index, "tiers": file.tiers, "allow": file.allow}
    return [(f"[{name}] {key}", value) for name in tables for key, value in tables[name] if isinstance(value, list)]


def _from_root(glob: str, root: Path) -> str | None:
    """A full path that was pasted in place of a glob (`~/work/app/hr`), as seen from the root."""
    full = Path(os.path.expanduser(glob.removesuffix("/**")))
    for base in (Path(os.path.abspath(root)), Path(os.path.realpath(root))):
        # `/app` alone names a folder at the top of the project, even if the root happens to be /app.
        if len(full.parts) > 2 and base.is_relative_to(full):
            return "**"
        if full != base and full.is_relative_to(base):
            return f"/{full.relative_to(base).as_posix()}"
    return None


def _drop_outside(project: SettingsFile) -> list[str]:
    """Removes the globs that reach out of the project, and returns them."""
    ignored = []
    for key, globs in _glob_lists(project):
        outside = [glob for glob in globs if ".." in glob.split("/")]
        ignored += [f"{key} = {glob!r}" for glob in outside]
        globs[:] = [glob for glob in globs if glob not in outside]
    return ignored


def _tighten_tiers(tiers: TierSettings, project: TierSettings) -> list[str]:
    """Adds the project's rules to `tiers`, and returns those that would have loosened it."""
    ignored = []
    # Unless the user chose a default, a project may say which of its own files are public.
    floor = _TIERS.index(tiers.default) if "default" in tiers.model_fields_set else 0
    for rank, name in enumerate(_TIERS):
        if rank >= floor:
            getattr(tiers, name).extend(getattr(project, name))
        elif getattr(project, name):
            ignored.append(f"[tiers] {name}")
    if "default" in project.model_fields_set:
        if _TIERS.index(project.default) < _TIERS.index(tiers.default):
            ignored.append(f"[tiers] default = {project.default!r}")
        else:
            tiers.default = project.default
    return ignored


def _tighten_guards(guards: GuardSettings, project: GuardSettings) -> list[str]:
    """Adds the project's rules to `guards`, and returns those that would have loosened it."""
    ignored = []
    guards.banned_words = list(dict.fromkeys(guards.banned_words + project.banned_words))
    for glob in project.protected:
        if glob.startswith(("/", "~")) or ":" in glob or ".." in glob.split("/"):
            ignored.append(f"[guards] protected = {glob!r}")
        else:
            guards.protected.append(glob)
    for key, stricter in (("max_ram_percent", min), ("min_disk_gb", max)):
        if key in project.model_fields_set:
            asked = getattr(project, key)
            setattr(guards, key, stricter(getattr(guards, key), asked))
            if getattr(guards, key) != asked:
                ignored.append(f"[guards] {key} = {asked:g}")
    return ignored
