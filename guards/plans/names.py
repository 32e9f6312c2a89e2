"""Finds the files and symbols that a Markdown plan treats as existing, and warns of those that the project lacks.

A name is a path, or code in backquotes. A symbol is known if its last part occurs anywhere in the project.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ...layers.parsing.languages import COMPONENTS, language_of, outlined_as
from ...layers.parsing.markup import without_fenced_code
from ...layers.text.decoding import normalize
from ...layers.text.display import counted
from ...layers.text.terms import terms

if TYPE_CHECKING:
    from ...layers.retrieval.corpus import Corpus

_MOST_WARNINGS = 8
_LONGEST_LINE = 2000
_DATA_EXTENSIONS = frozenset({"md", "rst", "txt", "json", "yaml", "yml", "toml", "ini", "cfg", "html", "css", "xml"})
_CANDIDATE = re.compile(r"`([^`]{2,200})`|(?<![\w/:.@-])((?:[\w.-]+/)+[\w.-]*\w)")
_PATH = re.compile(r"((?:[\w.@\[\]-]+/)*[\w.\[\]-]+\.(\w+))(?::\d[\d,-]*|#L\d[\dL-]*|(?:#|::?)(.+))?")
_SYMBOL = re.compile(r"([^\W\d]\w*(?:(?:\.|::|#)[^\W\d]\w*)*)(\(.*\))?")
_SPELLED_AS_CODE = re.compile(r"[^\W_]_[^\W_]|[a-z][A-Z]|\w(?:\.|::|#)\w")
_CLAUSE_END = re.compile(r"[.;!?]\s")
_CUE = re.compile(
    r"\b(?:(?P<new>new|(?:creat|introduc|generat|defin|writ|declar|expos|rais)(?:e|es|ing)|called|named|as|into"
    r"|(?:add|implement|extract|install|emit)(?:s|ing)?|with|via|like)"
    r"|(?P<borrowed>us(?:e|es|ing)|import(?:s|ing)?)"
    r"|(?P<target>to)"
    r"|(?P<existing>existing|current|in|inside|from|of|for|on|see|modify|edit"
    r"|(?:updat|chang|remov|delet|renam|mov|replac)e|fix|extend|refactor|call|calls|reuse|read|wraps?|keep))\b|(?P<arrow>->|→)",
    re.IGNORECASE,
)
_MOVES = re.compile(r"\b(?:renam|mov|extract|cop[yi]|split|switch|chang|sav|writ)", re.IGNORECASE)
_MARKED_NEW = re.compile(r"[*_\s:|–—-]*[(\[]?(?:new|create|to be created)\b", re.IGNORECASE)
_NEW_SECTION = re.compile(r"\bnew (?:files?|modules?|\w+ files?)\b|\bto (?:create|add)\b(?!\s+\w)", re.IGNORECASE)
_SECTION_START = re.compile(r"\s*(?:#{1,6}\s|\*\*[^*`]+\*\*:?\s*$|[^`]{1,60}:\s*$)")


class PlanName(NamedTuple):
    """A file or a symbol, where a plan names it."""

    text: str
    is_file: bool
    line: int


def assumed_names(plan: str) -> list[PlanName]:
    """The names that a plan treats as existing. One that it anywhere makes or brings in is not among them."""
    lines = normalize(plan).split("\n")
    prose = without_fenced_code(lines, lenient=True)
    fenced = "\n".join(line for line, outside in zip(lines, prose, strict=True) if line != outside)
    introduced = set(re.findall(r"\w+", fenced))
    assumed: dict[str, PlanName] = {}
    lists_new_things = False
    for number, line in enumerate(prose, 1):
        line = line[:_LONGEST_LINE]
        if _SECTION_START.match(line):
            lists_new_things = bool(_NEW_SECTION.search(line))
        for found in _CANDIDATE.finditer(line):
            for name in _names_in(found[1] or found[2], number):
                if _is_introduced(name, line, found, lists_new_things):
                    introduced.add(_last_part(name))
                else:
                    assumed.setdefault(name.text, name)
    return [name for name in assumed.values() if _last_part(name) not in introduced]


def unknown_name_warnings(names: list[PlanName], root: Path, corpus: "Corpus") -> list[str]:
    """One warning for each name that is neither in the index nor on the disk."""
    from ...layers.retrieval.corpus import Scope  # it loads numpy, which a plan without names does not need

    scope = Scope(dreams=True)
    paths, shown_chunks = [f"/{file.path}" for file in scope.listed(corpus)], scope.chunks(corpus)

    def is_known(name: PlanName) -> bool:
        if name.is_file:
            return os.path.lexists(root / name.text) or any(path.endswith(f"/{name.text}") for path in paths)
        whole_name = terms(_last_part(name))[:1]
        return all(shown_chunks[corpus.lexicon.postings(term).positions].any() for term in whole_name)

    unknown = [name for name in names if not is_known(name)]
    warnings = [
        f"line {name.line} treats the {'file' if name.is_file else 'symbol'} {name.text} as existing, "
        "but the index does not know it"
        for name in unknown[:_MOST_WARNINGS]
    ]
    if len(unknown) > _MOST_WARNINGS:
        warnings.append(f"and {counted(len(unknown) - _MOST_WARNINGS, 'more unknown name')}")
    return warnings


def _names_in(written: str, line: int) -> Iterator[PlanName]:
    """What a span names: a file, a file and a symbol in it, a symbol, or nothing."""
    path = _PATH.fullmatch(written.removeprefix("./"))
    if path and _is_file_name(path[1], path[2].lower()):
        if ".." not in path[1]:
            yield PlanName(path[1], True, line)
        written = path[3] or ""
    symbol = _SYMBOL.fullmatch(written)
    if symbol and (path or symbol[2] or _SPELLED_AS_CODE.search(symbol[1])):
        yield PlanName(symbol[1], False, line)


def _is_file_name(path: str, extension: str) -> bool:
    """`query.sql` could be an object's member, so a language whose name is only a guess needs a folder."""
    if language_of(path) or extension in _DATA_EXTENSIONS or extension in COMPONENTS:
        return True
    return "/" in path and outlined_as(path, "") is not None


def _is_introduced(name: PlanName, line: str, found: re.Match[str], by_default: bool) -> bool:
    """Whether the words around a name make it new. The nearest word decides: "add `new` to `existing`"."""
    if _MARKED_NEW.match(line, found.end()):
        return True
    clause = _CLAUSE_END.split(_CANDIDATE.sub("NAME", line[: found.start()]))[-1]
    cues = list(_CUE.finditer(clause))
    if not cues:
        return by_default
    if cues[-1].lastgroup == "target":
        return bool(_MOVES.search(clause))
    if cues[-1].lastgroup == "borrowed":
        return not name.is_file  # a symbol may be a library's
    return cues[-1].lastgroup != "existing"


def _last_part(name: PlanName) -> str:
    return name.text.rpartition("/")[2] if name.is_file else re.split(r"\.|::|#", name.text)[-1]
