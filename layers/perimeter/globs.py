"""Globs over relative POSIX paths, read much as `.gitignore` reads them.

Every wildcard becomes an atomic group, so no pattern can make matching backtrack: time is linear in the path.
"""

import fnmatch
import re
import unicodedata
from collections.abc import Callable, Iterable

from ...vaults.errors import BadInputError

_MAX_ALTERNATIVES = 256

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
            if len(pending) + len(expanded) > _MAX_ALTERNATIVES:
                raise BadInputError(
                    f"The glob {pattern[:60]!r} has over {_MAX_ALTERNATIVES} alternatives. Use * instead."
                )
        spellings += expanded + [glob.replace("[", "[[]") for glob in expanded if "[" in glob]
    return spellings
