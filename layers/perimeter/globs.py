"""Globs over relative POSIX paths, read much as `.gitignore` reads them.

Every wildcard becomes an atomic group, so no pattern can make matching backtrack: time is linear in the path.
"""

import fnmatch
import os
import re
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from ...vaults.errors import BadInputError
from ...vaults.limits import MAX_SETTINGS_BYTES

MAX_ALTERNATIVES = 256

_BRACES = re.compile(r"\{([^{},]*+,[^{}]*+)\}")
_TOKEN = re.compile(r"\\.|\[[!^]?+\]?+[^\]]{0,100}+\]|.", re.DOTALL)


def compile_globs(patterns: Iterable[str], *, ignore_case: bool = False) -> Callable[[str], bool]:
    """A test of whether any pattern matches a path, or a folder above it. Unicode normal form never matters.

    A path that ends in a slash asks whether everything in that folder matches.
    """

    def normalized(text: str) -> str:
        if text.isascii():
            return text.lower() if ignore_case else text
        return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold() if ignore_case else text)

    sources = []
    for glob in _expand_patterns(map(normalized, patterns)):
        below = "(?=.)" if glob.endswith("/") else ""
        sources.append(glob_to_regex(glob) + below)
    if not sources:
        return lambda path: False
    match = re.compile("|".join(sources), re.DOTALL).match
    return lambda path: match(normalized(path) + "/") is not None


def compile_folder_filter(patterns: Iterable[str]) -> Callable[[str], bool]:
    """A test of whether anything in a folder could match, so that a walk need not enter the others."""
    globs = _expand_patterns(unicodedata.normalize("NFC", pattern) for pattern in patterns)
    stems = [re.split(r"[*?\[]", "".join(f"{segment}/" for segment in _split_segments(glob)))[0] for glob in globs]

    def reaches(folder: str) -> bool:
        folder = unicodedata.normalize("NFC", folder) + "/"
        return any(stem.startswith(folder) or folder.startswith(stem) for stem in stems)

    return reaches


def glob_to_regex(glob: str, *, whole: bool = False) -> str:
    """A regular expression for the start of `path + "/"`, or with `whole` for all of it."""
    segments = _split_segments(glob)
    if segments[-1:] == ["**"]:
        segments.append("*")
    runs = [""]
    for segment in segments:
        if segment == "**":
            runs.append("")
        else:
            runs[-1] += _translate_segment(segment)
    if whole:
        runs[-1] += r"\Z"
    return runs[0] + "".join(f"(?>(?:[^/]*+/)*?{run})" for run in runs[1:])


def _split_segments(glob: str) -> list[str]:
    """Only a glob with a slash before its end is tied to the top."""
    segments = [segment for segment in glob.split("/") if segment not in ("", ".")]
    return segments if "/" in glob.rstrip("/") else ["**", *segments]


def _translate_segment(segment: str) -> str:
    pieces = [""]
    for token in _TOKEN.findall(segment):
        if token == "*":
            pieces.append("")
        elif token == "?":
            pieces[-1] += "[^/]"
        elif token.startswith("[") and len(token) > 1:
            pieces[-1] += "(?!/)" + fnmatch.translate(re.sub(r"^\[\^", "[!", token))[: -len(r"\Z")]
        else:
            pieces[-1] += re.escape(token[-1])
    pieces[-1] += "/"
    return pieces[0] + "".join(f"(?>[^/]*?{piece})" for piece in pieces[1:])


def _expand_patterns(patterns: Iterable[str]) -> list[str]:
    """Each pattern with its braces expanded. Brackets also stand for themselves, as in `app/[id]/page.tsx`."""
    spellings = []
    for pattern in patterns:
        pending, expanded = [pattern.strip().replace("\\", "/")], []
        while pending:
            glob = pending.pop()
            if braces := _BRACES.search(glob):
                pending += [
                    glob[: braces.start()] + choice.strip() + glob[braces.end() :] for choice in braces[1].split(",")
                ]
            elif glob:
                expanded.append(glob)
            if len(pending) + len(expanded) > MAX_ALTERNATIVES:
                raise BadInputError(
                    f"The glob {pattern[:60]!r} has over {MAX_ALTERNATIVES} alternatives. Use * instead."
                )
        spellings += expanded + [glob.replace("[", "[[]") for glob in expanded if "[" in glob]
    return spellings


# Reads `.gitignore` files where git cannot be asked.
#
# rignore is not used: it drops every rule after a byte that is not UTF-8, and its walk is several times slower.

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
