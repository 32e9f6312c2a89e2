"""Reads `.gitignore` files where git cannot be asked.

rignore is not used: it drops every rule after a byte that is not UTF-8, and its walk is several times slower.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ...vaults.limits import MAX_SETTINGS_BYTES
from .globs import glob_to_regex

# A line without its trailing spaces. One with an open bracket or a last backslash matches nothing, as in git.
_LINE = re.compile(r"((?:\\.|\[[^\]]*+\]|[^\\\[ ]| ++(?=.))*+) *\Z")
_CLASSES = {"[:digit:]": "0-9", "[:lower:]": "a-z", "[:upper:]": "A-Z", "[:alpha:]": "a-zA-Z", "[:alnum:]": "a-zA-Z0-9"}
_WILDCARD = re.compile(r"[*?\[\\]")


class _Rule(NamedTuple):
    """One line of an ignore file, as a regular expression. A negated line starts with `!`."""

    source: str
    is_negated: bool
    folders_only: bool


class IgnoreFile:
    """The rules of one file, for the absolute paths under `folder`."""

    def __init__(self, folder: str, lines: Iterable[str]) -> None:
        self._start = len(folder)
        self._rules: list[_Rule] = []
        # Most paths match no rule, and these show that without trying each rule in turn.
        self._names: set[str] = set()
        endings, name_patterns, path_patterns = [], [], []
        for line in lines:
            glob = line.removeprefix("!").removesuffix("/")
            if not glob.strip("/") or line.startswith("#") or "." in glob.split("/"):
                continue
            self._rules.append(_Rule(glob_to_regex(glob, whole=True), line.startswith("!"), line.endswith("/")))
            if "/" in glob:
                path_patterns.append(self._rules[-1].source)
            elif not _WILDCARD.search(glob):
                self._names.add(glob)
            elif glob.startswith("*") and not _WILDCARD.search(glob, 1):
                endings.append(glob[1:])
            else:
                name_patterns.append(glob_to_regex(f"/{glob}", whole=True))
        self._endings = tuple(endings)
        self._matches_name = re.compile("|".join(name_patterns) or "(?!)").match
        self._matches_path = re.compile("|".join(path_patterns) or "(?!)").match

    def ignores(self, path: str, name: str, is_folder: bool) -> bool | None:
        """What the last matching rule says, or None if no rule matches."""
        subject = path[self._start :] + "/"
        if (
            name in self._names
            or name.endswith(self._endings)
            or self._matches_name(name + "/")
            or self._matches_path(subject)
        ):
            for rule in reversed(self._rules):
                if (is_folder or not rule.folders_only) and re.match(rule.source, subject):
                    return not rule.is_negated
        return None


Rules = tuple[IgnoreFile, ...]
"""The files that apply in a folder, the nearest first."""


def with_ignore_file(rules: Rules, folder: str, file: Path) -> Rules:
    """`rules` with those of `file` in front. Like git, this passes over a file that cannot be read."""
    try:
        if not file.is_file():
            return rules
        with file.open("rb") as opened:
            text = os.fsdecode(opened.read(MAX_SETTINGS_BYTES).removeprefix(b"\xef\xbb\xbf"))
    except OSError:
        return rules
    for name, members in _CLASSES.items():
        text = text.replace(name, members)
    lines = [found[1] for line in re.split(r"\r?\n", text) if (found := _LINE.match(line))]
    return (IgnoreFile(folder, lines), *rules)


def with_gitignore(rules: Rules, folder: str) -> Rules:
    """`rules` with those of this folder's `.gitignore` in front. Like git, this follows no link."""
    file = Path(folder, ".gitignore")
    return rules if os.path.islink(file) else with_ignore_file(rules, folder, file)


def is_ignored(rules: Rules, path: str, name: str, is_folder: bool) -> bool:
    """Whether the nearest ignore file with a matching rule ignores this absolute path."""
    for file in rules:
        if (verdict := file.ignores(path, name, is_folder)) is not None:
            return verdict
    return False
