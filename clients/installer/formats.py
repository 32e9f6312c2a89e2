"""Chooses the editor for a settings file."""

from pathlib import Path

from .document import Document
from .json_text import JsonText


def document_for(path: Path, text: str) -> Document:
    """The text of the settings file at `path`, parsed. Raises ValueError if it is not valid."""
    if path.suffix != ".toml":
        return JsonText(text)
    from .toml_text import TomlText  # slow to load, and `status` seldom needs it

    return TomlText(text)
