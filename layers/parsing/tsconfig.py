"""Reads the short names for paths that a `tsconfig.json` or `jsconfig.json` gives a project's imports."""

import json
import posixpath
import re

from .outline import Alias, Import, Outline

CONFIG_NAME = re.compile(r"(?:^|/)[jt]sconfig(?:\.[\w.-]+)?\.json$")

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|//.*|/\*[\s\S]*?(?:\*/|\Z)')
_STRING_OR_LAST_COMMA = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|,(?=\s*+[]}])')


def add_path_aliases(text: str, outline: Outline) -> None:
    """Adds the file's `paths` and `baseUrl` as aliases, from its own folder, and the files it builds on as imports.

    A file that is not of the usual form adds what could be read before the fault.
    """
    plain = _STRING_OR_LAST_COMMA.sub(r"\1", _STRING_OR_COMMENT.sub(r"\1", text))
    try:
        config = json.loads(plain)
        extended = config.get("extends", [])
        others = [extended] if isinstance(extended, str) else extended
        outline.imports += [Import(_one_line(other)) for other in others]
        options = config.get("compilerOptions", {})
        base = options.get("baseUrl", ".")
        for pattern, targets in options.get("paths", {}).items():
            outline.aliases += [Alias(_one_line(pattern), _one_line(posixpath.join(base, each))) for each in targets]
        if "baseUrl" in options:
            outline.aliases.append(Alias("*", _one_line(posixpath.join(base, "*"))))
    except (ValueError, TypeError, AttributeError, RecursionError):
        return


def _one_line(written: str) -> str:
    return " ".join(written.encode("utf-8", "replace").decode().split())
