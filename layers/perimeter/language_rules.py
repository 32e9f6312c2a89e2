"""The `[languages]` table of the settings: which files are read as which language."""

import difflib

from ...vaults.errors import BadInputError
from ..parsing.languages import OUTLINED, language_called
from .globs import compile_globs


class LanguageRules:
    """Gives a path the first language that has a glob for it."""

    def __init__(self, table: dict[str, list[str]]) -> None:
        """Raises BadInputError for a language that we do not have."""
        self._rules = [(_known_language(name), compile_globs(_with_stars(globs))) for name, globs in table.items()]

    def of(self, path: str) -> str | None:
        """The language that the settings give a file, if any."""
        for language, matches in self._rules:
            if matches(path):
                return language
        return None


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
