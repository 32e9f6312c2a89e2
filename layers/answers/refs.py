"""Finds the answer to `refs`: every line that holds a name, a literal or a pattern, definitions first."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import groupby, islice
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from ...vaults.errors import BadInputError
from ...vaults.index.schema import FIELD_MARK, Mark, Role
from ...vaults.limits import REGEX_SECONDS
from ..reply import Format, Reply, located, note_lines
from ..retrieval.corpus import Corpus
from ..retrieval.graph import Graph
from ..retrieval.scope import Scope
from ..text.escapes import one_line, printable
from ..text.phrases import counted
from .definitions import dotted, is_name
from .excerpts import around
from .nearest import near_spellings
from .patterns import Matching, MatchingLine, RegexPattern, Sought, TextPattern
from .pointers import CitedMemory, memory_lines

Group = Literal["definition", "source", "test", "doc"]

_TITLES: dict[Group, str] = {"definition": "definitions", "source": "source", "test": "tests", "doc": "docs"}
_ORDER = list(_TITLES)
_GROUPS: dict[int, Group] = {Role.TEST: "test", Role.PROSE: "doc", Role.HISTORY: "doc"}
_MEMBER_ACCESS = r"(?:\.|::?|->|#)"
_COMMENT_MARKS = ("# ", "//", "/*", "* ", "--")
_WIDTH = 120
_MOST_COUNTED_FILES = 8
_LEAST_BYTES_EACH = 4
_CHUNKS_AT_ONCE = 500
_OUT_OF_TIME = f"partial: the search was stopped after {REGEX_SECONDS:g} s; narrow with --path, or simplify the pattern"

_LineTest = Callable[[int, int, str], bool]
"""Takes a chunk's position, a line's index in the chunk, and the line."""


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
    similar: list[str] | None = None
    """After a miss, the defined names that may have been meant, nearest first."""
    memories: list[CitedMemory] | None = None
    """Those that cite the listed lines."""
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
        return "\n".join(lines + memory_lines(self.memories) + note_lines(self.notes))


def find_references(corpus: Corpus, graph: Graph, scope: Scope, sought: Sought, budget: int | None = None) -> RefsReply:
    """Finds the lines that hold what is sought.

    Those that could never fit in `budget` are only counted, which is what makes a common name quick.
    """
    if "\n" in sought.text or not sought.text.strip():
        raise BadInputError("refs takes a name, or a literal or a pattern of one line")
    owner, name = _owner_and_name(corpus, sought)
    spellings = _defined_spellings(corpus, name, sought.ignore_case) if owner else []
    member_tests = [_member_test(corpus, graph, owner, each, sought.ignore_case) for each in spellings]
    found, dream_lines, is_whole = _search(corpus, scope, sought._replace(text=name), member_tests)
    most = len(found) if budget is None else budget // _LEAST_BYTES_EACH
    refs = [_reference(corpus, hit) for hit in found[:most]]
    omitted = Counter(located(hit.vault, hit.path) for hit in found[len(refs) :])
    reply = RefsReply(total=len(found), refs=refs, omitted=omitted.total(), omitted_by_file=omitted, notes=[])
    if dream_lines:
        reply.notes.append(f"{counted(dream_lines, 'line')} in dreams left out; --dreams shows them")
    elif not found and sought.matching is Matching.NAME and is_name(sought.text):
        reply.similar = near_spellings(corpus, scope, sought.text) or None
    if not is_whole:
        reply.notes.append(_OUT_OF_TIME)
    elif reply.similar and reply.similar != [name]:
        reply.notes.append(f"not found; did you mean {one_line(', '.join(reply.similar))}?")
    elif owner and not any(ref.kind == "definition" for ref in refs) and not scope.paths:
        reply.notes.append(
            f"{owner[:_WIDTH]} may inherit it or not have it; refs {name[:_WIDTH]} lists every use of the name"
        )
    elif not found:
        reply.notes.append(f"not found; {_advice(sought)}")
    return reply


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


def _owner_and_name(corpus: Corpus, sought: Sought) -> tuple[str, str]:
    """Splits `Class.method`, if anything defines such a method. Any other text has no owner."""
    if sought.matching is not Matching.NAME:
        return "", sought.text
    if is_name(sought.text):
        *owners, last = dotted(sought.text).split(".")
        if _defined_spellings(corpus, last, sought.ignore_case):
            return "".join(owners[-1:]), last
    return "", sought.text.strip().removesuffix("()")


def _defined_spellings(corpus: Corpus, name: str, ignore_case: bool) -> list[str]:
    if not ignore_case:
        return [name] if corpus.defining(name) else []
    return [*corpus.spellings(name), *(field[1:] for field in corpus.spellings(FIELD_MARK + name))]


def _search(
    corpus: Corpus, scope: Scope, sought: Sought, member_tests: list[_LineTest]
) -> tuple[list[_Hit], int, bool]:
    """The hits in order, how many more lie in dreams, and whether there was time to search everything."""
    pattern = RegexPattern(sought) if sought.matching is Matching.REGEX else TextPattern(sought)
    visible, with_dreams = scope.chunks(corpus), scope.with_dreams().chunks(corpus)
    found: list[_Hit] = []
    dream_lines = 0
    try:
        for position, text in _chunks_containing(corpus, pattern.required):
            lines = pattern.lines(text) if with_dreams[position] else []
            if member_tests:
                lines = [line for line in lines if any(test(position, line.at, line.text) for test in member_tests)]
            if not visible[position]:
                dream_lines += len(lines)
            elif lines:
                found += _hits(corpus, position, pattern.names(text), lines)
    except TimeoutError:
        return sorted(found), dream_lines, False
    return sorted(found), dream_lines, True


def _advice(sought: Sought) -> str:
    """What to try after a miss."""
    if sought.matching is Matching.REGEX and "\\|" in sought.text:
        return "write a|b for either of two patterns, since \\| means a bar"
    if sought.ignore_case:
        return "query finds what is only similar"
    return "letter case counts without -i, and query finds what is only similar"


def _chunks_containing(corpus: Corpus, text: str) -> Iterator[tuple[int, str]]:
    for source in corpus.sources:
        with closing(source.reader.containing(text)) as all_rows:
            while rows := list(islice(all_rows, _CHUNKS_AT_ONCE)):
                positions = source.positions_of(np.array([chunk for chunk, _ in rows], np.intp))
                yield from zip(positions.tolist(), (text for _, text in rows), strict=True)


def _hits(corpus: Corpus, position: int, names: set[str], lines: list[MatchingLine]) -> list[_Hit]:
    """The hits in one chunk. A line that defines one of `names` counts as a definition."""
    file, start = corpus.file(position), corpus.start.item(position)
    defined = [name for name in names if name in file.stored.defines and position in file.defines.get(name, ())]
    definition_lines = {_definition_line(corpus, position, name, lines) for name in defined}
    role, vault, path = file.stored.role, file.source.name, file.path
    file_group = _ORDER.index(_GROUPS.get(role, "source"))
    hits = []
    for at, line, column in lines:
        group = _ORDER.index("definition") if at in definition_lines else file_group
        hits.append(_Hit(group, role, vault, path, start + at, position, line, column))
    return hits


def _definition_line(corpus: Corpus, position: int, name: str, lines: list[MatchingLine]) -> int | None:
    """Which line defines a name that the chunk is known to define."""
    if (at := _naming_line(corpus, position, name)) is not None:
        return at
    return next((at for at, line, _ in lines if name in line and not line.lstrip().startswith(_COMMENT_MARKS)), None)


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


def _member_test(corpus: Corpus, graph: Graph, owner: str, name: str, ignore_case: bool) -> _LineTest:
    """A test of whether a line may mean `owner`'s member. Only what provably means another's is left out."""
    definitions = {position for file in corpus.defining(name) for position in file.defines[name]}
    own = {position for position in definitions if graph.belongs(position, name, owner.lower())}
    flags = re.IGNORECASE if ignore_case else re.NOFLAG
    spelled_out = re.compile(rf"(?<!\w){re.escape(owner)}{_MEMBER_ACCESS}{re.escape(name)}(?!\w)", flags)
    accessed = re.compile(rf"{_MEMBER_ACCESS}{re.escape(name)}(?!\w)", flags)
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
