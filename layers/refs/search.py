"""Finds the answer to `refs`: every line that holds a name, a literal or a pattern, definitions and calls first.

`Class.method` and `PATH#Symbol` leave out only what provably means another definition. Lines where just the name
matches are unsure: they are counted apart, and listed last.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...vaults.errors import BadInputError
from ...vaults.index.schema import FIELD_MARK, Mark, Role
from ...vaults.limits import REGEX_SECONDS
from ..answers.excerpts import around
from ..answers.misses import ONLY_SIMILAR, near_spellings
from ..answers.targets import COMMENT_MARKS, dotted, is_name
from ..retrieval.corpus import Corpus, Scope
from ..retrieval.graph import Graph
from ..text.display import counted, one_line, printable
from .meanings import FileLines, Meaning, Use, Verdict, use_of
from .patterns import Matching, MatchingLine, RegexPattern, Sought, TextPattern, pattern_for
from .reply import LEAST_BYTES_EACH, Kind, Reference, RefsReply

_KINDS: dict[int, Kind] = {Role.TEST: "test", Role.PROSE: "doc", Role.HISTORY: "doc"}
_WIDTH = 120
_FEW_UNSURE = 20
"""Of a common name, more than these are only noise, as calls of `dict.get` are for a method `get`."""
_CHUNKS_AT_ONCE = 32
_NO_CALLER = "{} has no caller in what was searched, unless a framework or another project calls it"
_OUT_OF_TIME = f"partial: the search was stopped after {REGEX_SECONDS:g} s; narrow with --path, or simplify the pattern"


class _Group(IntEnum):
    """The parts of a reply, in order."""

    DEFINITION = 0
    SOURCE = 1
    TEST = 2
    ASIDE = 3
    """An import or a comment."""
    DOC = 4
    UNSURE = 5


class _Hit(NamedTuple):
    """A line that matches."""

    group: _Group
    use: Use
    position: int
    line: MatchingLine


def find_references(
    corpus: Corpus, graph: Graph, scope: Scope, sought: Sought, budget: int | None = None, context: int = 0
) -> RefsReply:
    """Finds the lines that hold what is sought, each with `context` lines on either side.

    Those that could never fit in `budget` are only counted, which is what makes a common name quick.
    """
    if "\n" in sought.text or not sought.text.strip():
        raise BadInputError("refs takes a name, or a literal or a pattern of one line")
    search = _Search(corpus, graph, scope, sought)
    found = search.run()
    unsure = sum(hit.group is _Group.UNSURE for hit in found)
    sure, most = len(found) - unsure, len(found)
    if budget is not None:
        most = min(sure if unsure > _FEW_UNSURE and search.is_common else most, budget // LEAST_BYTES_EACH)

    def by_file(hits: list[_Hit]) -> dict[str, int]:
        counts = Counter(corpus.file(hit.position) for hit in hits)
        return {file.location: count for file, count in counts.items()}

    reply = RefsReply(
        total=len(found),
        refs=[search.reference(hit, context) for hit in found[:most]],
        omitted=len(found) - most,
        omitted_by_file=by_file(found[most:sure]),
        unsure_by_file=by_file(found[max(most, sure) :]) or None,
        unsure=unsure or None,
        notes=[],
        denies=not found,
    )
    search.explain(reply, found)
    return reply


class _Search:
    """One search of the corpus."""

    def __init__(self, corpus: Corpus, graph: Graph, scope: Scope, sought: Sought) -> None:
        self._corpus, self._lines = corpus, FileLines(corpus)
        self._visible, self._with_dreams = scope.chunks(corpus), replace(scope, dreams=True).chunks(corpus)
        self._scope, self._sought, self._is_name = scope, sought, sought.matching is Matching.NAME
        self._owner, self._name = owner, name = _owner_and_name(corpus, sought)
        self._pattern = pattern_for(sought._replace(text=name))
        spellings = _defined_spellings(corpus, name, sought.ignore_case) if owner or sought.defined_in else []
        self._meanings = [Meaning(corpus, graph, self._lines, owner, each, sought.defined_in) for each in spellings]
        self.is_common = any(each.is_common for each in self._meanings)
        self._dream_lines, self._is_whole = 0, True

    def run(self) -> list[_Hit]:
        """The hits in order. Within a group, the files with a call come first, or those that import the definition."""
        corpus, found = self._corpus, []
        try:
            for position, text in _chunks_holding(corpus, self._pattern):
                if self._with_dreams[position] and (lines := self._pattern.lines(text)):
                    hits = list(self._hits(position, text, lines))
                    if self._visible[position]:
                        found += hits
                    else:
                        self._dream_lines += len(hits)
        except TimeoutError:
            self._is_whole = False
        calling = {corpus.file(hit.position) for hit in found if hit.use is Use.CALL}
        doubtful = {corpus.file(hit.position) for hit in found if hit.group is _Group.UNSURE}
        calling.update(file for file in doubtful if any(each.is_known_to(file) for each in self._meanings))

        def order(hit: _Hit) -> tuple[object, ...]:
            file = corpus.file(hit.position)
            is_later = hit.group is not _Group.DEFINITION and file not in calling
            return hit.group, file.stored.role, is_later, file.source.name, file.path, hit.position, hit.line.at

        return sorted(found, key=order)

    def reference(self, hit: _Hit, context: int) -> Reference:
        """A hit as the reply shows it."""
        corpus, (at, line, column) = self._corpus, hit.line
        file, shape = corpus.file(hit.position), corpus.shape(hit.position)
        flags = ["dream"] if corpus.is_dream(hit.position) else []
        flags += ["injection"] if shape.marks & Mark.INJECTION else []
        is_definition, indent = hit.group is _Group.DEFINITION, len(line) - len(line.lstrip())
        reference = Reference(
            kind="definition" if is_definition else _KINDS.get(file.stored.role, "source"),
            vault=file.source.name,
            path=file.path,
            line=shape.start + at,
            symbol=corpus.symbol(hit.position)[-_WIDTH:] if shape.name_line or is_definition else "",
            text="" if "injection" in flags else printable(around(line.strip(), column - indent, _WIDTH)),
            flags=flags or None,
        )
        if hit.group is _Group.UNSURE:
            reference.use = "unsure"
        elif hit.group is _Group.ASIDE:
            reference.use = "import" if hit.use is Use.IMPORT else "comment"
        if context:
            lines, hidden = self._lines.of(file), Mark.INJECTION | (0 if "dream" in flags else Mark.DREAM)
            reference.context = {
                number: printable(around(lines[number][0], column if number == reference.line else 0, _WIDTH))
                for number in range(reference.line - context, reference.line + context + 1)
                if number in lines and lines[number][0].strip() and not lines[number][1] & hidden
            }
        return reference

    def explain(self, reply: RefsReply, found: list[_Hit]) -> None:
        """Adds the notes on what was left out, on what to try after a miss, or else on a function's callers."""
        scope, notes, owner, name = self._scope, reply.notes, self._owner[:_WIDTH], self._name[:_WIDTH]
        if self._dream_lines:
            notes.append(f"{counted(self._dream_lines, 'line')} in dreams left out; --dreams shows them")
        elif not found and self._is_name and is_name(written := self._sought.text.removeprefix("#")):
            reply.similar = near_spellings(self._corpus, scope, written) or None
        if not self._is_whole:
            notes.append(_OUT_OF_TIME)
        elif reply.similar and reply.similar != [self._name]:
            notes.append(f"not found; did you mean {one_line(', '.join(reply.similar))}?")
        elif owner and not scope.paths and not (found and found[0].group is _Group.DEFINITION):
            notes.append(f"{owner} may inherit it or not have it; refs {name} lists every use of the name")
        elif not found:
            notes.append(f"not found; {_advice(self._sought)}")
        elif not (scope.paths or scope.vaults or self._dream_lines) and (note := self._note_on_callers(found)):
            notes.append(note.format(one_line(name)))
            reply.denies = note == _NO_CALLER

    def _note_on_callers(self, found: list[_Hit]) -> str:
        """What to say of a function's name if no code but its own, or only tests, is known to use it."""
        corpus = self._corpus
        definitions = [hit for hit in found if hit.group is _Group.DEFINITION]
        bodies = {(corpus.file(hit.position), corpus.symbol(hit.position)) for hit in definitions}
        if not definitions or not all(map(self._is_function, definitions)):
            return ""
        outside = [hit for hit in found if (corpus.file(hit.position), corpus.symbol(hit.position)) not in bodies]
        groups = {hit.group for hit in outside}
        if _Group.SOURCE in groups:
            return ""
        renamed = re.compile(rf"\b{re.escape(self._name)}(?: as |: ?)\w|\bexport default\b")
        imports = [hit for hit in outside if hit.use is Use.IMPORT]
        if any(renamed.search(hit.line.text) for hit in definitions + imports):
            return "{} may be called by another name; impact follows that"
        if _Group.TEST not in groups:
            return "{} has no caller that is sure" if _Group.UNSURE in groups else _NO_CALLER
        is_for_tests = all(file.stored.role == Role.TEST for file, _ in bodies)
        return "" if is_for_tests or _Group.UNSURE in groups else "only tests call {}"

    def _is_function(self, hit: _Hit) -> bool:
        names = self._pattern.names(hit.line.text)
        return bool(self._corpus.marks.item(hit.position) & Mark.FUNCTION) and self._corpus.name(hit.position) in names

    def _hits(self, position: int, text: str, lines: list[MatchingLine]) -> Iterator[_Hit]:
        corpus = self._corpus
        file = corpus.file(position)
        names = (name for name in self._pattern.names(text) if name in file.stored.defines)
        defined = [name for name in names if position in file.defines.get(name, ())]
        definition_lines = {_definition_line(corpus, position, name, lines) for name in defined}
        kind = _KINDS.get(file.stored.role, "source")
        for line in lines:
            group, use, defines = _Group[kind.upper()], Use.OTHER, line.at in definition_lines
            verdicts = {each.verdict(position, line.text, defines=defines) for each in self._meanings}
            if verdicts == {Verdict.NO}:
                continue
            if defines:
                group = _Group.DEFINITION
            elif verdicts and Verdict.YES not in verdicts:
                group = _Group.UNSURE
            elif self._is_name and kind != "doc":
                span = line.column, line.column + len(self._name)
                use = use_of(corpus, self._lines, position, line.at, line.text, span)
                group = _Group.ASIDE if use in (Use.IMPORT, Use.COMMENT) else group
            yield _Hit(group, use, position, line)


def _owner_and_name(corpus: Corpus, sought: Sought) -> tuple[str, str]:
    """Splits `Class.method` or `#Class.method`, if anything defines such a method. Any other text has no owner."""
    if sought.matching is not Matching.NAME:
        return "", sought.text
    written = sought.text.strip().removesuffix("()")
    if not corpus.defining(written) and is_name(symbol := written.removeprefix("#")):
        *owners, last = dotted(symbol).split(".")
        if _defined_spellings(corpus, last, sought.ignore_case):
            return "".join(owners[-1:]), last
    return "", written


def _defined_spellings(corpus: Corpus, name: str, ignore_case: bool) -> list[str]:
    if not ignore_case:
        return [name] if corpus.defining(name) else []
    return [*corpus.spellings(name), *(field[1:] for field in corpus.spellings(FIELD_MARK + name))]


def _advice(sought: Sought) -> str:
    """What to try after a miss."""
    if sought.matching is Matching.REGEX and "\\|" in sought.text:
        return "write a|b for either of two patterns, since \\| means a bar"
    return ONLY_SIMILAR if sought.ignore_case else f"letter case counts without -i, and {ONLY_SIMILAR}"


def _chunks_holding(corpus: Corpus, pattern: TextPattern | RegexPattern) -> Iterator[tuple[int, str]]:
    for source in corpus.sources:
        with closing(source.reader.containing(pattern.clues, ignore_case=pattern.ignore_case)) as all_rows:
            while rows := list(islice(all_rows, _CHUNKS_AT_ONCE)):
                if pattern.may_match(b"\n".join(text for _, text in rows)):
                    ids = np.array([chunk for chunk, text in rows if pattern.may_match(text)], np.intp)
                    positions = [position for position in source.positions_of(ids).tolist() if position >= 0]
                    yield from corpus.texts(positions).items()


def _definition_line(corpus: Corpus, position: int, name: str, lines: list[MatchingLine]) -> int | None:
    """Which line defines a name that the chunk is known to define."""
    shape = corpus.shape(position)
    if shape.marks & Mark.OPENING and corpus.symbol(position).rpartition(".")[2] == name:
        return shape.name_line - shape.start
    return next((at for at, line, _ in lines if name in line and not line.lstrip().startswith(COMMENT_MARKS)), None)
