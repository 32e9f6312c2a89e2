"""The settings in `ridgeline.toml`: the project's file laid over the user's own.

A project may have been cloned from a stranger, so its file can only tighten the rules. A file is read as
people type it and editors save it; if it cannot be, one line says what to change.
"""

import difflib
import json
import os
import re
import stat
import tomllib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from .errors import BadInputError, first_problem
from .home import settings_folder
from .limits import MAX_SETTINGS_BYTES
from .roots import file_stamp

SETTINGS_NAME = "ridgeline.toml"

_TierName = Literal["public", "semi_private", "private_sensitive", "do_not_extract"]
_TIERS: tuple[_TierName, ...] = get_args(_TierName)


def _plain_name(text: str) -> str:
    """A name as the settings spell it: `Do-Not Extract` becomes `do_not_extract`."""
    return re.sub(r"[\s_-]+", "_", text.strip().lower())


def _as_list(value: Any) -> Any:
    """A string stands for a list, whose items are parted by commas (outside braces) or line ends."""
    if isinstance(value, str):
        return [item for item in re.findall(r"(?:\{[^{}\n]*\}|[^,\n])+", value) if item.strip()]
    return value


def _as_number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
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

    default: Annotated[_TierName, BeforeValidator(lambda value: _plain_name(str(value)))] = "semi_private"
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


_TABLES = {"index": IndexSettings, "tiers": TierSettings, "guards": GuardSettings, "allow": AllowSettings}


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


def parse_settings(file: Path, data: bytes | None = None) -> SettingsFile:
    """What one file says, or `data` in its place, as an old version's bytes are. A missing file gives the defaults."""
    if data is None and not os.path.lexists(file):
        return SettingsFile.model_construct()
    try:
        written = _parse(_decode(_read_bytes(file) if data is None else data))
        return SettingsFile.model_validate(_known_keys(written, SettingsFile))
    except ValidationError as error:
        raise BadInputError(f"{file}: {_describe(error)}") from None
    except ValueError as error:
        raise BadInputError(f"{file}: {error}") from None


def _read(file: Path, root: Path) -> SettingsFile:
    found = parse_settings(file)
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


def _read_bytes(file: Path) -> bytes:
    try:
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ValueError("is not a regular file. Replace it with one, or remove it.")
        if status.st_size > MAX_SETTINGS_BYTES:
            raise ValueError(f"is over {MAX_SETTINGS_BYTES:,} bytes. Shorten it with broader globs.")
        return file.read_bytes()
    except OSError as error:
        raise ValueError(f"cannot be read ({error.strerror}). Make it readable, or remove it.") from None


def _decode(data: bytes) -> str:
    """Reads UTF-8, UTF-16 or UTF-32. No code page is guessed, since a misread glob could expose files.

    Other bytes do no harm in a comment, and `_known_keys` refuses them in a value.
    """
    return re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data), "replace"))


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("is nested too deeply. Use plain lists of strings.") from None
    except tomllib.TOMLDecodeError as error:
        cause = str(error).replace("end of document", f"line {text.rstrip().count(chr(10)) + 1}")
        found = re.search(r"at line (\d+)", cause)
        line = text.split("\n")[int(found[1]) - 1] if found else ""
        raise ValueError(f"{cause}. {_syntax_remedy(cause, line)}") from None


def _syntax_remedy(cause: str, line: str) -> str:
    if re.search("[“”‘’]", line):
        return 'Replace the curly quotes with straight ones (").'
    if "\\" in line:
        return "Write / between folders, not \\."
    if re.search(r"[^\S \t]|[\u200b\ufeff]", line):
        return "Type the line again: it holds an invisible character or an unusual space."
    if line.startswith("```"):
        return "Remove the Markdown fence lines."
    if "twice" in cause or "overwrite" in cause:
        return "Give each table and each key once."
    return 'Write TOML: a [table] line, then lines such as key = ["a", "b"].'


def _known_keys(table: dict[str, Any], model: type[BaseModel], where: str = "") -> dict[str, Any]:
    """`table` with its keys spelt as the model spells them."""
    known: dict[str, Any] = {}
    for written, value in table.items():
        key = _plain_name(written)
        if key not in model.model_fields:
            raise ValueError(f"{where}{written[:60]!r} is not a setting. {_advice_for_unknown_key(key, model)}")
        if key in known:
            raise ValueError(f"{where}{key} is given twice. Merge the two.")
        if not where and (inner := _TABLES.get(key)):
            if not isinstance(value, dict):
                raise ValueError(f"{key} must be a table. Write [{key}] on a line of its own, above its keys.")
            value = _known_keys(value, inner, f"[{key}] ")
        elif "\ufffd" in str(value):
            raise ValueError(f"{where}{key} holds bytes that are not UTF-8. Save the file as UTF-8.")
        known[key] = value
    return known


def _advice_for_unknown_key(key: str, model: type[BaseModel]) -> str:
    for name, inner in _TABLES.items():
        if key in inner.model_fields:
            return f"Move it under [{name}]."
    return _suggest(key, model.model_fields)


def _suggest(word: str, choices: Iterable[str]) -> str:
    names = list(choices)
    close = [name for name in names if word and name.startswith(word)] or difflib.get_close_matches(word, names, 1)
    return f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join(names)}."


def _describe(error: ValidationError) -> str:
    (table, key, *item), problem = first_problem(error, "correct it or remove it")
    where = f"[{table}] {key}" + "".join(f", item {int(number) + 1}" for number in item)
    if (first := error.errors()[0])["type"] == "literal_error":
        word = str(first["input"])[:60]
        choices = re.findall(r"'(\w+)'", first["msg"])
        return f"{where}: {word!r} is not known. {_suggest(word, choices)}"
    return f"{where}: {problem}"
