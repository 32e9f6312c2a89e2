"""This install: which Ridgeline it is, where its state and settings are, and how the disk spells a path.

Hooks import this, so it needs nothing but `os`.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Literal

VERSION = "0.2.0"
SHARED_MEMORIES = ".ridgeline/memories"
"""Where a project keeps the memories that it shares."""


def build() -> list[int]:
    """A value that orders installs: by version, then by time of install. Empty once this one is removed."""
    try:
        return [*map(int, VERSION.split(".")), os.stat(__file__).st_mtime_ns]
    except OSError:
        return []


def state_folder() -> str:
    """The folder for indexes, journals and all other state."""
    return _folder("XDG_DATA_HOME", "~/.local/share")


def settings_folder() -> str:
    """The folder of the user's own `ridgeline.toml`."""
    return _folder("XDG_CONFIG_HOME", "~/.config")


def is_set(variable: str, environment: "Mapping[str, str]" = os.environ) -> bool:
    """Whether one of our switches, such as `RIDGELINE_OFF`, is on: it has any value but 0."""
    return environment.get(variable, "0") not in ("", "0")


def absolute(path: "str | os.PathLike[str]") -> str:
    """A path that a user gave, as it holds in any folder. Its links stay."""
    return os.path.abspath(os.path.expanduser(path))


def real_path(path: "str | os.PathLike[str]") -> str:
    """The one name of a file or folder: without links, and spelled as the disk lists it.

    On macOS a name also opens in any case, and with its accents composed or not.
    """
    drive, rest = os.path.splitdrive(os.path.realpath(path))
    spelt = drive
    for name in rest.split(os.sep)[1:]:
        spelt += os.sep + _as_listed(spelt + os.sep, name)
    return spelt


def _as_listed(folder: str, name: str) -> str:
    """The folder, which ends in a separator, is listed only if it takes another spelling of the name too."""
    if name.isascii() and not os.access(folder + name.swapcase(), os.F_OK):
        return name
    others = {name.swapcase(), _in_form("NFC", name), _in_form("NFD", name)} - {name}
    try:
        if not any(os.access(folder + other, os.F_OK) for other in others):
            return name
        listed, wanted = os.listdir(folder), _in_form("NFD", name).casefold()
    except OSError:
        return name
    if name in listed or not os.access(folder + name, os.F_OK):
        return name
    return next((each for each in listed if _in_form("NFD", each).casefold() == wanted), name)


def _in_form(form: 'Literal["NFC", "NFD"]', name: str) -> str:
    if name.isascii():
        return name
    import unicodedata

    return unicodedata.normalize(form, name)


def _folder(variable: str, usual: str) -> str:
    """`RIDGELINE_HOME`, else the place that platformdirs names."""
    if chosen := os.environ.get("RIDGELINE_HOME"):
        return absolute(chosen)
    if sys.platform == "win32":
        base = os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/AppData/Local")
    else:
        base = os.environ.get(variable, "").strip()
        if not os.path.isabs(base):
            base = os.path.expanduser("~/Library/Application Support" if sys.platform == "darwin" else usual)
    return os.path.join(base, "ridgeline")
