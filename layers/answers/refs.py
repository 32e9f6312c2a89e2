"""`refs`: every line that holds a name or a literal, definitions first."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Literal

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
_REACH = r"(?:\.|::?|->|#)"
_COMMENT_MARKS = ("# ", "//", "/*", "* ", "--")
_WIDTH = 120
_MOST_COUNTED_FILES = 8
_LEAST_BYTES_EACH = 4

_Hit = tuple[int, int, str, str, int, int, str, int]
"""A place in `_ORDER`, role, vault, path and line number, by which hits sort; then the chunk, line and column."""


class Reference(BaseModel):
    kind: Group
    vault: str
    path: str
    line: int
    symbol: str
    """What encloses the line."""
    text: str
    flags: list[str] | None = None


class RefsReply(Reply):
    total: int
    refs: list[Reference]
    omitted: int = 0
    omitted_by_file: dict[str, int] = Field(default_factory=dict)
    """The files with the most that were left out."""
    notes: list[str]

    def as_text(self) -> str:
        lines = []
        before = None
        for ref in self.refs:
            same_group = before is not None and before.kind == ref.kind
            same_file = before is not None and same_group and (before.vault, before.path) == (ref.vault, ref.path)
            lines += [f"{_TITLES[ref.kind]}:"] * (not same_group)
            place = "  " if same_file else f"{located(ref.vault, ref.path)}:"
            labels = [f"({ref.symbol})"] * bool(ref.symbol) + [f"[{flag}]" for flag in ref.flags or ()]
            lines.append(" ".join([one_line(" ".join([f"{place}{ref.line}", *labels])), ref.text]).rstrip())
            before = ref
        if self.omitted:
            files = [f"{one_line(path)} {count}" for path, count in self.omitted_by_file.items()]
            rest = self.omitted - sum(self.omitted_by_file.values())
            listed = ", ".join(files + [f"other files {rest}"] * (rest > 0))
            lines.append(f"{self.omitted} of {self.total} left out ({listed}); narrow with --path, or use --all")
        return "\n".join(lines + note_lines(self.notes))


def find_references(
    corpus: Corpus, graph: Graph, scope: Scope, written: str, literal: bool, budget: int | None = None
) -> RefsReply:
    """Those that could never fit in `budget` are only counted, which is what makes a common name quick."""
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
    with_dreams = Scope(scope.vaults, scope.paths, True, scope.private).chunks(corpus)
    means = _meaning(corpus, graph, owner, name) if owner else None
    found: list[_Hit] = []
    dreams = 0
    for position, text in _holding(corpus, name):
        if not with_dreams[position]:
            continue
        lines = [(at, line, hit) for at, line in enumerate(text.split("\n")) if (hit := pattern.search(line))]
        if means:
            lines = [each for each in lines if means(position, *each[:2])]
        if not visible[position]:
            dreams += len(lines)
        elif lines:
            found += _hits(corpus, position, "" if literal else name, lines)
    found.sort()
    refs = [_reference(corpus, hit) for hit in found[: None if budget is None else budget // _LEAST_BYTES_EACH]]
    left = Counter(located(*hit[2:4]) for hit in found[len(refs) :])
    notes = [f"{counted(dreams, 'line')} in dreams left out; --dreams shows them"] * bool(dreams)
    if owner and not any(ref.kind == "definition" for ref in refs) and not scope.paths:
        notes.append(
            f"{owner[:_WIDTH]} may inherit it or not have it; refs {name[:_WIDTH]} lists every use of the name"
        )
    elif not found:
        notes.append("not found; letter case counts, and query finds what is only similar")
    return RefsReply(total=len(found), refs=refs, omitted=left.total(), omitted_by_file=left, notes=notes)


def within_budget(everything: RefsReply, budget: int, form: Format) -> RefsReply:
    """As many as fit, in order, and a count of the rest."""

    by_file = Counter(located(ref.vault, ref.path) for ref in everything.refs) + Counter(everything.omitted_by_file)

    def first(count: int, files: int) -> RefsReply:
        left = by_file - Counter(located(ref.vault, ref.path) for ref in everything.refs[:count])
        update = {
            "refs": everything.refs[:count],
            "omitted": left.total(),
            "omitted_by_file": dict(left.most_common(files)),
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
        low, high = (middle, high) if first(middle, files).size(form) <= budget else (low, middle - 1)
    return first(low, files)


def _holding(corpus: Corpus, text: str) -> Iterator[tuple[int, str]]:
    for source in corpus.sources:
        rows = list(source.reader.containing(text))
        positions = source.positions_of(np.array([chunk for chunk, _ in rows], np.intp))
        yield from zip(positions.tolist(), (text for _, text in rows), strict=True)


def _hits(corpus: Corpus, position: int, name: str, lines: list[tuple[int, str, re.Match[str]]]) -> list[_Hit]:
    file, start = corpus.file(position), corpus.start.item(position)
    defining = None
    if name in file.stored.defines and position in file.defines.get(name, ()):
        defining = _naming_line(corpus, position, name)
        code = (at for at, line, _ in lines if not line.lstrip().startswith(_COMMENT_MARKS))
        defining = next(code, None) if defining is None else defining
    role, vault, path = file.stored.role, file.source.name, file.path
    group = _ORDER.index(_GROUPS.get(role, "source"))
    return [
        (0 if at == defining else group, role, vault, path, start + at, position, line, hit.start())
        for at, line, hit in lines
    ]


def _reference(corpus: Corpus, hit: _Hit) -> Reference:
    group, _, vault, path, number, position, line, column = hit
    shape, indent = corpus.shape(position), len(line) - len(line.lstrip())
    flags = ["dream"] * bool(corpus.file(position).source.dream or shape.marks & Mark.DREAM)
    flags += ["injection"] * bool(shape.marks & Mark.INJECTION)
    return Reference(
        kind=_ORDER[group],
        vault=vault,
        path=path,
        line=number,
        symbol=corpus.symbol(position)[-_WIDTH:] if shape.name_line or _ORDER[group] == "definition" else "",
        text="" if "injection" in flags else printable(around(line.strip(), column - indent, _WIDTH)),
        flags=flags or None,
    )


def _naming_line(corpus: Corpus, position: int, name: str) -> int | None:
    """Which of a chunk's lines gives its own symbol that name."""
    shape = corpus.shape(position)
    opens = shape.marks & Mark.OPENING and corpus.symbol(position).rpartition(".")[2] == name
    return shape.name_line - shape.start if opens else None


def _meaning(corpus: Corpus, graph: Graph, owner: str, name: str) -> Callable[[int, int, str], bool]:
    """A test of whether a line may mean `owner`'s member. Only what provably means another's is left out."""
    definitions = {position for file in corpus.defining(name) for position in file.defines[name]}
    own = {position for position in definitions if graph.belongs(position, name, owner.lower())}
    spelled_out = re.compile(rf"(?<!\w){re.escape(owner)}{_REACH}{re.escape(name)}(?!\w)")
    reached = re.compile(rf"{_REACH}{re.escape(name)}(?!\w)")
    if not own:
        return lambda position, at, line: bool(spelled_out.search(line))

    def is_member(position: int) -> bool:
        return corpus.symbol(position) != name

    is_method = all(map(is_member, own))

    def means(position: int, at: int, line: str) -> bool:
        if position in own or spelled_out.search(line):
            return True
        if position in definitions and at == _naming_line(corpus, position, name):
            return False
        edges = [edge for edge in graph.edges([position])[position] if edge.name == name]
        if edges and all(edge.certainty == 1 and edge.target not in own for edge in edges):
            # A function of this name that is in scope does not explain `thing.name()`; another class's method does.
            return is_method and bool(reached.search(line)) and not any(is_member(edge.target) for edge in edges)
        if reached.search(line):
            return True
        if position in definitions or line.lstrip().startswith(_COMMENT_MARKS):
            return False
        # A bare name means a method only where `self` goes unsaid, which the graph knows; a module's, after an import.
        return not is_method or any(edge.target in own for edge in edges)

    return means
