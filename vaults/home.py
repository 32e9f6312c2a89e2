"""Where the state folder and the user's settings are. Hooks import this, so it needs nothing but `os`."""

import os
import sys


def state_folder() -> str:
    """The folder for indexes, journals and all other state."""
    return _folder("XDG_DATA_HOME", "~/.local/share")


def settings_folder() -> str:
    """The folder of the user's own `ridgeline.toml`."""
    return _folder("XDG_CONFIG_HOME", "~/.config")


def _folder(variable: str, usual: str) -> str:
    """`RIDGELINE_HOME`, else the place that platformdirs names."""
    if chosen := os.environ.get("RIDGELINE_HOME"):
        return os.path.abspath(os.path.expanduser(chosen))
    if sys.platform == "win32":
        base = os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/AppData/Local")
    else:
        base = os.environ.get(variable, "").strip()
        if not os.path.isabs(base):
            base = os.path.expanduser("~/Library/Application Support" if sys.platform == "darwin" else usual)
    return os.path.join(base, "ridgeline")
