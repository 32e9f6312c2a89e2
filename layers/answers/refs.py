"""Finds the answer to `refs`: every line that holds a name or a literal, definitions first."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from ...vaults.errors import BadInputError
from ...vaults.index.schema import Mark, Role
from ..reply import Format, Reply, located, note_lines
from ..retrieval.corpus import Corpus
from ..retrieval.graph import Graph
from ..retrieval.scope import Scope
from ..text.escapes import one_line, printable
from ..text.phrases import counted
from .definitions import dotted, is_name
from .excerpts import around

Group = Literal["definition", "source", "test", "doc"]

_TITLES: dict[Group, str] = {"definition": "definitions", "source": "source", "test": "tests", "doc": "docs"}
_ORDER = list(_TITLES)
_GROUPS: dict[int, Group] = {Role.TEST: "test", Role.PROSE: "doc", Role.HISTORY: "doc"}
_MEMBER_ACCESS = r"(?:\.|::?|->|#)"
_COMMENT_MARKS = ("# ", "//", "/*", "* ", "--")
_WIDTH = 120
_MOST_COUNTED_FILES = 8
_LEAST_BYTES_EACH = 4


class _Hit(NamedTuple):
    """A line that matches. The fields are in the order by which hits sort."""

    group: int
    """An index into `_ORDER`."""
    role: int
    vault: str
    path: str
    line_number: int
    position: int
    line: str
    column: int


class Reference(BaseModel):
    """One line that holds the name or the literal."""

    kind: Group
    vault: str
    path: str
    line: int
    symbol: str
    """What encloses the line."""
    text: str
    flags: list[str] | None = None

    def as_text(self, prefix: str) -> str:
        """`prefix`, the line number, the symbol and flags, and the line's text."""
        heading = f"{prefix}{self.line}"
        if self.symbol:
            heading += f" ({self.symbol})"
        heading += "".join(f" [{flag}]" for flag in self.flags or ())
        return f"{one_line(heading)} {self.text}".rstrip()


class RefsReply(Reply):
    """The reply to `refs`."""

    total: int
    refs: list[Reference]
    omitted: int = 0
    omitted_by_file: dict[str, int] = Field(default_factory=dict)
    """The files with the most that were left out."""
    notes: list[str]

    def as_text(self) -> str:
        """The lines under their groups' titles, with each file named once, and a count of those left out."""
        lines = []
        for title, group in groupby(self.refs, lambda ref: _TITLES[ref.kind]):
            lines.append(f"{title}:")
            for path, refs in groupby(group, lambda ref: located(ref.vault, ref.path)):
                first, *others = refs
                lines.append(first.as_text(f"{path}:"))
                lines += [ref.as_text("  ") for ref in others]
        if self.omitted:
            files = [f"{one_line(path)} {count}" for path, count in self.omitted_by_file.items()]
            rest = self.omitted - sum(self.omitted_by_file.values())
            if rest > 0:
                files.append(f"other files {rest}")
            listed = ", ".join(files)
            lines.append(f"{self.omitted} of {self.total} left out ({listed}); narrow with --path, or use --all")
        return "\n".join(lines + note_lines(self.notes))


def find_references(
    corpus: Corpus, graph: Graph, scope: Scope, written: str, literal: bool, budget: int | None = None
) -> RefsReply:
    """Finds the lines that hold a name or a literal.

    Those that could never fit in `budget` are only counted, which is what makes a common name quick.
    """
    if "\n" in written or not written.strip():
        raise BadInputError("refs takes a name, or a literal of one line")
    name = written if literal else written.strip().removesuffix("()")
    owner = ""
    if not literal and is_name(written):
        *owners, last = dotted(written).split(".")
        if corpus.defining(last):
            owner, name = "".join(owners[-1:]), last
    exact = re.escape(name)
    pattern = re.compile(exact if literal else rf"{exact}(?<!\w{exact})(?!\w)")  # `re` skips ahead to a literal
    visible = scope.chunks(corpus)
    with_dreams = scope.with_dreams().chunks(corpus)
    means_member = _member_test(corpus, graph, owner, name) if owner else None
    found: list[_Hit] = []
    dream_lines = 0
    for position, text in _chunks_containing(corpus, name):
        if not with_dreams[position]:
            continue
        lines = [(at, line, match) for at, line in enumerate(text.split("\n")) if (match := pattern.search(line))]
        if means_member:
            lines = [(at, line, match) for at, line, match in lines if means_member(position, at, line)]
        if not visible[position]:
            dream_lines += len(lines)
        elif lines:
            found += _hits(corpus, position, "" if literal else name, lines)
    found.sort()
    most = len(found) if budget is None else budget // _LEAST_BYTES_EACH
    refs = [_reference(corpus, hit) for hit in found[:most]]
    omitted = Counter(located(hit.vault, hit.path) for hit in found[len(refs) :])
    notes = []
    if dream_lines:
        notes.append(f"{counted(dream_lines, 'line')} in dreams left out; --dreams shows them")
    if owner and not any(ref.kind == "definition" for ref in refs) and not scope.paths:
        notes.append(
            f"{owner[:_WIDTH]} may inherit it or not have it; refs {name[:_WIDTH]} lists every use of the name"
        )
    elif not found:
        notes.append("not found; letter case counts, and query finds what is only similar")
    return RefsReply(total=len(found), refs=refs, omitted=omitted.total(), omitted_by_file=omitted, notes=notes)


def within_budget(everything: RefsReply, budget: int, form: Format) -> RefsReply:
    """Cuts a reply down to as many references as fit, in order, and a count of the rest."""
    by_file = Counter(located(ref.vault, ref.path) for ref in everything.refs) + Counter(everything.omitted_by_file)

    def first(count: int, files: int) -> RefsReply:
        omitted = by_file - Counter(located(ref.vault, ref.path) for ref in everything.refs[:count])
        update = {
            "refs": everything.refs[:count],
            "omitted": omitted.total(),
            "omitted_by_file": dict(omitted.most_common(files)),
        }
        return everything.model_copy(update=update)

    files = _MOST_COUNTED_FILES
    while files and first(0, files).size(form) > budget // 4:
        files -= 1
    low, high = 0, min(everything.total, budget // _LEAST_BYTES_EACH)
    if high == everything.total and everything.size(form) <= budget:
        return everything
    while low < high:
        middle = (low + high + 1) // 2
        if first(middle, files).size(form) <= budget:
            low = middle
        else:
            high = middle - 1
    return first(low, files)


def _chunks_containing(corpus: Corpus, text: str) -> Iterator[tuple[int, str]]:
    for source in corpus.sources:
        rows = list(source.reader.containing(text))
        positions = source.positions_of(np.array([chunk for chunk, _ in rows], np.intp))
        yield from zip(positions.tolist(), (text for _, text in rows), strict=True)


def _hits(corpus: Corpus, position: int, name: str, lines: list[tuple[int, str, re.Match[str]]]) -> list[_Hit]:
    file, start = corpus.file(position), corpus.start.item(position)
    definition_line = None
    if name in file.stored.defines and position in file.defines.get(name, ()):
        definition_line = _naming_line(corpus, position, name)
        if definition_line is None:
            code_lines = (at for at, line, _ in lines if not line.lstrip().startswith(_COMMENT_MARKS))
            definition_line = next(code_lines, None)
    role, vault, path = file.stored.role, file.source.name, file.path
    file_group = _ORDER.index(_GROUPS.get(role, "source"))
    hits = []
    for at, line, match in lines:
        group = _ORDER.index("definition") if at == definition_line else file_group
        hits.append(_Hit(group, role, vault, path, start + at, position, line, match.start()))
    return hits


def _reference(corpus: Corpus, hit: _Hit) -> Reference:
    shape, kind = corpus.shape(hit.position), _ORDER[hit.group]
    indent = len(hit.line) - len(hit.line.lstrip())
    flags = []
    if corpus.file(hit.position).source.dream or shape.marks & Mark.DREAM:
        flags.append("dream")
    if shape.marks & Mark.INJECTION:
        flags.append("injection")
    return Reference(
        kind=kind,
        vault=hit.vault,
        path=hit.path,
        line=hit.line_number,
        symbol=corpus.symbol(hit.position)[-_WIDTH:] if shape.name_line or kind == "definition" else "",
        text="" if "injection" in flags else printable(around(hit.line.strip(), hit.column - indent, _WIDTH)),
        flags=flags or None,
    )


def _naming_line(corpus: Corpus, position: int, name: str) -> int | None:
    """Which of a chunk's lines gives its own symbol that name."""
    shape = corpus.shape(position)
    opens = shape.marks & Mark.OPENING and corpus.symbol(position).rpartition(".")[2] == name
    return shape.name_line - shape.start if opens else None


def _member_test(corpus: Corpus, graph: Graph, owner: str, name: str) -> Callable[[int, int, str], bool]:
    """A test of whether a line may mean `owner`'s member. Only what provably means another's is left out."""
    definitions = {position for file in corpus.defining(name) for position in file.defines[name]}
    own = {position for position in definitions if graph.belongs(position, name, owner.lower())}
    spelled_out = re.compile(rf"(?<!\w){re.escape(owner)}{_MEMBER_ACCESS}{re.escape(name)}(?!\w)")
    accessed = re.compile(rf"{_MEMBER_ACCESS}{re.escape(name)}(?!\w)")
    if not own:
        return lambda position, at, line: bool(spelled_out.search(line))

    def is_member(position: int) -> bool:
        return corpus.symbol(position) != name

    is_method = all(map(is_member, own))

    def means_member(position: int, at: int, line: str) -> bool:
        if position in own or spelled_out.search(line):
            return True
        if position in definitions and at == _naming_line(corpus, position, name):
            return False
        edges = [edge for edge in graph.edges([position])[position] if edge.name == name]
        if edges and all(edge.is_certain and edge.target not in own for edge in edges):
            # A function of this name that is in scope does not explain `thing.name()`; another class's method does.
            return is_method and bool(accessed.search(line)) and not any(is_member(edge.target) for edge in edges)
        if accessed.search(line):
            return True
        if position in definitions or line.lstrip().startswith(_COMMENT_MARKS):
            return False
        # A bare name means a method only where `self` goes unsaid, which the graph knows; a module's, after an import.
        return not is_method or any(edge.target in own for edge in edges)

    return means_member
